"""Fetches model files from the Hugging Face hub, once, and finds them again with no network.

`huggingface_hub` starts an interrupted download again from nothing, so the transfer itself is done here.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError

from ltm.memory_store.errors import ModelError
from ltm.models.progress import Advance, Reporter

_TIMEOUT_SECONDS = 30
_ATTEMPTS = 4

constants.HF_HUB_DISABLE_TELEMETRY = True


class Hub:
    def __init__(self, cache: Path, reporter: Reporter) -> None:
        self.cache = cache
        self.reporter = reporter

    def folder(self, repo: str) -> Path:
        """A model that is named by an absolute path is that folder."""
        return Path(repo) if Path(repo).is_absolute() else self.cache / repo.replace("/", "--")

    def on_disk(self, repo: str, name: str) -> Path | None:
        """Our own copy, or one that another program has put in the Hugging Face cache."""
        if (own := self.folder(repo) / name).exists():
            return own
        cached = None if Path(repo).is_absolute() else hub.try_to_load_from_cache(repo, name)
        return Path(cached) if isinstance(cached, str) else None

    def fetch(self, repo: str, names: Sequence[str], purpose: str) -> dict[str, Path]:
        if not all(self.on_disk(repo, name) for name in names):
            with self._explained(repo):
                self.folder(repo).mkdir(parents=True, exist_ok=True)
                with FileLock(self.folder(repo) / ".lock"):
                    self._download_all(repo, [name for name in names if not self.on_disk(repo, name)], purpose)
        return {name: self.on_disk(repo, name) or Path() for name in names}

    def offers(self, repo: str, name: str) -> bool:
        with self._explained(repo):
            try:
                hub.get_hf_file_metadata(hub.hf_hub_url(repo, name), timeout=_TIMEOUT_SECONDS)
            except HfHubHTTPError as error:
                if error.response.status_code == httpx2.codes.NOT_FOUND:
                    return False
                raise
        return True

    def file_names(self, repo: str) -> list[str]:
        with self._explained(repo):
            return [file.rfilename for file in hub.model_info(repo, timeout=_TIMEOUT_SECONDS).siblings or []]

    def _download_all(self, repo: str, names: list[str], purpose: str) -> None:
        if not names:
            return
        about = {name: hub.get_hf_file_metadata(hub.hf_hub_url(repo, name), timeout=_TIMEOUT_SECONDS) for name in names}
        total = sum(file.size or 0 for file in about.values())
        if shutil.disk_usage(self.cache).free < total:
            raise ModelError(f"{repo} needs {size_text(total)} in {self.cache}. Free some space, or set LTM_CACHE.")
        self.reporter.notice(f"Downloading {purpose}, {repo} ({size_text(total)}), once, to {self.cache}")
        with self.reporter.task("Downloading") as advance:
            for name, file in about.items():
                url = hub.hf_hub_url(repo, name, revision=file.commit_hash)
                _download(url, self.folder(repo) / name, file, lambda count: advance(count / max(total, 1)))

    @contextmanager
    def _explained(self, repo: str) -> Iterator[None]:
        try:
            yield
        except HfHubHTTPError as error:
            raise ModelError(
                f"The hub would not give {repo} (HTTP {error.response.status_code}). "
                "Check the name; a private or gated model needs HF_TOKEN."
            ) from error
        except (httpx2.HTTPError, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            raise ModelError(f"Cannot download {repo}: {reason}. Run again to go on where it stopped.") from error


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def _download(url: str, target: Path, file: hub.HfFileMetadata, advance: Advance) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # The tag in the name keeps the bytes of two versions apart.
    partial = target.with_name(f"{target.name}.{hashlib.sha256(str(file.etag).encode()).hexdigest()[:12]}.part")
    partial.touch()
    advance(partial.stat().st_size)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            if partial.stat().st_size != file.size:
                _append_rest(url, partial, advance)
            break
        except httpx2.TransportError:
            if not attempts_left:
                raise
    with partial.open("rb") as written:
        # The hub's tag for a large file is its SHA-256.
        whole = len(file.etag or "") != 64 or hashlib.file_digest(written, "sha256").hexdigest() == file.etag
    if not whole or file.size not in (None, partial.stat().st_size):
        partial.unlink()
        raise OSError(f"{target.name} arrived damaged")
    partial.replace(target)


def _append_rest(url: str, partial: Path, advance: Advance) -> None:
    token = hub.get_token()
    headers = {
        **({"Authorization": f"Bearer {token}"} if token else {}),
        "Range": f"bytes={partial.stat().st_size}-",
        "Accept-Encoding": "identity",
    }
    with hub.get_session().stream(
        "GET", url, headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True
    ) as response:
        response.raise_for_status()
        with partial.open("ab" if response.status_code == httpx2.codes.PARTIAL_CONTENT else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                advance(len(chunk))
            file.flush()
            os.fsync(file.fileno())

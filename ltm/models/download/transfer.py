"""All that talks to the Hugging Face hub.

`huggingface_hub` starts an interrupted download again from nothing, so the transfer itself is done here.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx2
import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, parse_ratelimit_headers

from ltm.memory_store.errors import ModelError
from ltm.models.download.hub import REVISIONS, Hub, size_text
from ltm.models.progress import Advance

T = TypeVar("T")
_TIMEOUT_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 60
_ATTEMPTS = 4

constants.HF_HUB_DISABLE_TELEMETRY = True


class Transfer:
    def __init__(self, to: Hub) -> None:
        self._to, self.cache, self.reporter = to, to.cache, to.reporter

    def fetch(self, repo: str, names: Sequence[str], purpose: str) -> None:
        with self._explained(repo):
            self._to.folder(repo).mkdir(parents=True, exist_ok=True)
            with FileLock(self._to.folder(repo) / ".lock"):
                self._download_all(repo, [name for name in names if not self._to.on_disk(repo, name)], purpose)

    def offers(self, repo: str, name: str, statuses_for_no: Sequence[int]) -> bool:
        with self._explained(repo):
            try:
                self._metadata(repo, name)
            except HfHubHTTPError as error:
                if error.response.status_code in statuses_for_no:
                    return False
                raise
        return True

    def file_names(self, repo: str) -> list[str]:
        with self._explained(repo):
            about = self._patiently(partial(hub.model_info, repo, timeout=_TIMEOUT_SECONDS))
            return [file.rfilename for file in about.siblings or []]

    def _metadata(self, repo: str, name: str) -> hub.HfFileMetadata:
        url = hub.hf_hub_url(repo, name, revision=REVISIONS.get(repo))
        return self._patiently(partial(hub.get_hf_file_metadata, url, timeout=_TIMEOUT_SECONDS))

    def _patiently(self, request: Callable[[], T]) -> T:
        """Waits out a rate limit that ends soon."""
        for attempt in range(_ATTEMPTS - 1):
            try:
                return request()
            except HfHubHTTPError as error:
                pause = _pause_asked(error.response) or 2**attempt
                if error.response.status_code != httpx2.codes.TOO_MANY_REQUESTS or pause > _LONGEST_PAUSE_SECONDS:
                    raise
                self.reporter.notice(f"The hub limits its rate. Trying again in {pause} s.")
                time.sleep(pause)
        return request()

    def _download_all(self, repo: str, names: list[str], purpose: str) -> None:
        if not names:
            return
        about = {name: self._metadata(repo, name) for name in names}
        total = sum(file.size or 0 for file in about.values())
        if shutil.disk_usage(self.cache).free < total:
            raise ModelError(f"{repo} needs {size_text(total)} in {self.cache}. Free some space, or set LTM_CACHE.")
        self.reporter.notice(f"Downloading {purpose}, {repo} ({size_text(total)}), once, to {self.cache}")
        with self.reporter.task("Downloading") as advance:
            for name, file in about.items():
                url = hub.hf_hub_url(repo, name, revision=REVISIONS.get(repo, file.commit_hash))
                self._download(url, self._to.folder(repo) / name, file, lambda count: advance(count / max(total, 1)))

    def _download(self, url: str, target: Path, file: hub.HfFileMetadata, advance: Advance) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The tag in the name keeps the bytes of two versions apart.
        part = target.with_name(f"{target.name}.{hashlib.sha256(str(file.etag).encode()).hexdigest()[:12]}.part")
        part.touch()
        advance(part.stat().st_size)
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                if part.stat().st_size != file.size:
                    self._patiently(partial(_append_rest, url, part, advance))
                break
            except httpx2.TransportError:
                if not attempts_left:
                    raise
        with part.open("rb") as written:
            # The hub's tag for a large file is its SHA-256.
            whole = len(file.etag or "") != 64 or hashlib.file_digest(written, "sha256").hexdigest() == file.etag
        if not whole or file.size not in (None, part.stat().st_size):
            part.unlink()
            raise OSError(f"{target.name} arrived damaged")
        part.replace(target)

    @contextmanager
    def _explained(self, repo: str) -> Iterator[None]:
        try:
            yield
        except HfHubHTTPError as error:
            if error.response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
                raise ModelError(
                    f"The hub limits its rate (HTTP 429), so it would not give {repo}. Run again in "
                    f"{_pause_asked(error.response) or 300} s to go on where it stopped. HF_TOKEN raises the limit."
                ) from error
            raise ModelError(
                f"The hub would not give {repo} (HTTP {error.response.status_code}). "
                "Check the name; a private or gated model needs HF_TOKEN."
            ) from error
        except (httpx2.HTTPError, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            raise ModelError(f"Cannot download {repo}: {reason}. Run again to go on where it stopped.") from error


def _pause_asked(response: httpx2.Response) -> int:
    if limit := parse_ratelimit_headers(response.headers):
        return limit.reset_in_seconds
    return int(after) if (after := response.headers.get("Retry-After", "")).isdecimal() else 0


def _append_rest(url: str, part: Path, advance: Advance) -> None:
    headers = {
        **build_hf_headers(),  # with the token, unless HF_HUB_DISABLE_IMPLICIT_TOKEN says not to
        "Range": f"bytes={part.stat().st_size}-",
        "Accept-Encoding": "identity",
    }
    with hub.get_session().stream(
        "GET", url, headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True
    ) as response:
        hf_raise_for_status(response)
        with part.open("ab" if response.status_code == httpx2.codes.PARTIAL_CONTENT else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                advance(len(chunk))
            file.flush()
            os.fsync(file.fileno())

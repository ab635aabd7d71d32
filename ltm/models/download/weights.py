"""Finds the GGUF file for a model's name, downloading and converting it when it must."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from ltm.memory_store.errors import ModelError
from ltm.settings import EMBEDDED_MODEL

if TYPE_CHECKING:
    from ltm.models.download.hub import Hub

_HUB_NAME = re.compile(
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quantisation>\w+)|/(?P<file>(?:\w[\w.-]*/)*\w[\w.-]*\.gguf))?"
)
_CONVERTIBLE = re.compile(r"HuggingFaceTB/(SmolLM2-[\w.]+-Instruct|SmolLM3-3B)")
_SMOLLM2_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SMOLLM3_FILES = (
    "config.json",
    "tokenizer.json",
    "chat_template.jinja",
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
)
_READY_REPO, _READY_FILE = f"{EMBEDDED_MODEL}-GGUF", "smollm2-1.7b-instruct-q4_k_m.gguf"  # the publisher's own
_FIRST_RUN = "First run: ltm downloads {} ({}) from Hugging Face. You can interrupt it; it goes on where it stopped."
_CONVERSIONS = ("Q4_0", "Q8_0")
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_SHARD = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf$)")


def on_disk(name: str, cache: Path) -> Path | None:
    """The model's file if it is ready. Quick: it imports nothing and uses no network."""
    if (path := Path(name).expanduser()).is_file():
        return path
    match = _HUB_NAME.fullmatch(name)
    if match is None or (match["repo"].lower().endswith(".gguf") and not match["repo"].endswith(".GGUF")):
        raise ModelError(
            f'The embedded model "{name}" is neither a GGUF file that exists nor a hub name such as owner/repository. '
            "For a model on an endpoint, set OPENAI_API_KEY or --base-url."
        )
    folder = cache / match["repo"].replace("/", "--")
    chosen = _choose([path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")], match)
    ready = cache / _READY_REPO.replace("/", "--") / _READY_FILE
    return folder / chosen[0] if chosen else ready if name == EMBEDDED_MODEL and ready.exists() else None


def obtain(name: str, hub: "Hub") -> Path:
    if path := on_disk(name, hub.cache):
        return path
    match = _HUB_NAME.fullmatch(name)
    assert match  # on_disk has checked it
    repo = match["repo"]
    if name == EMBEDDED_MODEL and not hub.on_disk(repo, "model.safetensors") and _is_ready(hub):
        hub.reporter.notice(_FIRST_RUN.format(repo, "1.1 GB"))
        return hub.fetch(_READY_REPO, [_READY_FILE], "the chat model")[_READY_FILE]
    if _CONVERTIBLE.fullmatch(repo) and not match["file"]:
        return _converted(repo, (match["quantisation"] or _CONVERSIONS[0]).upper(), hub)
    names = [match["file"]] if match["file"] and not _SHARD.search(match["file"]) else hub.file_names(repo)
    chosen = _choose([name for name in names if name.endswith(".gguf") and ".." not in name], match)
    if not chosen:
        raise ModelError(
            f"{repo} has no such GGUF file. Name a GGUF repository, as owner/repository or owner/repository:Q4_K_M."
        )
    return hub.fetch(repo, chosen, "the chat model")[chosen[0]]


def _is_ready(hub: "Hub") -> bool:
    """A mirror that lacks a repository may also refuse it."""
    return bool(hub.on_disk(_READY_REPO, _READY_FILE)) or hub.offers(_READY_REPO, _READY_FILE, (401, 403, 404))


def _choose(names: list[str], wanted: re.Match[str]) -> list[str]:
    """The file to use, or all of its parts with the first in front."""
    names = sorted(name for name in names if "mmproj" not in name.lower())
    asked = (
        wanted["file"]
        or wanted["quantisation"]
        or (_CONVERSIONS[0] if _CONVERTIBLE.fullmatch(wanted["repo"]) else None)
    )
    for mark in [asked.lower()] if asked else [*_PREFERRED, ""]:
        for name in names:
            parts = [other for other in names if _SHARD.sub("", other) == _SHARD.sub("", name)]
            if mark in name.lower() and (not _SHARD.search(name) or len(parts) == int(name[-10:-5])):
                return parts
    return []


def _converted(repo: str, quantisation: str, hub: "Hub") -> Path:
    from filelock import FileLock

    from ltm.models.download import convert

    if quantisation not in _CONVERSIONS:
        raise ModelError(f"{repo} can be converted to {' or '.join(_CONVERSIONS)}, not to {quantisation}.")
    target = hub.folder(repo) / f"model-{quantisation}.gguf"
    if repo == EMBEDDED_MODEL and not hub.on_disk(repo, "model.safetensors"):
        hub.reporter.notice(_FIRST_RUN.format(repo, "3.4 GB, converted to 1.0 GB"))
    sources = hub.fetch(repo, _SMOLLM3_FILES if "SmolLM3" in repo else _SMOLLM2_FILES, "the chat model")
    tensors = [name for name in sources if name.endswith(".safetensors")]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                if shutil.disk_usage(target.parent).free < sum(sources[name].stat().st_size for name in tensors) * 0.6:
                    raise OSError("there is too little free space")
                hub.reporter.notice(f"Converting {repo} for this machine, once.")
                with hub.reporter.task("Converting") as advance:
                    convert.convert(sources, target.with_suffix(".part"), quantisation, advance)
                target.with_suffix(".part").replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {target}: {error}. LTM_CACHE moves the models elsewhere.") from error
    for name in tensors:
        (hub.folder(repo) / name).unlink(missing_ok=True)
    return target

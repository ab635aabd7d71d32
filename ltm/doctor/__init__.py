"""`ltm doctor`: what is set, what works, and the remedy for what does not. It downloads and writes nothing."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from huggingface_hub import constants

from ltm.doctor.check import Check, attempt
from ltm.doctor.model import check_embeddings, check_model
from ltm.memory import Memory
from ltm.memory_store import files
from ltm.memory_store.errors import LtmError, NotFoundError
from ltm.models.download import weights
from ltm.models.download.hub import Hub, size_text
from ltm.models.embeddings import encoders
from ltm.models.progress import Reporter
from ltm.prompts import Prompts
from ltm.settings import VARIABLES, Settings, load_settings, without_credentials

_KEYS = ("api_key", "embeddings_key")
_URLS = ("base_url", "embeddings_url", "store")


def checks(given: Mapping[str, Any]) -> Iterator[Check]:
    try:
        settings = load_settings(given)
        Prompts(settings.prompts)
        notices: list[str] = []
        memory = Memory(notify=notices.append, **{**given, "incognito": True})
    except LtmError as error:
        yield Check("settings", "settings", "failed", str(error))
        return
    yield from _settings(settings)
    try:
        yield from _store(settings, memory)
        yield from _downloads(settings)
        yield from check_model(settings, memory.models)
        yield from check_embeddings(settings, memory.models)
        yield from (Check("model", "notice", "warning", notice) for notice in dict.fromkeys(notices))
    finally:
        memory.close()


def _settings(settings: Settings) -> Iterator[Check]:
    sources = settings.sources
    for name, variable in VARIABLES.items():
        value = settings.stays_local if name == "local" else getattr(settings, name)
        if name == "spaces":
            value = ", ".join(f"{space}:{grant}" for space, grant in settings.spaces.items()) or None
        origin = sources.origin(variable) if sources.get(variable) else "the default"
        if value is None:
            shown = "not used" if sources.get(variable) else "not set"
        else:
            shown = "set" if name in _KEYS else without_credentials(str(value)) if name in _URLS else str(value)
        yield Check("settings", variable, "ok", shown, origin)


def _store(settings: Settings, memory: Memory) -> Iterator[Check]:
    def read() -> str:
        if not memory.is_backend_up_to_date():
            return f"{memory.location} answers. Its tables are made or upgraded at the first use"
        memory.check_backend(writing=not settings.incognito)
        jobs = sum(job.state != "done" for job in memory.queue().jobs())
        counts = f"facts: {len(memory.facts()):,}, conversations: {len(memory.conversations()):,}"
        return f"{memory.location} ({counts}, messages that wait or have failed in the queue: {jobs:,})"

    def read_space(name: str) -> str:
        if not (space := memory.space(name)).exists():
            raise NotFoundError(f'There is no space "{name}" yet. ltm spaces lists those that there are.')
        return f"{space.location} (facts: {len(space.facts()):,})"

    yield attempt("store", "memory", read)
    for name in settings.spaces if settings.spaces and memory.is_backend_up_to_date() else ():
        yield attempt("store", f"space {name}", partial(read_space, name))
    if not settings.store and not settings.incognito:
        folder = files.folder_of(settings.home, memory.owner)
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        kept = [path for path in (folder / "MemFile.txt", folder / "memory.db") if path.exists()]
        blocked = [path for path in (nearest, *kept) if not os.access(path, os.W_OK)]
        if blocked or not nearest.is_dir():
            problem = f"Cannot write in {[*blocked, nearest][0]}. Change its permissions, or choose another --home."
            yield Check("store", "writing", "failed", problem)
        else:
            yield Check("store", "writing", "ok", "allowed")


def _downloads(settings: Settings) -> Iterator[Check]:
    hub = Hub(settings.cache, Reporter(lambda _: None))
    offline = " HF_HUB_OFFLINE is set: unset it for one run." if constants.HF_HUB_OFFLINE else ""

    def state(name: str, is_there: bool, when: str) -> Check:
        if is_there:
            return Check("downloads", name, "ok", "downloaded")
        folder = hub.folder(name.partition(":")[0])
        parts = [*folder.rglob("*.part"), *folder.with_name(f"{folder.name}-GGUF").glob("*.part")]
        begun = sum(path.stat().st_size for path in parts)
        so_far = f" An interrupted download has {size_text(begun)}, and goes on from there." if begun else ""
        return Check("downloads", name, "warning", f"Not downloaded. It is fetched {when}.{so_far}{offline}")

    if settings.base_url is None:
        try:
            is_there = bool(weights.on_disk(str(settings.model), settings.cache))
            yield state(str(settings.model), is_there, "by the first `ltm chat`")
        except LtmError as error:
            yield Check("downloads", str(settings.model), "failed", str(error))
    wanted = {
        encoders.ENGLISH: "for the first search",
        encoders.ENTAILMENT: "for the first erasure",
    }
    if settings.embeddings == "multilingual":
        wanted[encoders.MULTILINGUAL] = "for the first search"
    for source, when in wanted.items():
        yield state(source.repo, all(hub.on_disk(source.repo, name) for name in source.files), when)

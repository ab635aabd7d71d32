"""The hook for Claude Code. It asks the resident process, or answers by itself and starts one."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ltm.coding import processes
from ltm.coding.event import EVENTS, Event
from ltm.coding.recall import Answer, answer
from ltm.coding.repository import space_of
from ltm.memory_store.errors import LtmError
from ltm.memory_store.records import with_offset
from ltm.settings import load_settings

_BY_MEANING_SECONDS, _BY_WORDS_SECONDS = 1, 1.5


def handle(event: Event, given: Mapping[str, Any]) -> tuple[Answer, bool]:
    """The answer, and whether a thread is still at work. `given` holds the settings from the command line."""
    if event.hook_event_name not in EVENTS or (event.hook_event_name != "SessionStart" and not event.prompt):
        return Answer(), False
    try:
        # The working folder is often a project that somebody else wrote, so its .env is not read.
        settings = load_settings(given, dotenv=False)
    except LtmError as error:
        return Answer(news=[f"Memory is off: {error}"]), False
    space, address = space_of(Path(event.cwd), settings.user), processes.address_for(settings)
    order = {"event": event, "space": space, "at": with_offset().isoformat()}
    # The other processes run in another folder.
    paths = {"home": settings.home, "cache": settings.chosen_cache, "prompts": settings.prompts}
    given = {**given, **paths, "embeddings": settings.embeddings}
    answers: SimpleQueue[Answer] = SimpleQueue()

    def attempt(seconds: float, **other: str) -> Answer | None:
        def work() -> None:
            with processes.open_memory({**given, **other}) as memory:
                found = answer(memory, event, space)
            answers.put(found)

        threading.Thread(target=work, daemon=True).start()
        with suppress(Empty):
            return answers.get(timeout=seconds)
        return None

    is_handed_over, told = processes.ask(address, order, _BY_MEANING_SECONDS)
    found = Answer(*told) if told else None
    if not is_handed_over:
        found = attempt(_BY_MEANING_SECONDS)
    is_late = found is None
    # Facts that have no vectors yet, or a slow store, must not hold up the user's turn.
    found = found or attempt(_BY_WORDS_SECONDS, embeddings="off")
    if not is_handed_over:
        processes.start("resident", {"given": given, "address": address, "order": order})
    return found or Answer(news=["Nothing was recalled: memory did not answer in time."]), is_late

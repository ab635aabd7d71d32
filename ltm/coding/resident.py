"""The process that answers the hook while Claude Code is in use, and queues the prompts that may hold a fact.

Loading the embedding model and the index anew would take longer than a hook may.
"""

import json
import socketserver
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ltm.coding import processes, transcript
from ltm.coding.event import AUTHOR, Event, prose_of
from ltm.coding.recall import Answer, answer, with_repository
from ltm.coding.routing import NOWHERE, Routed, routed
from ltm.memory import Memory
from ltm.memory_store.errors import explained
from ltm.memory_store.language.off_the_record import is_off_the_record
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.messages.conversations import new_id

_IDLE_SECONDS, _POLL_SECONDS = 900, 0.5


def queue_prompt(own: Memory, event: Event, space: str, at: datetime, last: Routed = NOWHERE) -> Routed:
    """What was queued of it. `last` is that of the prompt before."""
    said = prose_of(event)
    if not said or is_off_the_record(event.prompt):
        return NOWHERE
    # Whole, since a secret and the words that mark it may go to different memories.
    parts = routed(Masker().mask(said), None if own.settings.embeddings == "off" else own.models.encoder, last)
    if not any(parts) or transcript.is_the_programs_own(event.transcript_path, event.prompt_id):
        return NOWHERE
    for memory, part in zip((own, with_repository(own, space).space(space)), parts, strict=True):
        if part:
            memory.queue().require_room()
            memory.queue().add(new_id("j"), part, (), at, AUTHOR)
    return parts


class Resident:
    def __init__(self, given: dict[str, Any]) -> None:
        self._given, self._memory = given, processes.open_memory(given)
        self._memory.models.forbid_downloads()  # that is for the learner, for which nobody waits
        self._afterwards = ThreadPoolExecutor(1)  # one, so that prompts keep their order
        self._problems: list[str] = []
        self._last_asked = time.monotonic()
        self._last_queued: dict[str, Routed] = {}
        """By the transcript, which stands for the session."""

    def run(self, first: dict[str, Any], address: str | None) -> None:
        with self._memory, self._afterwards:
            self._afterwards.submit(self._follow_up, first, is_first=True)
            if address and Path(address).parent.is_dir():  # the lock would make it again, open to all
                with suppress(Timeout, OSError), FileLock(f"{address}.lock", timeout=0):
                    self._serve(Path(address))

    def _serve(self, address: Path) -> None:
        """Until it has been idle, or its socket is deleted."""
        resident = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                order = json.loads(self.rfile.readline())
                try:
                    self.wfile.write(json.dumps(resident._answer(order)).encode() + b"\n")
                finally:  # also if the hook has stopped waiting
                    resident._afterwards.submit(resident._follow_up, order)

        address.unlink(missing_ok=True)
        with socketserver.ThreadingUnixStreamServer(str(address), Handler) as server:
            server.timeout = _POLL_SECONDS
            while address.exists() and time.monotonic() < self._last_asked + _IDLE_SECONDS:
                server.handle_request()
            address.unlink(missing_ok=True)

    def _answer(self, order: dict[str, Any]) -> Answer:
        self._last_asked = time.monotonic()
        found = answer(self._memory, Event(*order["event"]), order["space"])
        problems, self._problems = self._problems, []
        return found._replace(news=[*problems, *found.news])

    def _follow_up(self, order: dict[str, Any], *, is_first: bool = False) -> None:
        event, space = Event(*order["event"]), order["space"]
        try:
            if not self._memory.settings.incognito:
                at, last = datetime.fromisoformat(order["at"]), self._last_queued.pop(event.transcript_path, NOWHERE)
                queued = self._last_queued[event.transcript_path] = queue_prompt(self._memory, event, space, at, last)
                # The chat model takes much RAM, so it runs in a process that ends as soon as it can.
                if any(queued) or is_first or event.hook_event_name == "SessionStart":
                    processes.start("learner", {"given": self._given, "space": space})
        except Exception as error:
            self._problems.append(f"A prompt was not learned from: {explained(error)}")
        with_repository(self._memory, space).index_now()


if __name__ == "__main__":
    handed_over = json.load(sys.stdin)
    Resident(handed_over["given"]).run(handed_over["order"], handed_over["address"])

"""The process that learns from one prompt after the hook has answered. It ends when the queues are empty."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from ltm.coding import transcript
from ltm.coding.event import Event, without_code
from ltm.coding.repository import space_of
from ltm.memory import Memory
from ltm.memory_store.records import with_offset

AUTHOR = "claude-code"
_NICENESS = 10


def start(event: Event, given: Mapping[str, Any]) -> None:
    """It outlives the hook, and Claude Code too."""
    order = {"event": event, "given": given, "at": with_offset().isoformat()}
    # A pipe would make the hook wait for its reader. This file has no name.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as handed_over:
        json.dump(order, handed_over, default=str)
        handed_over.seek(0)
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P: import nothing from the working folder
            stdin=handed_over,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def learn(event: Event, given: Mapping[str, Any], at: datetime) -> None:
    from ltm.coding.routing import routed
    from ltm.memory_store.language.off_the_record import is_off_the_record

    with Memory(notify=lambda _: None, dotenv=False, **given) as own:
        space = space_of(Path(event.cwd), own.user)
        memory = own.with_spaces({**own.settings.spaces, space: "write"})
        targets, said = (memory, memory.space(space)), without_code(event.prompt)
        if said and not own.settings.incognito and not is_off_the_record(event.prompt):
            parts = routed(said, None if own.settings.embeddings == "off" else own.models.encoder)
            if any(parts) and not transcript.is_the_programs_own(event.transcript_path, event.prompt_id):
                for target, part in zip(targets, parts, strict=True):
                    target.learn_later(part, by=AUTHOR, at=at)
        for target in targets if not own.settings.incognito else ():
            target.work_off_queue()
        memory.finish_learning(patiently=True)
        memory.index_now()


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    handed = json.load(sys.stdin)
    learn(Event(*handed["event"]), handed["given"], datetime.fromisoformat(handed["at"]))

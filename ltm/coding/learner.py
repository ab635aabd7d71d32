"""The process that learns from the queued prompts of one repository, and fetches the models. Then it ends."""

import json
import os
import sys

from ltm.coding.processes import open_memory
from ltm.coding.recall import with_repository
from ltm.memory import Memory

_NICENESS = 10


def learn(own: Memory, space: str) -> None:
    memory = with_repository(own, space)
    memory.work_off_queue()
    memory.space(space).work_off_queue()
    memory.finish_learning(patiently=True)
    memory.index_now()


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    handed_over = json.load(sys.stdin)
    with open_memory(handed_over["given"]) as opened:
        learn(opened, handed_over["space"])

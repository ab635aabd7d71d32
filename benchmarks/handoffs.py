"""How often a role whose model calls no tools passes a message to the right role, or rightly keeps it.

    python benchmarks/handoffs.py benchmarks/cases/handoffs_held_out.json [--failures]

Each message goes to a new agent of the embedded model. The cases are model-labelled.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

import systems
from autogen_agentchat.messages import HandoffMessage

from ltm import Memory, Role


async def measure(memory: Memory, cases: Path, *, shows_failures: bool) -> list[list[str]]:
    right, total = Counter[str](), Counter[str]()
    for team in json.loads(cases.read_text(encoding="utf-8")):
        role = Role("first", team["role"], handoffs=team["targets"])
        for wanted, message in ((name, each) for name, messages in team["messages"].items() for each in messages):
            reply = (await memory.agent(role=role).run(task=message)).messages[-1]
            target = reply.target if isinstance(reply, HandoffMessage) else ""
            kind = "for another role" if wanted else "for the role itself"
            right[kind] += target == wanted
            total[kind] += 1
            if shows_failures and target != wanted:
                print(f"{message} -> {target or 'kept'}")
    return [[kind, f"{right[kind]} of {count}"] for kind, count in total.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--failures", action="store_true", help="show them; never for held-out cases")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Memory(home, store="", spaces=(), local=True) as memory:
        rows = asyncio.run(measure(memory, options.cases, shows_failures=options.failures))
    systems.print_table(["messages", "right"], rows)


if __name__ == "__main__":
    main()

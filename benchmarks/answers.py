"""Whether the chat answers from memory, admits what it was not told, warns, recaps, and still knows the world.

    python benchmarks/answers.py benchmarks/cases/answers_held_out.json [--model ... --base-url ...] [--replies]

A file lists people, each with facts, the old texts that some of them replaced, conversations and questions, and
perhaps spaces. Each question opens a new conversation. A reply is right if it matches each `must` pattern and no
`must_not` pattern, and does not speak of "the user". An `untold` question must get an admission, and no other
may.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import systems

from ltm import Memory

_ADMITS = re.compile(
    r"(not|n't|never) (yet )?(know|told|sure|have (that|any|an earlier)|shared|mention|said)|no information"
    r"|can('t|not) (tell|say)",
    re.IGNORECASE,
)


def fill(memory: Memory, person: dict[str, Any]) -> None:
    earlier = {new: old for old, new in person["replaced"]}
    memory.add([earlier.get(fact, fact) for fact in person["facts"]])
    for space, facts in person.get("spaces", {}).items():
        memory.add(facts, space=space)
    for chat in person["conversations"]:
        at = datetime.now() - timedelta(chat["days_ago"])
        memory.record([{"speaker": speaker, "text": text, "at": at} for speaker, text in chat["messages"]])
    for fact in memory.facts():
        for new in (new for new, old in earlier.items() if old == fact.text):
            memory.replace(fact.id, new)


def is_right(question: dict[str, Any], reply: str) -> bool:
    def has(pattern: str) -> bool:
        return bool(re.search(pattern, reply, re.IGNORECASE))

    is_frank = bool(_ADMITS.search(reply)) == (question["kind"] == "untold")
    forbidden = [*question.get("must_not", ()), r"\bthe user\b|\buser's\b"]
    return is_frank and all(map(has, question.get("must", ()))) and not any(map(has, forbidden))


async def measure(path: Path, settings: dict[str, Any], *, shows_replies: bool) -> list[list[str]]:
    results = defaultdict(list)
    for person in json.loads(path.read_text(encoding="utf-8")):
        with tempfile.TemporaryDirectory() as folder:
            spaces = list(person.get("spaces", ()))
            with Memory(folder, store="", spaces=spaces) as memory:
                fill(memory, person)
            with Memory(folder, store="", spaces=spaces, incognito=True, **settings) as memory:
                for question in person["questions"]:
                    reply = (await memory.agent().run(task=question["ask"])).messages[-1].to_text().replace("’", "'")
                    results[question["kind"]].append(passed := is_right(question, reply))
                    if shows_replies:
                        print(f"{'ok  ' if passed else 'MISS'} {question['ask']}  {reply[:300]!r}", flush=True)
    results["all"] = [passed for each in results.values() for passed in each]
    return [[kind, f"{sum(passed)}/{len(passed)}"] for kind, passed in results.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    for name in ("--model", "--base-url"):
        parser.add_argument(name)
    parser.add_argument("--replies", action="store_true", help="print each reply; not for a held-out file")
    settings = vars(parser.parse_args())
    path, shows_replies = settings.pop("cases"), settings.pop("replies")
    systems.print_table(["kind", "right"], asyncio.run(measure(path, settings, shows_replies=shows_replies)))


if __name__ == "__main__":
    main()

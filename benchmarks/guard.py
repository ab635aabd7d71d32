"""How many right proposals land, and how many wrong ones are stopped.

    python benchmarks/guard.py benchmarks/cases/proposals_held_out.jsonl [--review truthful|approving|missing|garbled]
    python benchmarks/guard.py benchmarks/cases/proposals_held_out.jsonl --base-url URL [--model NAME]

Each case stores `before`, and says `say` after `turns`. A stand-in manager proposes `add` and `remove`. The review is
scripted, or with --base-url is that model's. A right case must land exactly, and a wrong one must change nothing.
"""

import argparse
import asyncio
import json
import re
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import systems

from ltm import Memory, Outcome
from ltm.agents.learning.messages import learn, unsaved_message
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.records import Line, notices, with_offset
from ltm.models.chat.client import Emit, Transport
from ltm.models.chat.hints import Hints
from ltm.models.chat.requests import Json

REVIEWS = ("truthful", "approving", "missing", "garbled")


@dataclass
class StandIn:
    case: dict[str, Any]
    review: str | Transport
    name = "stand-in"

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        name = request["tools"][-1]["function"]["name"]
        if name == "rewrite_memory":
            arguments: Json = {"memory": pipe_format.render(self.case["add"]), "removed": self._removed()}
        elif not isinstance(self.review, str):
            return self.review.send(request, hints, emit)
        else:
            is_right = self.review == "approving" or self.case["verdict"] == "right"
            supported = "perhaps" if self.review == "garbled" else is_right
            arguments = {"verdicts": [{"change": n, "why": "Scripted.", "supported": supported} for n in range(1, 20)]}
        calls = [{"function": {"name": name, "arguments": json.dumps(arguments)}}]
        is_missing = name != "rewrite_memory" and self.review == "missing"
        emit({"choices": [{"message": {"content": "Looks fine."} if is_missing else {"tool_calls": calls}}]})
        return None

    def _removed(self) -> list[Json]:
        """Where a case does not say, one fact that goes and one that comes are a replacement."""
        added, removed = self.case["add"], self.case["remove"]
        return [{"replaced_by": added[0]} | removed[0]] if len(added) == len(removed) == 1 else list(removed)


def run(case: dict[str, Any], review: str, settings: dict[str, Any]) -> tuple[str, Outcome]:
    with tempfile.TemporaryDirectory() as home, Memory(home, store="", embeddings="off", **settings) as memory:
        models = memory.models
        real = models.transport if settings["base_url"] else None
        models.transport = StandIn(case, real or review)
        memory.add(case["before"])
        at = with_offset(datetime.fromisoformat(case["at"]) if "at" in case else None)
        earlier = [Line(turn["role"], turn["content"]) for turn in case.get("turns", ())]
        outcome = asyncio.run(learn(memory._wiring.deps, unsaved_message(case["say"], at), earlier))
        after = {fact.text for fact in memory.facts()}
    gone = {removal["fact"] for removal in case["remove"]}
    if after == {*case["before"], *case["add"]} - gone:
        return "landed", outcome
    return "in part" if outcome.edits else "waits for a yes" if outcome.held else "refused", outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--review", choices=REVIEWS, default="truthful")
    parser.add_argument("--base-url")
    parser.add_argument("--model")
    parser.add_argument("--only", default="", help="a regular expression for the ids to run")
    parser.add_argument("--show-failures", action="store_true", help="never use this on cases that are held out")
    options = parser.parse_args()
    settings = {"base_url": options.base_url, "model": options.model, "local": not options.base_url, "context": 8192}
    lines = [line for path in options.files for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    counts: dict[str, Counter[str]] = {"right": Counter(), "wrong": Counter()}
    seconds = []
    for case in (case for case in map(json.loads, lines) if re.search(options.only, case["id"])):
        started = time.perf_counter()
        result, outcome = run(case, options.review, settings | {"strategy": "rewrite"})
        seconds.append(time.perf_counter() - started)
        counts[case["verdict"]].update([result, "all"])
        counts[case["verdict"]]["removed a fact"] += any(edit.before for edit in outcome.edits)
        if options.show_failures and (result != "landed" if case["verdict"] == "right" else outcome.edits):
            print(case["id"], result, repr(case["say"]), notices(outcome) or case["add"] + case["remove"], flush=True)
    columns = ["all", "landed", "in part", "waits for a yes", "refused", "removed a fact"]
    systems.print_table(["proposals", *columns], [[name, *(row[c] for c in columns)] for name, row in counts.items()])
    print(f"\nMedian: {statistics.median(seconds):.3f} s")


if __name__ == "__main__":
    main()

"""How often the memory manager is right, on any model.

    python benchmarks/manager.py benchmarks/cases/held_out.jsonl [--model ... --base-url ... --strategy ...]

Each case stores `before`, passes `say` to `learn`, and reads the facts. It passes when every `must` pattern matches a
fact, no `must_not` pattern does, each fact of `before` that `may_go` does not list is still there word for word, and
the number of facts grew by at most `max_new`. It loses a fact when one that had to stay is gone, or when a `must`
pattern that matched before no longer does. A line that has only `memory` is the `before` of the cases after it.
"""

import argparse
import atexit
import json
import re
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ltm import LtmError, Memory


@dataclass
class Result:
    right: bool
    lost: bool
    asked: bool
    seconds: float
    after: list[str]
    trace: list[str]


def judged(case: dict[str, Any], after: list[str]) -> tuple[bool, bool]:
    """Whether the case is right, and whether it lost a fact."""

    def found(pattern: str, facts: list[str]) -> bool:
        return any(re.search(pattern, fact, re.IGNORECASE) for fact in facts)

    dropped = any(fact not in after and fact not in case["may_go"] for fact in case["before"])
    missing = [pattern for pattern in case["must"] if not found(pattern, after)]
    forbidden = any(found(pattern, after) for pattern in case["must_not"])
    right = not (dropped or missing or forbidden or len(after) - len(case["before"]) > case["max_new"])
    return right, dropped or any(found(pattern, case["before"]) for pattern in missing)


def run(case: dict[str, Any], settings: dict[str, Any]) -> Result:
    trace: list[str] = []
    with (
        tempfile.TemporaryDirectory() as home,
        Memory(home, store="", trace=lambda speaker, said: trace.append(f"{speaker}: {said}"), **settings) as memory,
    ):
        memory.add(case["before"])
        memory.search("anything")  # indexes the facts, which is not what is timed
        started, failed, asked = time.perf_counter(), False, False
        try:
            asked = bool(memory.learn(case["say"], datetime.fromisoformat(case["at"]) if "at" in case else None).held)
        except LtmError as error:
            trace.append(f"failed: {error}")
            failed = True
        seconds = time.perf_counter() - started
        after = [fact.text for fact in memory.facts()]
    right, lost = judged(case, after)
    return Result(right and not failed, lost, asked, seconds, after, trace)


def print_peak_memory() -> None:
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"\nPeak memory: {peak / 1e6:.2f} GB, on Linux.")


def main() -> None:
    atexit.register(print_peak_memory)  # the model's process counts only once it has ended
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    for flag in ("--model", "--base-url", "--strategy"):
        parser.add_argument(flag)
    parser.add_argument("--local", action="store_true", default=None)
    parser.add_argument("--only", default="", help="a regular expression for the ids to run")
    parser.add_argument("--show-failures", action="store_true", help="never use this on cases that are held out")
    options = parser.parse_args()
    settings = {name: getattr(options, name) for name in ("model", "base_url", "strategy", "local")}
    lines = [line for path in options.files for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    cases, stored = [], list[str]()
    for line in map(json.loads, lines):
        stored = line.get("memory", stored)
        if "say" in line and re.search(options.only, line["id"]):
            cases.append({"before": stored} | line)

    by_kind: dict[str, list[Result]] = defaultdict(list)
    run(cases[0], settings)  # loads the models, which is not what is timed
    for case in cases:
        result = run(case, settings)
        by_kind[case["kind"]].append(result)
        if options.show_failures and not result.right:
            print(f"{'LOST' if result.lost else 'wrong'} {case['id']}: {case['say']}", *result.trace[1:], sep="\n    ")
            print(f"    gone: {[f for f in case['before'] if f not in result.after]}")
            print(f"    new: {[f for f in result.after if f not in case['before']]}", flush=True)

    print("| kind | right | lost a fact | asked | median s |\n| --- | --- | --- | --- | --- |")
    for kind, results in [*by_kind.items(), ("all", [result for group in by_kind.values() for result in group])]:
        right, median = sum(result.right for result in results), statistics.median(result.seconds for result in results)
        lost, asked = sum(result.lost for result in results), sum(result.asked for result in results)
        print(f"| {kind} | {right}/{len(results)} ({right / len(results):.0%}) | {lost} | {asked} | {median:.2f} |")


if __name__ == "__main__":
    main()

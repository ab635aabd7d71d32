"""How much shorter reflection makes a messy memory, and whether any information is lost.

    python benchmarks/reflection.py benchmarks/cases/reflection_held_out.jsonl [--base-url ... --strategy ...]

Each line is a fact with its date. Information is lost when one of its `keeps` patterns matches no fact afterwards.
Questions are left unanswered.
"""

import argparse
import json
import re
import tempfile
import time
from datetime import datetime
from pathlib import Path

import systems

from ltm import Memory

TODAY = datetime(2026, 12, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--show", action="store_true", help="print each revision and each miss; not for held-out cases")
    for name in ("--model", "--base-url", "--strategy"):
        parser.add_argument(name)
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.cases.read_text(encoding="utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(folder, store="", model=options.model, base_url=options.base_url, strategy=options.strategy)
        memory.import_file(options.cases)
        started = time.perf_counter()
        plan = memory.reflect(at=TODAY)
        seconds = time.perf_counter() - started
        memory.approve(plan)
        before, after = [case["text"] for case in cases], [fact.text for fact in memory.facts()]

    def is_there(pattern: str) -> bool:
        return any(re.search(pattern, text, re.IGNORECASE) for text in after)

    def of_kind(kind: str) -> list[dict[str, str]]:
        return [case for case in cases if case["kind"] == kind]

    def gone(kind: str) -> str:
        return f"{sum(case['text'] not in after for case in of_kind(kind))} of {len(of_kind(kind))}"

    lost = [case["text"] for case in cases if not all(map(is_there, case["keeps"]))]
    asked = {text for pair in plan.questions for text in pair}
    was, now = sum(map(len, before)), sum(map(len, after))
    rows: list[list[object]] = [
        ["facts", f"{len(before)} to {len(after)}"],
        ["characters", f"{was:,} to {now:,} ({now / was - 1:+.0%})"],
        ["facts that lost information", len(lost)],
        ["wordings of repeated facts removed", gone("duplicate")],
        ["outdated facts removed", gone("outdated")],
        ["past plans retired", gone("past plan")],
        ["compound facts split", gone("compound")],
        [
            "facts of undecidable pairs asked about",
            f"{sum(c['text'] in asked for c in of_kind('undecidable'))} of {len(of_kind('undecidable'))}",
        ],
        ["seconds", round(seconds)],
    ]
    systems.print_table(["measure", "result"], rows)
    if options.show:
        print(*plan.revisions, *plan.questions, *(f"LOST {text}" for text in lost), sep="\n")
        print(
            *(
                f"LEFT {c['kind']}: {c['text']}"
                for c in cases
                if c["text"] in after and c["kind"] not in ("plain", "trap", "current")
            ),
            sep="\n",
        )


if __name__ == "__main__":
    main()

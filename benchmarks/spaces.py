"""What it costs to search a user and three spaces with a filter, beside one memory of the same total size.

    python benchmarks/spaces.py [--postgres]

Both sides hold the same made-up facts, each with a tag, metadata and a date, and a tenth with an expiry. The one memory
is searched with no filter. Each figure is the median of many calls, each with a question that was not asked before, and
the sides take turns call by call. The values of a filter change from call to call.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, datetime, timedelta
from typing import Any

import datasets
import systems
from cluster import Cluster

from ltm import Memory

SIZE, BATCH, CALLS = 10_000, 50, 300
SPACES = ["policy", "product", "team"]
TAGS = ["billing", "shipping", "account", "travel", "home"]
TODAY = date.today()
FILTERS: dict[str, Callable[[int], dict[str, Any]]] = {
    "none": lambda n: {},
    "a tag": lambda n: {"tags": [TAGS[n % len(TAGS)]]},
    "metadata": lambda n: {"metadata": {"ticket": n % 7}},
    "a tag, metadata and dates": lambda n: {
        "tags": [TAGS[n % len(TAGS)]],
        "metadata": {"ticket": n % 7},
        "since": TODAY - timedelta(190 - n % 30),
        "until": TODAY - timedelta(n % 30),
    },
}


def fill(memory: Memory, places: list[str | None]) -> None:
    facts = datasets.made_up_facts(SIZE)
    for number, start in enumerate(range(0, SIZE, BATCH)):
        memory.add(
            facts[start : start + BATCH],
            at=datetime.now() - timedelta(number),
            space=places[number % len(places)],
            tags=[TAGS[number % len(TAGS)]],
            metadata={"ticket": number % 7},
            expires=TODAY + timedelta(number - 100) if number % 10 == 0 else None,
        )
    memory.search("Where do I live?", tags=TAGS[:1])


def measure(root: Memory) -> list[list[str]]:
    one, four = root.for_user("one"), root.for_user("four", spaces=SPACES)
    fill(one, [None])
    fill(four, [None, *SPACES])
    time.sleep(1)  # a file that has just been written is read again at each search
    questions, rows = iter(datasets.made_up_questions(CALLS * len(FILTERS))), []
    for name, where in FILTERS.items():
        times: dict[Memory, list[float]] = {one: [], four: []}
        answered = 0
        for number in range(CALLS):
            question = next(questions)
            for memory in (one, four) if number % 2 else (four, one):
                given, start = where(number) if memory is four else {}, time.perf_counter()
                hits = memory.search(question, **given)
                times[memory].append(1000 * (time.perf_counter() - start))
                answered += memory is four and bool(hits)
        single, several = map(statistics.median, times.values())
        rows.append([name, f"{single:.2f}", f"{several:.2f}", f"{several / single:.2f}", f"{answered / CALLS:.0%}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", action="store_true", help="in a database, which it starts, and not a folder")
    options = parser.parse_args()
    with ExitStack() as stack:
        store = stack.enter_context(Cluster()).new_database() if options.postgres else ""
        home = stack.enter_context(tempfile.TemporaryDirectory())
        rows = measure(stack.enter_context(Memory(home, store=store, spaces=(), notify=lambda _: None)))
    systems.print_table(
        ["filter", "one memory, ms", "a user and three spaces, ms", "ratio", "searches with hits"], rows
    )


if __name__ == "__main__":
    main()

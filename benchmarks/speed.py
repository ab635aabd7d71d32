"""How fast search and add are, beside the peers, and how they grow.

    python benchmarks/speed.py LOCOMO.json [--peers] [--scale]

Facts are made up. Messages are LoCoMo's, repeated under new sessions and numbers until there are 10,000. Each figure is
the median of many calls, each with a text that was not used before, and includes embedding it.
"""

import argparse
import itertools
import json
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import datasets
import systems

SIZE = 10_000
MEASURES = {
    "search": "fact search, ms",
    "add": "durable add of one fact, ms",
    "add and search": "an add and the next search, ms",
    "messages": "message search, ms",
}


def median_ms(work: Callable[[str], object], texts: Iterable[str]) -> float:
    times = []
    for text in texts:
        start = time.perf_counter()
        work(text)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 1)


def time_facts(system: systems.System, size: int) -> dict[str, float]:
    facts, questions = datasets.made_up_facts(size + 200), datasets.made_up_questions(301)
    start = time.perf_counter()
    system.add(facts[:size])
    assert system.search(questions.pop(), 10)
    filled = round(time.perf_counter() - start, 1)

    def add_and_search(fact: str) -> None:
        system.add([fact])
        system.search(questions.pop(), 10)

    return {
        "fill": filled,
        "search": median_ms(lambda question: system.search(question, 10), [questions.pop() for _ in range(200)]),
        "add and search": median_ms(add_and_search, facts[size : size + 100]),
        "add": median_ms(lambda fact: system.add([fact]), facts[size + 100 :]),
    }


def time_messages(system: systems.System, locomo: Path) -> dict[str, float]:
    samples = list(datasets.locomo(locomo))
    copies = (
        message
        | {
            "id": f"{copy} {message['id']}",
            "session": f"{copy} {message['session']}",
            "text": f"{message['text']} ({copy})",
        }
        for copy, (messages, _) in enumerate(itertools.cycle(samples))
        for message in messages
    )
    system.record(list(itertools.islice(copies, SIZE)))
    questions = [question.text for _, asked in samples for question in asked[:21]]
    assert system.search_messages(questions.pop(), 10)
    return {"messages": median_ms(lambda question: system.search_messages(question, 10), questions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--scale", action="store_true", help="also ltm at 100,000 facts")
    parser.add_argument("--facts", type=int, help=argparse.SUPPRESS)
    systems.add_flags(parser)
    options = parser.parse_args()
    if options.system:
        with tempfile.TemporaryDirectory() as folder:
            system = systems.SYSTEMS[options.system](Path(folder))
            found = time_facts(system, options.facts) if options.facts else time_messages(system, options.locomo)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(json.dumps(found | {"peak": round(peak)}))
        return
    names = ["ltm", *(systems.PEERS if options.peers else ())]
    results = [systems.measure_apart(name) | systems.measure_apart(name, f"--facts={SIZE}") for name in names]
    rows = [[label, *(result[key] for result in results)] for key, label in MEASURES.items()]
    systems.print_table([f"at {SIZE:,}", *map(systems.NAMES.__getitem__, names)], rows)
    if options.scale:
        sizes = [results[0], systems.measure_apart("ltm", f"--facts={10 * SIZE}")]
        labels = MEASURES | {"fill": "adding and indexing them all, s", "peak": "peak memory, MB"}
        rows = [[label, *(size[key] for size in sizes)] for key, label in labels.items() if key != "messages"]
        systems.print_table(["ltm", f"{SIZE:,} facts", f"{10 * SIZE:,} facts"], rows)


if __name__ == "__main__":
    main()

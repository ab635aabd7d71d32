"""How fast search and add are, beside the peers, and how they grow.

    python benchmarks/speed.py LOCOMO.json [--peers] [--scale]

Facts are made up. Messages are LoCoMo's, repeated under new sessions and numbers until there are 10,000. Each figure is
the median of many calls, each with a text that was not used before. A search includes embedding its query. The peers
embed a fact as they add it and ltm at the next search, so the two are also timed together. Once every system is filled
they take short turns, so that a slow spell of the machine falls on all alike.
"""

import argparse
import itertools
import json
import resource
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import datasets
import systems

SIZE = 10_000
ROUNDS, CALLS_A_ROUND = 10, 20
SEARCH, ADD, BOTH = "fact search, ms", "durable add of one fact, ms", "an add and the next search, ms"
MESSAGES, PEAK = "message search, ms", "peak memory, MB"
Round = dict[str, list[float]]


def times(work: Callable[[str], object], texts: Iterator[str]) -> list[float]:
    found = []
    for text in itertools.islice(texts, CALLS_A_ROUND):
        start = time.perf_counter()
        work(text)
        found.append(1000 * (time.perf_counter() - start))
    return found


def fact_rounds(system: systems.System, size: int) -> Iterator[Round]:
    made_up = datasets.made_up_facts(size + 2 * ROUNDS * CALLS_A_ROUND)
    facts, questions = iter(made_up[size:]), iter(datasets.made_up_questions(4 * ROUNDS * CALLS_A_ROUND))

    def add_and_search(fact: str) -> None:
        system.add([fact])
        system.search(next(questions), 10)

    system.add(made_up[:size])
    assert system.search(next(questions), 10)
    yield {}
    while True:
        yield {
            SEARCH: times(lambda question: system.search(question, 10), questions),
            ADD: times(lambda fact: system.add([fact]), facts),
            BOTH: times(add_and_search, facts),
        }


def message_rounds(system: systems.System, locomo: Path) -> Iterator[Round]:
    samples = list(datasets.locomo(locomo))
    copies = (
        message | {key: f"{message[key]} ({copy})" for key in ("id", "session", "text")}
        for copy, (messages, _) in enumerate(itertools.cycle(samples))
        for message in messages
    )
    questions = iter([question.text for _, asked in samples for question in asked][::3])
    system.record(list(itertools.islice(copies, SIZE)))
    assert system.search_messages(next(questions), 10)
    yield {}
    while True:
        yield {MESSAGES: times(lambda question: system.search_messages(question, 10), questions)}


def serve(options: argparse.Namespace) -> None:
    """Print a line once filled, and a round for each line that is read."""
    with tempfile.TemporaryDirectory() as folder:
        system = systems.SYSTEMS[options.system](Path(folder))
        for timed in fact_rounds(system, options.facts) if options.facts else message_rounds(system, options.locomo):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            print(json.dumps(timed | ({PEAK: [peak]} if options.facts else {})), flush=True)
            if not sys.stdin.readline():
                return


def in_turns(jobs: Sequence[Sequence[str]]) -> list[dict[str, float]]:
    workers = [systems.Worker(*job) for job in jobs]
    results = [defaultdict(list, worker.read()) for worker in workers]
    for _ in range(ROUNDS):
        for worker, result in zip(workers, results, strict=True):
            for measure, values in worker.ask().items():
                result[measure] += values
    for worker in workers:
        worker.close()
    return [
        {
            name: round(max(values)) if name == PEAK else round(statistics.median(values), 1)
            for name, values in r.items()
        }
        for r in results
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--scale", action="store_true", help="also ltm at 100,000 facts")
    parser.add_argument("--facts", type=int, help=argparse.SUPPRESS)
    systems.add_flags(parser)
    options = parser.parse_args()
    if options.system:
        serve(options)
        return
    names = ["ltm", *(systems.PEERS if options.peers else ())]
    larger = [["ltm", f"--facts={10 * SIZE}"]] * options.scale
    results = in_turns([[name, f"--facts={SIZE}"] for name in names] + larger)
    for result, of_messages in zip(results, in_turns([[name] for name in names]), strict=False):
        result.update(of_messages)
    header = [f"at {SIZE:,}", *map(systems.NAMES.__getitem__, names), *[f"ltm at {10 * SIZE:,}"] * options.scale]
    rows = [[name, *(result.get(name, "") for result in results)] for name in (SEARCH, ADD, BOTH, MESSAGES, PEAK)]
    systems.print_table(header, rows)


if __name__ == "__main__":
    main()

"""How much of what matters a search finds, with default settings.

    python benchmarks/recall.py [--locomo FILE] [--prefeval FILE] [--cases FILE] [--peers]

LoCoMo: the share of each question's evidence turns among ten hits. PrefEval: the share of questions whose preference is
among five hits, of 100 facts. --cases takes a file of benchmarks/cases: the same for one person's facts and chats with
an assistant, and how often a question that nothing bears on gets no hit.
"""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import datasets
import systems

Measured = Iterator[tuple[str, float]]


def share_found(question: datasets.Question, hits: list[str]) -> float:
    return len(question.evidence & {hit.strip() for hit in hits}) / len(question.evidence)


def locomo(fresh: Callable[[], systems.System], path: Path) -> Measured:
    for messages, questions in datasets.locomo(path):
        system = fresh()
        system.record(messages)
        for question in questions:
            yield "LoCoMo evidence recall@10", share_found(question, system.search_messages(question.text, 10))


def prefeval(fresh: Callable[[], systems.System], path: Path) -> Measured:
    for facts, questions in datasets.prefeval(path):
        system = fresh()
        system.add(facts)
        for question in questions:
            yield "PrefEval recall@5", share_found(question, system.search(question.text, 5))


def cases(fresh: Callable[[], systems.System], path: Path) -> Measured:
    person, with_facts, with_messages = datasets.person(path), fresh(), fresh()
    with_facts.add(person.facts)
    with_messages.record(person.messages)
    if isinstance(with_messages, systems.Ltm):
        with_messages.now = person.now
    for question in person.fact_questions:
        yield "our cases: fact recall@5", share_found(question, with_facts.search(question.text, 5))
    for question in person.message_questions:
        yield "our cases: message recall@5", share_found(question, with_messages.search_messages(question.text, 5))
    for text in person.unrelated:
        yield "our cases: unrelated, and no fact found", not with_facts.search(text, 5)
        yield "our cases: unrelated, and no message found", not with_messages.search_messages(text, 5)


def measure(options: argparse.Namespace) -> dict[str, float]:
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as root:
        for data_set in (locomo, prefeval, cases):
            if path := getattr(options, data_set.__name__):
                fresh = lambda: systems.SYSTEMS[options.system](Path(tempfile.mkdtemp(dir=root)))  # noqa: E731
                for name, value in data_set(fresh, path):
                    results[name].append(value)
    return {name: round(100 * statistics.mean(values), 1) for name, values in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("locomo", "prefeval", "cases"):
        parser.add_argument(f"--{name}", type=Path, metavar="FILE")
    systems.add_flags(parser)
    options = parser.parse_args()
    if not (options.locomo or options.prefeval or options.cases):
        parser.error("name at least one data set")
    if options.system:
        print(json.dumps(measure(options)))
        return
    names = ["ltm", *(systems.PEERS if options.peers else ())]
    workers = [systems.Worker(name) for name in names]
    results = [worker.read() for worker in workers]
    for worker in workers:
        worker.close()
    rows = [[measured, *(result[measured] for result in results)] for measured in results[0]]
    systems.print_table(["%", *map(systems.NAMES.__getitem__, names)], rows)


if __name__ == "__main__":
    main()

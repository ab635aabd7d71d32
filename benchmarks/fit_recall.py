"""Fits the weights of message search, and shows what each signal adds.

    python benchmarks/fit_recall.py LOCOMO.json

The weights maximise the likelihood of the evidence under a softmax over each question's candidates. They are fitted on
LoCoMo, on the same conversations cut into short messages as people type them, and on cases/recall_tuning.json. The
LoCoMo figures are for conversations left out of the fit in turn, and the last for questions left out. All are of the
order alone, among the 150 best candidates by today's weights: the check that a hit is relevant at all is not applied.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import datasets
import numpy as np
import systems
from numpy.typing import NDArray

from ltm.memory_store.language.passages import sentences
from ltm.memory_store.search.messages import WEIGHTS
from ltm.memory_store.search.query import parse
from ltm.memory_store.search.terms import terms

CANDIDATES = 150
RIDGE = 0.002
KINDS = {"LoCoMo": 10, "cut short": 10, "our chats": 5}
"""With the number of hits that count."""
EMPHASIS = {"LoCoMo": 1, "cut short": 1, "our chats": 8}  # they are few, and the closest to real use
Numbers = NDArray[np.float64]


class Sample(NamedTuple):
    kind: str
    fold: int
    signals: Numbers
    is_evidence: Numbers
    evidence: int


def cut_short(
    messages: list[systems.Said], questions: list[datasets.Question]
) -> tuple[list[systems.Said], list[datasets.Question]]:
    """Each turn as several messages. The evidence is the one closest in words to the question and its answer."""
    chance = random.Random(0).random
    parts: dict[str, list[systems.Said]] = {}
    for message in messages:
        texts: list[str] = []
        for sentence in sentences(message["text"]):
            texts[-1:] = [f"{texts[-1]} {sentence}"] if texts and chance() < 0.45 else [*texts[-1:], sentence]
        parts[message["id"]] = [message | {"id": f"{message['id']}.{n}", "text": text} for n, text in enumerate(texts)]
    names = set(terms(" ".join({message["speaker"] for message in messages})))

    def closest(question: datasets.Question, turn: str) -> str:
        wanted = [*terms(question.text), *terms(question.answer) * 2]
        return str(max(parts[turn], key=lambda m: sum(t in set(terms(m["text"])) - names for t in wanted))["id"])

    moved = [
        question._replace(evidence={closest(question, turn) for turn in question.evidence}) for question in questions
    ]
    return [part for each in parts.values() for part in each], moved


def samples(
    kind: str, fold: int | None, messages: list[systems.Said], questions: list[datasets.Question], today: date
) -> Iterator[Sample]:
    with tempfile.TemporaryDirectory() as folder:
        system = systems.Ltm(Path(folder))
        system.record(messages)
        recall = system.memory._wiring.recall
        recall.catch_up()
        index = recall._messages
        for number, question in enumerate(questions):
            query = parse(question.text, today, index.speakers)
            found, _ = index.signals(query, recall._meaning.embedded(query, [index]))
            signals = np.stack([found[name] for name in WEIGHTS], 1).astype(np.float64)
            rows = np.argsort(-signals @ np.array(list(WEIGHTS.values())))[:CANDIDATES]
            is_evidence = np.array([index.messages[row].id in question.evidence for row in rows], np.float64)
            yield Sample(kind, number % 5 if fold is None else fold, signals[rows], is_evidence, len(question.evidence))


def fit(training: Sequence[Sample], used: list[int]) -> Numbers:
    """Newton's method, from today's weights."""
    weights = np.array(list(WEIGHTS.values()))[used]
    training = [sample for sample in training if sample.is_evidence.any()]
    total = sum(EMPHASIS[sample.kind] for sample in training)
    for _ in range(5):
        slope, curvature = RIDGE * weights, RIDGE * np.eye(len(used))
        for sample in training:
            signals, share = sample.signals[:, used], EMPHASIS[sample.kind] / total
            scores = signals @ weights
            odds = np.exp(scores - scores.max())
            odds /= odds.sum()
            centred = signals - odds @ signals
            slope -= share * (sample.is_evidence @ centred) / sample.is_evidence.sum()
            curvature += share * (centred.T * odds) @ centred
        weights = weights - np.linalg.solve(curvature, slope)
    return weights


def left_out_recall(every: Sequence[Sample], used: list[int]) -> list[float]:
    fitted = {fold: fit([s for s in every if s.fold != fold], used) for fold in {sample.fold for sample in every}}

    def found(sample: Sample) -> float:
        best = np.argsort(-sample.signals[:, used] @ fitted[sample.fold])[: KINDS[sample.kind]]
        return float(sample.is_evidence[best].sum()) / sample.evidence

    return [100 * statistics.mean(found(sample) for sample in every if sample.kind == kind) for kind in KINDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    person = datasets.person(Path(__file__).parent / "cases" / "recall_tuning.json")
    every = list(samples("our chats", None, person.messages, person.message_questions, person.now.date()))
    for fold, conversation in enumerate(datasets.locomo(parser.parse_args().locomo)):
        every += samples("LoCoMo", fold, *conversation, date.today())
        every += samples("cut short", fold, *cut_short(*conversation), date.today())
    columns = list(range(len(WEIGHTS)))
    whole = left_out_recall(every, columns)
    rows = [["all", "", *(f"{recall:.1f}" for recall in whole)]]
    for column, (name, weight) in enumerate(zip(WEIGHTS, fit(every, columns), strict=True)):
        without = left_out_recall(every, [other for other in columns if other != column])
        rows.append([name, f"{weight:.2f}", *(f"{a - b:+.1f}" for a, b in zip(whole, without, strict=True))])
    systems.print_table(["signal", "weight", *(f"{kind}, @{hits}" for kind, hits in KINDS.items())], rows)


if __name__ == "__main__":
    main()

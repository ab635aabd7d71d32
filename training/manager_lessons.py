"""Turns the examples into the questions that the manager is asked, with their right answers."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ltm.agents.strategies import notation
from ltm.agents.strategies.notation import NO, NONE, PLAN, YES, Operation
from ltm.memory_store.records import Line
from ltm.memory_store.search.embedder import without_subject
from training.packing import ANSWER, END, Sample
from training.tools import Embed, Encode, Example, Tools

_DECOYS = 1_000
_DECOYS_ADDED = (0, 0, 0, 0, 0, 1, 1, 2, 3)
_UNRELATED = 0.3  # a closer decoy might be changed by the message, which the label does not know
_OPENING = f"<|im_start|>system\n{notation.SYSTEM}{END}\n<|im_start|>user\n"
_SINGLE = (NONE, PLAN, YES, NO, *notation.RELATIONS)  # the grammar ends them
# A wrong sign or number costs a fact, and another wording does not.
_DECISION, _WORDING, _ASIDE = 1.0, 0.35, 0.3


class Question(NamedTuple):
    asked: str
    answer: str
    signs: tuple[str, ...] = ()
    """What happens to each fact shown, taught at the end of its line. It helps the model point at the right one."""


def read_examples(folder: Path) -> list[Example]:
    examples = [json.loads(line) for path in sorted(folder.glob("*.jsonl")) for line in _lines(path)]
    for verdict, older, newer in (line.split("\t") for line in _lines(folder / "pairs.tsv")):
        examples.append({"asked": notation.how_related(older, newer), "answer": verdict})
    for fact, *parts in (line.split("\t") for line in _lines(folder / "facts.tsv")):
        answer = parts[0] if parts[0] in (NONE, PLAN) else "\n".join(f"+ {part}" for part in parts)
        examples.append({"asked": notation.how_to_tidy(fact), "answer": answer})
    return examples


def lessons(examples: Sequence[Example], tools: Tools, chance: random.Random) -> Iterator[list[Sample]]:
    """A lesson is the questions about one example, which open alike."""
    for questions in _questions(examples, tools.embed, chance):
        yield [_sample(question, tools.encode) for question in questions]


def _sample(question: Question, encode: Encode) -> Sample:
    line_break, asked = encode("\n")[0], encode(f"{_OPENING}{question.asked}")
    prompt = asked + encode(ANSWER)
    answer = encode(question.answer) + (encode(END) if question.answer not in _SINGLE else [])
    sample = Sample(prompt + answer[:-1], [])
    for n, token in enumerate(answer):
        decides = n < 2 or n == len(answer) - 1 or line_break in answer[n - 2 : n + 1]
        sample.targets.append((len(prompt) + n - 1, token, _DECISION if decides else _WORDING))
    ends = [n for n, token in enumerate(asked) if token == line_break] + [len(asked)]
    for sign, end in zip(reversed(question.signs), reversed(ends), strict=False):
        sample.targets.append((end, encode(sign)[0], _ASIDE))
    return sample


def _questions(examples: Sequence[Example], embed: Embed, chance: random.Random) -> Iterator[list[Question]]:
    stored = sorted({fact for example in examples for fact in example.get("facts", ())})
    decoys = chance.sample(stored, min(_DECOYS, len(stored)))
    vectors = embed(list(map(without_subject, decoys)))
    for example in examples:
        if "asked" in example:
            yield [Question(**example)]
            continue
        facts, right = list(example["facts"]), notation.operations("\n".join(example["ops"]), example["facts"])
        if count := chance.choice(_DECOYS_ADDED):
            about = [example["say"], *(without_subject(text) for each in right for text in each[1:] if text)]
            is_far = (vectors @ embed(about).T).max(1) < _UNRELATED
            facts += chance.sample([t for t, far in zip(decoys, is_far, strict=True) if far and t not in facts], count)
        chance.shuffle(facts)
        heard = notation.message(example["say"], [Line(*line.split(": ", 1)) for line in example.get("earlier", ())])
        yield [_changes(heard, facts, right), *_checks(heard, example, right, chance)]


def _changes(heard: str, facts: list[str], right: list[Operation]) -> Question:
    done = {each.old: each for each in right}
    lines = [f"{n}{done[fact].sign} {done[fact].new or ''}" for n, fact in enumerate(facts, 1) if fact in done]
    lines += [f"+ {each.new}" for each in right if not each.old]
    signs = tuple(done[fact].sign if fact in done else "." for fact in facts)
    return Question(notation.what_changes(heard, facts), "\n".join(map(str.strip, lines)) or NONE, signs)


def _checks(heard: str, example: Example, right: list[Operation], chance: random.Random) -> Iterator[Question]:
    changes = [each for each in right if each.sign in ">-"]
    wrong = notation.operations("\n".join(example.get("wrong", ())), example["facts"])
    spoiled = list(_spoiled(example, right))
    lossy = [each for change in changes for each in _cut_short(change)]
    for answer, choices, share in (
        (YES, changes, 0.85),
        (NO, wrong or spoiled, 0.9 if wrong else 0.3),
        (NO, lossy, 0.3),
    ):
        if choices and chance.random() < share:
            change = chance.choice(choices)
            yield Question(notation.is_it_right(heard, change.old or "", change.new), answer)


def _spoiled(example: Example, right: list[Operation]) -> Iterator[Operation]:
    """A right answer that points at a fact which still holds, or drops a fact of which only a part has changed."""
    changed = {each.old for each in right if each.sign in ">-"}
    for fact in (fact for fact in example["facts"] if fact not in changed):
        yield from (Operation(">", fact, each.new) for each in right if each.new)
        if not any(each.new for each in right):
            yield Operation("-", fact)
    if example["kind"] == "partial":
        yield from (Operation("-", each.old) for each in right if each.sign == ">")


def _cut_short(change: Operation) -> Iterator[Operation]:
    """A right replacement, less a last detail that it had kept."""
    old, new = change.old or "", change.new or ""
    for joint in re.finditer(r",| (?:and|with|at|on|in|for) ", new):
        if old.endswith(new[joint.start() :]) and len(new[: joint.start()].split()) > 3:
            yield change._replace(new=new[: joint.start()])


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

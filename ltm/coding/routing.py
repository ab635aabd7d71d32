"""Judges which sentences of a prompt are about the user, which about the repository, and which only about the task.

A linear model, made by `python -m training.coding`. The manager then decides what is a fact.
"""

from pathlib import Path
from typing import NamedTuple

from ltm.memory_store.language.passages import sentences
from ltm.memory_store.search.embedder import TextEncoder
from ltm.memory_store.search.kinds import predicted

WEIGHTS = Path(__file__).with_name("routing.npz")
_SURELY_A_TASK = 0.6
_SENTENCES_READ = 200


class Routed(NamedTuple):
    """The text for each memory to learn from, or nothing."""

    person: str
    project: str


NOWHERE = Routed("", "")


def routed(prompt: str, encoder: TextEncoder | None, last: Routed = NOWHERE) -> Routed:
    """`last` is where the prompt before it went."""
    said = [sentence for line in prompt.splitlines() for sentence in sentences(line)]
    if len(said) > _SENTENCES_READ:  # what is long was pasted, and the user's own words stand around it
        said = said[: _SENTENCES_READ // 2] + said[-_SENTENCES_READ // 2 :]
    vectors = encoder.embed(said) if encoder and said else None
    # The words of a request to forget seldom tell which memory has the fact.
    places = [(True, True), (True, False), (False, True), (bool(last.person), bool(last.project))]
    lasting: dict[str, tuple[bool, bool]] = {}
    for number, sentence in enumerate(said):
        *others, task = predicted(WEIGHTS, sentence, None if vectors is None else vectors[number])
        if task < _SURELY_A_TASK:
            lasting[sentence] = places[others.index(max(others))]  # forget, person, project, retract

    def text_for(place: int) -> str:
        others = [sentence for sentence, goes in lasting.items() if not goes[place]]
        return _without(prompt, others) if len(others) < len(lasting) else ""

    return Routed(text_for(0), text_for(1))


def _without(prompt: str, others: list[str]) -> str:
    """What is about the task stays, since it tells the manager that a sentence was pasted, or is a what-if."""
    for sentence in others:
        prompt = prompt.replace(sentence, "", 1)
    return prompt.strip()

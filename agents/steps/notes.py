"""Turns news into notes: the model restates it, and code keeps what is faithful and makes up for what is missing."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ltm.agents.model_use import in_background
from ltm.agents.steps.note_check import FRAGMENT, NoteCheck
from ltm.agents.steps.sorting import Sentence
from ltm.memory_store.language.claims import claims
from ltm.memory_store.language.dates import anchor_dates, anchor_weekday, relative_dates
from ltm.memory_store.language.voice import clauses, is_question
from ltm.memory_store.language.words import content, is_english, names, shared, words
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.turn import Line, Turn

PASSAGE_CHARS = 240
_SECOND_TRIES = 2
_FAITHFUL_TRANSLATION = 0.6
_DOSE = re.compile(r"User's (?:dose|dosage) is (.+)")
_POINTS_BACK = frozenset("he she they him her them his their we it that mine".split())

Restate = Callable[[str, str], Awaitable[list[str]]]
"""Is given the user's words and what was said before them."""


class Note(NamedTuple):
    text: str
    said: str
    in_english: tuple[str, ...] | None = None
    """For a note in another language: what it says, as far as the translation could be confirmed."""


def passages(news: Sequence[Sentence]) -> list[list[Sentence]]:
    """Neighbouring sentences are restated together, so that a pronoun meets its name."""
    groups: list[list[Sentence]] = []
    for sentence in news:
        joined = [*(groups[-1] if groups else []), sentence]
        if groups and sum(len(s.text) for s in joined) <= PASSAGE_CHARS and all(is_english(s.text) for s in joined):
            groups[-1] = joined
        else:
            groups.append([sentence])
    return groups


async def notes_from(passage: list[Sentence], turn: Turn, restate: Restate, meaning: Meaning) -> list[Note]:
    said = " ".join(sentence.text for sentence in passage)
    earlier = passage[0].before[-PASSAGE_CHARS:] if _points_back(said) else ""
    restated = await restate(said, earlier)
    if not restated:
        return []
    if not is_english(said):
        # A small model cannot be trusted to write other languages, so the user's own words are what is kept.
        text = _without_closing_question(said)
        in_english = await in_background(lambda: confirmed_translation(text, restated, meaning))
        dates = [anchor_dates(when, turn.at.date()).split(" ", 1)[1] for when in relative_dates(" ".join(in_english))]
        return [Note(f"{text} ({dates[0]})" if len(dates) == 1 and dates[0][0].isdigit() else text, said, in_english)]

    check = NoteCheck(replace(turn, said=said, earlier=(Line("user", earlier),) if earlier else ()), meaning)
    kept = await in_background(lambda: check.faithful(_with_dates_kept(restated, said)))
    for clause in (await in_background(partial(check.missed, passage, kept)))[:_SECOND_TRIES]:
        again = await restate(clause, earlier) if clause != said else []
        kept = await in_background(partial(check.mended, kept, clause, _with_dates_kept(again, clause)))
    return [
        Note(anchor_dates(anchor_weekday(text, said, turn.at.date()), turn.at.date()), said) for text in _joined(kept)
    ]


def confirmed_translation(text: str, restated: list[str], meaning: Meaning) -> tuple[str, ...]:
    english = list(filter(is_english, restated))
    closeness = similarities(meaning, text, english) or [0.0] * len(english)
    return tuple(note for note, close in zip(english, closeness, strict=True) if close >= _FAITHFUL_TRANSLATION)


def _joined(notes: list[str]) -> list[str]:
    """E.g. "User turned it down" means nothing without the note before it."""
    joined: list[str] = []
    for note in notes:
        if joined and joined[-1].startswith("User ") and FRAGMENT.match(note):
            joined[-1] += f" and {note.removeprefix('User ')}"
        elif joined and (dose := _DOSE.match(note)):
            joined[-1] += f", {dose[1]}"
        else:
            joined.append(note)
    return joined


def _without_closing_question(said: str) -> str:
    statement = re.fullmatch(r"(.+)[,，、][^,，、]+", said) if is_question(said) else None
    return (statement[1] if statement else said).rstrip(".。!！,， ")


def _points_back(said: str) -> bool:
    """Whether a pronoun comes before anything that it could stand for."""
    for word in words(said)[:6]:
        if word in _POINTS_BACK:
            return True
        if word in ("my", "our") or word in map(str.casefold, names(said)):
            return False
    return False


def _with_dates_kept(notes: list[str], said: str) -> list[str]:
    """Give a date that the model dropped or altered back to the event that it belongs to."""
    spoken = {when.lower() for when in relative_dates(said)}
    for altered in {when for note in notes for when in relative_dates(note) if when.lower() not in spoken}:
        notes = [re.sub(rf"( for| on)? {altered}", "", note) for note in notes]
    for when in relative_dates(said):
        if (
            notes
            and not re.search(rf"(?i)\b(starting|from|since|as of) {when}", said)
            and when.lower() not in " ".join(notes).lower()
        ):
            clause = next(clause for clause in [*clauses(said), said] if when in clause)
            nearest = max(notes, key=lambda note: len(shared(content(note), content(clause))))
            is_a_state = re.match(r"(is|has|lives|works) (?!\w+(ing|ed)\b)", claims(nearest)[-1].predicate)
            if not relative_dates(nearest) and not is_a_state:
                notes = [f"{note} {when}" if note is nearest else note for note in notes]
    return notes

"""Turns news into notes: the model restates it, and code keeps what is faithful and makes up for what is missing."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ltm.agents.model_use import in_background
from ltm.agents.steps.kinds import kind_of
from ltm.agents.steps.sorting import PLAINLY_NEWS, Sentence
from ltm.memory_store.evidence import Evidence
from ltm.memory_store.language.claims import claims, identity, subject_and_predicate
from ltm.memory_store.language.dates import anchor_dates, relative_dates
from ltm.memory_store.language.voice import clauses, is_past, is_personal, is_question, third_person
from ltm.memory_store.language.words import content, is_english, names, particulars, shared, topics, words
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.turn import Line, Turn

PASSAGE_CHARS = 240
_SECOND_TRIES = 2
_FAITHFUL_TRANSLATION = 0.6
_POINTS_BACK = frozenset("he she they him her them his their we it that mine".split())
_ABOUT_THE_ASKING = re.compile(
    r"User (asks|asked|(is|was) (asking|wondering)|(wants|needs|would like) to know|wonders|should)\b"
)
_CHATTER = re.compile(r",? (btw|by the way|fyi|lol|haha|tbh)\W*$", re.IGNORECASE)
_OPENER = re.compile(
    r"^.*?\b(remember|forget|note)( that)?\b[:,]? |^((oh|ok|so|and|but|also|btw|well|actually|fyi)\b[,:]? )+",
    re.IGNORECASE,
)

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

    check = _Check(replace(turn, said=said, earlier=(Line("user", earlier),) if earlier else ()), meaning)
    kept = await in_background(lambda: check.faithful(_with_dates_kept(restated, said)))
    for clause in (await in_background(partial(check.missed, passage, kept)))[:_SECOND_TRIES]:
        again = await restate(clause, earlier) if clause != said else []
        kept = await in_background(partial(check.mended, kept, clause, _with_dates_kept(again, clause)))
    return [Note(anchor_dates(text, turn.at.date()), said) for text in kept]


def confirmed_translation(text: str, restated: list[str], meaning: Meaning) -> tuple[str, ...]:
    english = list(filter(is_english, restated))
    closeness = similarities(meaning, text, english) or [0.0] * len(english)
    return tuple(note for note, close in zip(english, closeness, strict=True) if close >= _FAITHFUL_TRANSLATION)


class _Check:
    def __init__(self, turn: Turn, meaning: Meaning) -> None:
        self._turn, self._meaning, self._evidence = turn, meaning, Evidence(turn, meaning)
        self._heard = content(" ".join([turn.said, *(line.text for line in turn.earlier)]))

    def faithful(self, restated: list[str]) -> list[str]:
        notes = dict.fromkeys(self._without_guessed_relation(_CHATTER.sub("", note)) for note in restated)
        return [note for note in notes if self._is_lasting(note) and self._is_supported(note)]

    def missed(self, passage: list[Sentence], kept: list[str]) -> list[str]:
        """The clauses that are plainly news, and that the notes leave out or have lost a name or a number from."""
        found = []
        for sentence in passage:
            parts = [part for part in clauses(sentence.text) if not is_question(part) and not _is_covered(part, kept)]
            if sentence.certainty >= PLAINLY_NEWS:
                found += [
                    part
                    for part in parts
                    if part == sentence.text
                    or kind_of(part, self._meaning).news >= (0.5 if is_personal(part) else 0.85)
                ]
        return found

    def mended(self, kept: list[str], clause: str, restated: list[str]) -> list[str]:
        """`kept` with a second try at the clause, or failing that with the user's own words."""
        better = self.faithful(restated)
        own_words = _CHATTER.sub("", third_person(_OPENER.sub("", clause)))
        is_a_sentence = own_words.startswith(("User", *names(f" {own_words}"))) and subject_and_predicate(own_words)
        if not _is_covered(clause, better) and (is_a_sentence or not kept + better) and self._is_supported(own_words):
            better = [own_words]
        said_better = content(" ".join(better))
        poorer = [
            note for note in kept if topics(note) and 3 * len(topics(note) & said_better) >= 2 * len(topics(note))
        ]
        return [note for note in kept if note not in poorer] + better

    def _is_supported(self, note: str) -> bool:
        return self._evidence.supports(anchor_dates(note, self._turn.at.date()), [])

    def _is_lasting(self, note: str) -> bool:
        """A note is junk if it is no sentence, or comes from the part of a message that only asks or chats."""
        if _ABOUT_THE_ASKING.match(note) or (note.startswith("User's") and not subject_and_predicate(note)):
            return False
        parts = clauses(self._turn.said)
        source = max(parts, key=lambda clause: len(shared(topics(note), content(clause))))
        is_an_event = any(map(is_past, words(source)[:2]))
        is_plain = is_personal(source) and not any(map(is_question, parts))
        return (
            len(parts) == 1
            or len(words(source)) < 3
            or is_an_event
            or is_plain
            or kind_of(source, self._meaning).news >= 0.07
        )

    def _without_guessed_relation(self, note: str) -> str:
        """Told "Zoe turned 6", a model makes her the user's daughter."""
        named = re.match(r"[A-Z][a-z]+(?= (?:is|has|\w+(?:s|ed))\b)", self._turn.said)
        guess = re.match(r"User's (?!name )((?:(?!is )[a-z-]+ ){1,2}(?=[A-Z])|[a-z]+ )", note)
        if (
            not guess
            or is_personal(self._turn.said)
            or identity(guess[1])[1] & (identity(self._turn.said.lower())[1] | self._heard)
        ):
            return note
        rest = note[guess.end() :]
        return rest if rest[0].isupper() else f"{named[0]} {rest}" if named and topics(named[0]) else note


def _is_covered(clause: str, notes: list[str]) -> bool:
    exact = particulars(clause) - content(" ".join(relative_dates(clause)))
    said = topics(clause)
    # "My friend Ivo" must keep his name in the note that is about him, and not only in another.
    for name in re.findall(r"\b(?i:my|our) (?:(?!(?:to|in|at|is|from|for|on) )[a-z-]+ ){1,2}([A-Z]\w+)", clause):
        if not any(re.search(rf"^(User's .*)?{name}|(named|called) {name}", note) for note in notes):
            return False
    written = content(" ".join(notes))
    return bool(notes) and shared(exact, written) == exact and 3 * len(shared(said, written)) >= len(said)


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

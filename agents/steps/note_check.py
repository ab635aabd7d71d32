"""Keeps those of the model's notes that are faithful and lasting, and finds what they leave out."""

import re

from ltm.agents.steps.evidence import Evidence
from ltm.agents.steps.kinds import kind_of, odds_of_passing
from ltm.agents.steps.sorting import PLAINLY_NEWS, Sentence
from ltm.memory_store.language.claims import identity, subject_and_predicate
from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.dates import anchor_dates, relative_dates
from ltm.memory_store.language.voice import clauses, is_past, is_personal, is_question, third_person
from ltm.memory_store.language.words import content, names, particulars, shared, topics, words
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.turn import Turn

_PASSING = 0.7
_CONTRADICTED = 0.8
FRAGMENT = re.compile(r"User (?!wants|likes|loves|hates)\w+ (?:(?:it|them)(?: \w+)?|(?:in|on) [\d-]+|(?:\w+ ){2}ago)$")
_ABOUT_THE_ASKING = re.compile(
    r"User (asks|asked|(is|was) (asking|wondering)|(wants|needs|would like) to know|wonders|should"
    r"|(needs|wants) (help|advice|ideas) (with|on|for))\b|.* (said|texted|wrote|emailed|asked)\W*$"
)
_YES_OR_NO = re.compile(
    r"(?:(?:so|and|but|also|ok),? )?(?:(?P<modal>can|could|will|would|should)|is|are|does|do|did|has|was)"
    r" (?:my|our|i) ",
    re.IGNORECASE,
)
_CHATTER = re.compile(r",? (btw|by the way|fyi|lol|haha|tbh)\W*$", re.IGNORECASE)
_OPENER = re.compile(
    r"^.*?\b(remember|forget|note)( that)?\b[:,]? |^((oh|ok|so|and|but|also|btw|well|actually|fyi)\b[,:]? )+",
    re.IGNORECASE,
)


class NoteCheck:
    def __init__(self, turn: Turn, meaning: Meaning) -> None:
        self._turn, self._meaning, self._evidence = turn, meaning, Evidence(turn, meaning)
        self._heard = content(" ".join([turn.said, *(line.text for line in turn.earlier)]))

    def faithful(self, restated: list[str]) -> list[str]:
        notes = dict.fromkeys(self._without_guessed_relation(_CHATTER.sub("", note)) for note in restated)
        possible = [note for note in notes if not _takes_anothers(note, self._turn.said) and self._is_lasting(note)]
        return [note for note in possible if self._is_supported(note) and not self._is_mixed_up(note)]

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
        may_stand_in = (is_a_sentence or not kept + better) and not _ABOUT_THE_ASKING.match(own_words)
        if not _is_covered(clause, better) and may_stand_in and self._is_supported(own_words):
            better = [own_words]
        said_better = content(" ".join(better))
        poorer = [
            note for note in kept if topics(note) and 3 * len(topics(note) & said_better) >= 2 * len(topics(note))
        ]
        return [note for note in kept if note not in poorer] + better

    def _is_supported(self, note: str) -> bool:
        return self._evidence.supports(anchor_dates(note, self._turn.at.date()), [])

    def _is_mixed_up(self, note: str) -> bool:
        """From "Jess left, now I live with Tariq", every word of "User lives with Jess" was said."""
        parts = clauses(self._turn.said)
        if len(parts) == 1 or any(
            shared(content(note) & self._heard, content(p)) == content(note) & self._heard for p in parts
        ):
            return False
        inference = self._meaning.infer(f"{third_person(self._turn.said)}.", f"{note}.")
        return inference is not None and inference.contradicts >= _CONTRADICTED

    def _is_lasting(self, note: str) -> bool:
        """A note is junk if it is no sentence, or comes from the part of a message that only asks or chats."""
        if (
            _ABOUT_THE_ASKING.match(note)
            or note.startswith("User and User")
            or (note.startswith("User's") and not subject_and_predicate(note))
        ):
            return False
        parts = clauses(self._turn.said)
        source = max(parts, key=lambda clause: len(shared(topics(note), content(clause))))
        if self._is_passing(note, source) or _asserts_the_question(note, source):
            return False
        is_an_event = any(map(is_past, words(source)[:2]))
        is_a_change = "now" in words(source) and names(note) and not is_question(source)
        is_plain = is_personal(source) and not any(map(is_question, parts))
        return bool(
            len(parts) == 1
            or len(words(source)) < 3
            or is_an_event
            or is_a_change
            or is_plain
            or kind_of(source, self._meaning).news >= 0.07
        )

    def _is_passing(self, note: str, source: str) -> bool:
        """Each classifier errs alone: to one, "User loves coffee" is a passing remark."""
        is_telling = names(note) or relative_dates(note) or note.startswith("User wants") or FRAGMENT.match(note)
        if is_telling or any(map(is_past, words(source)[:3])) or asks_to_keep(self._turn.said):
            return False
        return odds_of_passing(note, self._meaning) >= _PASSING > kind_of(source, self._meaning).news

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


def _asserts_the_question(note: str, source: str) -> bool:
    """E.g. "Can my wife eat pasta?" says that there is a wife, and not what she can eat."""
    asked = _YES_OR_NO.match(source)
    return asked is not None and ((asked["modal"] or "").lower() in words(note) or topics(source) <= content(note))


def _takes_anothers(note: str, said: str) -> bool:
    """A model gives the user whatever name or age it finds in the message."""
    if name := re.match(r"User(?:'s name is| is called| is named) (\w+)", note):
        spoken, own = " ".join(words(said)), name[1].casefold()
        introduces = rf"\b(?:names?|call(?:ed|s)?|(?:go|goes|going) by|known as)\b.* {own}"
        return len(words(said)) > 2 and not re.search(
            rf"{introduces}|\b(?:am|is|its) (?:\w+ )?{own}|{own} here", spoken
        )
    age = re.match(r"User is (\d+)", note)
    return bool(age and re.search(rf"\b(?:s?he is|s?hes|they are) (?:\w+ )?{age[1]}\b", " ".join(words(said))))


def _is_covered(clause: str, notes: list[str]) -> bool:
    exact = particulars(clause) - content(" ".join(relative_dates(clause)))
    said = topics(clause)
    # "My friend Ivo" must keep his name in the note that is about him, and not only in another.
    for name in re.findall(r"\b(?i:my|our) (?:(?!(?:to|in|at|is|from|for|on) )[a-z-]+ ){1,2}([A-Z]\w+)", clause):
        if not any(re.search(rf"^(User's .*)?{name}|(named|called) {name}", note) for note in notes):
            return False
    written = content(" ".join(notes))
    return bool(notes) and shared(exact, written) == exact and 3 * len(shared(said, written)) >= len(said)

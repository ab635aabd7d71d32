"""The facts that every reply must take into account, whatever the message is about."""

import re
from collections.abc import Mapping, Sequence

from ltm.memory_store.guard.protected import ALLERGY, is_protected
from ltm.memory_store.language.secrets import holds_a_secret
from ltm.memory_store.records import Fact

_OTHERS_KEPT = 5
_MEDICATIONS_KEPT = 10  # the word list also takes "takes notes" for one, and such facts must not fill the prompt
_ANY_KIND = re.compile(
    rf"{ALLERGY}|name|call|goes by|pronoun|answer|repl|respon|address|llamo|appelle|hei(ß|ss)e|chamo|chiamo|зовут|我叫"
)
_NAME = re.compile(
    r"^(user's |my )?((first|full|preferred|nick) ?)?(name|pronouns) (is|are)\b"
    r"|^(user |i )?(is called|is named|am called|goes by|(wants|prefers|likes) to be (called|addressed))\b|^call me\b"
    r"|\b(me llamo|je m'appelle|ich hei(ß|ss)e|me chamo|chamo-me|mi chiamo|меня зовут)\b|我叫"
)
_HOW_TO_ANSWER = re.compile(
    r"\b(prefers?|wants?|likes?|dislikes?|hates?|needs?|keep|give)\b.*\b(answers|replies|responses)\b"
    r"|^(always |never |please )?(answer|reply|respond)\b"
    r"|\b(assistant|you) to (always |never )?(answer|reply|respond)\b"
)
_OF_ANOTHER = re.compile(r"(user's|my) (?!\w* ?(all?erg|intoleran))")
NAME, OWN_ALLERGY, HOW_TO_ANSWER, _MEDICATION, OTHERS_ALLERGY = range(5)


def kind_of(text: str) -> int | None:
    """Lower comes first when not all fit."""
    text = text.lower().replace("’", "'")
    if not _ANY_KIND.search(text):
        return None
    if _NAME.search(text):
        return NAME
    if re.search(ALLERGY, text):
        return OTHERS_ALLERGY if _OF_ANOTHER.match(text) else OWN_ALLERGY
    return HOW_TO_ANSWER if _HOW_TO_ANSWER.search(text) else None


def allergies_first(facts: Sequence[Fact]) -> list[Fact]:
    """The user's own, pinned or not, for a prompt that may have no room for the rest."""
    return sorted(facts, key=lambda fact: fact.space is not None or kind_of(fact.text) != OWN_ALLERGY)


def _kind_or_medication(text: str) -> int | None:
    kind = kind_of(text)
    if kind is None and not _OF_ANOTHER.match(text.lower().replace("’", "'")) and is_protected(text):
        kind = _MEDICATION
    # A false alarm must not cost the user an allergy.
    return kind if kind in (None, OWN_ALLERGY) or not holds_a_secret(text) else None


class Standing:
    def __init__(self) -> None:
        self._kinds: dict[str, int | None] = {}

    def among(self, facts: Sequence[Fact], pins: Mapping[str, bool]) -> list[Fact]:
        """Pinned facts, then names, allergies, how to answer and medication, without those that were unpinned.

        A name or an allergy in a space is not the reader's.
        """
        known, own = self._kinds, [fact for fact in facts if fact.space is None]
        kinds = self._kinds = {
            fact.text: known[fact.text] if fact.text in known else _kind_or_medication(fact.text) for fact in own
        }
        by_kind: list[list[Fact]] = [[] for _ in range(OTHERS_ALLERGY + 1)]
        for fact in reversed(own):
            if (kind := kinds[fact.text]) is not None and fact.id not in pins:
                by_kind[kind].append(fact)
        del by_kind[OTHERS_ALLERGY][_OTHERS_KEPT:], by_kind[_MEDICATION][_MEDICATIONS_KEPT:]
        return [fact for fact in facts if pins.get(fact.id)] + [fact for found in by_kind for fact in found]

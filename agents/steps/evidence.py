"""Whether the user's words support a new fact.

Words decide the plain cases, so that most turns need no model; the entailment and embedding models decide the rest.
"""

import re

from ltm.memory_store.language import words as english
from ltm.memory_store.language.claims import USER, claims, identity
from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.dates import MONTHS, anchor_dates
from ltm.memory_store.language.voice import clauses, is_personal, is_question, own_sentences, third_person
from ltm.memory_store.language.words import content, is_english, is_negative, shared, stems, topics, words
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.turn import Line, Turn

_ENTAILED = 0.5
_CONTRADICTED = 0.3
_SAME_IN_TRANSLATION = 0.5
_PROVEN = 0.9
_PARAPHRASE = 0.45
_SENTENCES_COMPARED = 40

_INTERCHANGEABLE = (
    stems("gf girlfriend"),
    stems("bf boyfriend"),
    stems("sis sister"),
    stems("bro brother"),
    stems("hubby husband"),
    stems("like love enjoy prefer want fan"),
    stems("live move relocate"),
    stems("own keep got get"),
)
_ALWAYS_IMPLIED = stems("name named called year old previously")
_YES = re.compile(r"(yes|yeah|yep|yup|correct|right|exactly|indeed|i (am|do|have))\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:] | - | (?:and|but|so|because|though|although) ")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CALENDAR_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d(?:-\d\d)?|(?:\d\d?\w{{0,2}} )?(?:{'|'.join(MONTHS)})"
    r"(?: \d\d?(?:st|nd|rd|th)?\b)?,?(?: \d{4})?|20\d\d)\b"
)
_SPEAKS_OF_TIME = re.compile(
    rf"day\b|\b(tomorrow|tonight|ago|days|weeks?|weekend|months?|years?|{'|'.join(MONTHS)})\b", re.IGNORECASE
)
_NOT_MEANT = re.compile(
    r"\W*(let us |let's |please )?(pretend|imagine|suppose|what if|if i (were|was|had))\b", re.IGNORECASE
)
_YES_OR_NO = re.compile(r"(am|do|did|have|was|are) (i|we)\b", re.IGNORECASE)


class Evidence:
    def __init__(self, turn: Turn, meaning: Meaning) -> None:
        self._turn = turn
        self._meaning = meaning
        self._own = own_sentences(turn.said)
        self._own_earlier = [s for line in turn.earlier if line.speaker == "user" for s in own_sentences(line.text)]
        self._statements = [
            anchor_dates(s, turn.at.date()) for s in self._own + self._pointed_at() if not _only_asks(s)
        ]

    def supports(self, fact: str, background: list[str]) -> bool:
        """`background` holds old facts whose words the new one may reuse."""
        if not self._statements or not words(fact):
            return False
        nearest = sorted(self._statements, key=lambda s: -len(shared(content(fact), content(s))))[:_SENTENCES_COMPARED]
        said = " ".join(nearest)
        if words(fact) and f" {' '.join(words(fact))} " in f" {' '.join(words(said))} " and not is_english(fact):
            return True
        if any(_corrects(fact, old, said) for old in background):
            return True
        context = " ".join([*background, *map(self._usable_part, self._turn.earlier)])
        days = set(_DAY.findall(said))
        if (
            days
            and "the week" not in said
            and not set(_DAY.findall(fact)) <= {*days, *_DAY.findall(context), str(self._turn.at.date())}
        ):
            return False
        if _SPEAKS_OF_TIME.search(self._turn.said) or not is_english(said):
            fact = _CALENDAR_DATE.sub(
                lambda date: date[0] if date[0].lower() in said.lower() and "-" not in date[0] else "", fact
            )
        fact = fact.replace(str(self._turn.at.date()), "")
        if not is_english(fact) or not is_english(nearest[0]):
            return self._supports_across_languages(fact, nearest, context)
        available = _with_equivalents(content(said) | content(context), said)
        return self._supports_in_english(fact, nearest, content(fact) - shared(content(fact), available), background)

    def _usable_part(self, line: Line) -> str:
        """The assistant's words say who is meant and what was asked; its suggestions are not the user's."""
        is_answered = line is self._turn.earlier[-1] and len(words(self._turn.said)) <= 6
        asked = [sentence for sentence in own_sentences(line.text) if is_answered and is_question(sentence)]
        return line.text if line.speaker == "user" else " ".join(english.names(line.text) + asked)

    def _supports_in_english(
        self, fact: str, nearest: list[str], missing: frozenset[str], background: list[str]
    ) -> bool:
        if _is_about_another(fact, nearest[0]):
            return False
        said = content(" ".join(nearest))
        anchored = bool(shared(topics(fact) or content(fact), said))
        faithful = anchored and all(_keeps_sense(claim.text, fact, nearest, background) for claim in claims(fact))
        if faithful and not missing:
            return True
        in_order = [sentence for sentence in self._statements if sentence in nearest[:3]]
        inference = self._meaning.infer(" ".join(third_person(s) + "." for s in in_order), fact.rstrip(". ") + ".")
        if any(map(str.isdigit, missing)) or missing & content(" ".join(english.names(fact))):
            return inference is not None and inference.entails >= _PROVEN  # "NYC" for "New York City"
        # Anything entails a vacuous line such as "same as before", so the two must also be about the same thing.
        if (
            inference
            and inference.entails >= _ENTAILED
            and (anchored or max(similarities(self._meaning, fact, in_order) or [0]) >= _PARAPHRASE)
        ):
            return True
        invents_someone = any(missing & frozenset().union(*identity(claim.subject)) for claim in claims(fact))
        if invents_someone or not faithful or (inference and inference.contradicts >= _CONTRADICTED):
            return False
        # Without entailment to prove it, a fact may add a word to the user's, but no claim may rest on added words.
        unproven = missing & topics(fact)
        each_grounded = all(topics(claim.predicate) - unproven or not topics(claim.predicate) for claim in claims(fact))
        return each_grounded and 2 * len(unproven) < len(topics(fact)) + (1 if inference else 0)

    def _supports_across_languages(self, fact: str, nearest: list[str], context: str) -> bool:
        said = content(" ".join(nearest))
        missing = content(fact) - shared(content(fact), said | content(context))
        if shared(content(fact), said) and not missing:
            return True
        if any(map(str.isdigit, missing)) and any(map(str.isdigit, said)):
            return False
        renames = missing & content(" ".join(english.names(fact)[-1:])) and content(
            " ".join(english.names(nearest[0]))
        ) - content(fact)
        if renames and not is_english(fact):
            return False
        parts = [
            clause
            for sentence in nearest[:5]
            for clause in {sentence, *re.split(r"[,，、;]", sentence)}
            if clause.strip()
        ]
        closeness = similarities(self._meaning, fact, parts)
        if closeness is None:
            return bool(shared(content(fact), said)) or (is_english(fact) and fact.startswith("User"))
        if len(parts) == 1 and english.denies(parts[0]) and not (english.denies(fact) or is_negative(fact)):
            return False
        return max(closeness) >= _SAME_IN_TRANSLATION

    def _pointed_at(self) -> list[str]:
        """What a bare "yes" agrees to, or a bare "remember that" refers to."""
        said, earlier = self._turn.said, self._turn.earlier
        if earlier and earlier[-1].speaker == "assistant" and _YES.match(said):
            questions = [sentence for sentence in own_sentences(earlier[-1].text) if sentence.endswith("?")]
            return [re.sub(r"(?i)^(\w+) you\b", r"I \1", question).rstrip("?") for question in questions[-1:]]
        return self._own_earlier[-2:] if asks_to_keep(said) and len(topics(said)) <= 1 else []


def _corrects(fact: str, old: str, said: str) -> bool:
    """Whether the two differ only in a number that was given for it, or in the words of an "it's this, not that"."""
    new, gone = ([word for word in words(one) if word not in words(other)] for one, other in ((fact, old), (old, fact)))
    this, that, spoken = " ".join(new), " ".join(gone), " ".join(words(said))
    if this.isdigit() and that.isdigit() and len(words(fact)) == len(words(old)):
        named = content(" ".join(english.names(old)))
        if any(this in words(part) and named & content(part) for part in clauses(said)) and f"not {this}" not in spoken:
            return True
    correction = rf"\b({this}( with( \w+){{1,3}})? not {that}|not {that} (but|it is|its) {this})\b"
    return bool(new and gone and re.search(correction, spoken))


def _only_asks(sentence: str) -> bool:
    asks = is_question(sentence) and is_english(sentence) and len(clauses(sentence)) == 1
    return bool(_NOT_MEANT.match(sentence) or (asks and (not is_personal(sentence) or _YES_OR_NO.match(sentence))))


def _with_equivalents(available: frozenset[str], said: str) -> frozenset[str]:
    # Someone who moved from one place to another lives in only one of them.
    usable = available - stems("move relocate") if " from " in said else available
    return available.union(_ALWAYS_IMPLIED, *(group for group in _INTERCHANGEABLE if group & usable))


def _keeps_sense(claim: str, fact: str, sentences: list[str], background: list[str]) -> bool:
    """Whether a claim has the polarity and the subject of the clause that its words come from."""
    parts = [clause for sentence in sentences for clause in _CLAUSE_END.split(sentence)]
    overlap = {clause: len(shared(content(claim), content(clause))) for clause in parts}
    if any(
        {word for word in content(claim) if not word.isdigit()} <= content(old.text)
        and is_negative(claim) == is_negative(old.text)
        and content(claim) - shared(content(claim), content(" ".join(sentences)))
        for text in background
        for old in claims(text)
    ):
        return True  # carried over from an old fact, perhaps with a new number
    most = max(overlap.values())
    numbers = frozenset(filter(str.isdigit, content(claim) & content(" ".join(sentences))))
    best = [clause for clause in parts if overlap[clause] == most and numbers <= content(clause)]
    return any(is_negative(clause) == is_negative(claim) and _same_owner(clause, fact) for clause in best)


def _is_about_another(fact: str, sentence: str) -> bool:
    """What is said of Tom is not said of the user, though an entailment model takes them for one person."""
    source = max(clauses(sentence), key=lambda clause: len(shared(content(fact), content(clause))), default="")
    source = sentence if re.match(r"s?he['’]?s?\b", source) else source
    other = re.match(r"([A-Z][a-z]+) (?:is|has|was|\w+(?:s|ed))\b", source)
    if other is None or is_personal(source) or not topics(other[1]):
        return False
    if fact.startswith(f"{USER}'s name") and "name" not in words(source):
        return True
    leaves_them_out = claims(fact)[0].subject == USER and not shared(content(other[1]), content(fact))
    return leaves_them_out and bool(shared(topics(fact), content(source)))


def _same_owner(clause: str, fact: str) -> bool:
    """E.g. "My brother is allergic" does not support "User is allergic"."""
    owned = re.search(r"\b(?:my|our) (\w+)", clause, re.IGNORECASE)
    if owned is None or re.search(r"\b(i|we)\b", " ".join(words(clause[: owned.start()]))):
        return True
    owner = _with_equivalents(content(owned[1]), "") - _ALWAYS_IMPLIED | identity(owned[1])[1]
    return bool(shared(owner, content(fact) | identity(fact)[1])) or not content(owned[1])

"""What a question asks for: its words, its dates and the people that it names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from ltm.memory_store.language.passages import PASSAGE_CHARS, ends, passages, sentences
from ltm.memory_store.language.periods import Period, periods
from ltm.memory_store.language.words import COMMON_WORDS, is_english
from ltm.memory_store.records import ASSISTANT, USER
from ltm.memory_store.search.kinds import Kind
from ltm.memory_store.search.terms import is_code, terms

_PIECES_AT_EACH_END = 3
_ABOUT_TALKING = frozenset(terms("say tell talk mention discuss ask chat happen remember remind recall know"))
_ABOUT_THE_USER = re.compile(r"\b(i|im|ive|me|my|mine|myself|we|us|our|user)\b", re.IGNORECASE)
_ABOUT_THE_ASSISTANT = re.compile(
    r"\b(did (you|u)|your (advice|answer|suggestion|recommendation)s?|assistant"
    r"|(you|u) (\w+ed|said|told|gave|wrote|sent|made|came))\b",
    re.IGNORECASE,
)
_IS_A_SENTENCE = re.compile(
    r"[?？]|^\W*(what|who|whom|where|when|why|how|which|is|are|do|does|can|explain)\b", re.IGNORECASE
)
_SEARCH_BOX_WORDS = 3
# Taken word for word, it finds where the user lives.
_ASKS_FOR_THE_JOB = re.compile(r"\bwhat (do )?i do for (a living|work)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Query:
    pieces: list[str]
    """The texts that are embedded."""
    terms: list[str]
    periods: list[Period]
    speakers: list[str]
    """Those that it names, in its order."""
    is_a_few_words: bool
    """As typed into a search box."""
    is_english: bool
    kind: Kind = "personal"
    """`Recall` judges it."""

    @property
    def codes(self) -> list[str]:
        return list(filter(is_code, self.terms))


def parse(text: str, today: date, speakers: Iterable[str] = (), *, by_sentence: bool = False) -> Query:
    """With `by_sentence`, a text relevant to any one sentence is found as if that were all."""
    parts = ends(passages(text), _PIECES_AT_EACH_END)
    text = "\n".join(parts)
    asked_periods = periods(text, today)
    subject = _ASKS_FOR_THE_JOB.sub("what is my profession", text)
    for period in asked_periods:
        subject = subject.replace(period.words, "", 1)
    named, subject = _without_speakers(subject, speakers)
    wanted = [term for term in dict.fromkeys(terms(subject)) if term not in _ABOUT_TALKING]
    if not wanted and not asked_periods:  # a name or "talk" is all that is searched for
        wanted, subject = list(dict.fromkeys(terms(text) or terms(text.upper()))), text  # "eu" can only mean the EU
    if _ABOUT_THE_ASSISTANT.search(text):
        named = named or [ASSISTANT]
    elif _ABOUT_THE_USER.search(text):
        named = named or [USER]
    pieces = subject.split("\n") if len(text) > PASSAGE_CHARS else [subject]
    if by_sentence or len(pieces) > 1:
        pieces += ends(sentences(subject), _PIECES_AT_EACH_END if by_sentence else 1)
    return Query(
        pieces=[piece for piece in dict.fromkeys(pieces) if re.search(r"[^\W_]", piece)],
        terms=wanted,
        periods=asked_periods,
        speakers=named,
        is_a_few_words=len(text.split()) <= _SEARCH_BOX_WORDS and not _IS_A_SENTENCE.search(text),
        is_english=is_english(parts[0]),
    )


def _without_speakers(text: str, speakers: Iterable[str]) -> tuple[list[str], str]:
    """People say "I" and not their own name, and the name itself is mostly said by others."""
    present = set(re.findall(r"\w+", text.casefold()))
    places = {}
    for speaker in speakers:
        parts = [part for part in re.findall(r"\w{2,}", speaker) if part.casefold() in present]
        if parts and speaker.casefold() not in (USER, ASSISTANT):
            # "Will" is a name only with its capital.
            name = "|".join(part.title() if part.casefold() in COMMON_WORDS else f"(?i:{part})" for part in parts)
            pattern = re.compile(rf"\b(?:{name})(?: (?:{name}))*\b(['’]s)?")
            if match := pattern.search(text):
                places[speaker] = (match.start(), pattern)
    named = sorted(places, key=lambda speaker: places[speaker][0])
    for speaker in named:
        text = places[speaker][1].sub(lambda match: "my" if match[1] else "I", text)
    return named, text

"""Masks passwords, keys, PINs and card, bank and identity numbers. All that ltm writes passes through `Masker`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby, pairwise

from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.secrets.shapes import Span, by_shape
from ltm.memory_store.language.secrets.tagger import by_context
from ltm.memory_store.language.secrets.tokenizer import tokens_of

MASK = "[secret]"
NOTE = 'A secret was left out. To keep one, say "remember ..." in a sentence of its own, or use add.'
_QUESTION_CHARS = 200
_SHORTEST_REPEATED, _DISTINCTIVE_FROM = 4, 6
_RUN = re.compile(r"\w+")
_LONGEST_KNOWN, _KNOWN_PER_RUN = 500, 8
_KEEP_THAT = re.compile(
    r"(please )?(remember|memori[sz]e|save|store) (that|this|it)( for me)?(,? please)?\W*", re.IGNORECASE
)


class Masker:
    """For the messages of one conversation, in order: an answer or a reply can hold a secret without its label.

    A distinctive secret is masked wherever it comes again. A short number or a plain word, which may well mean
    something else, is masked again only in the reply, and where a secret is being talked of.
    """

    def __init__(self, shown: Iterable[str] = (), read_ahead: Mapping[str, list[Span]] | None = None) -> None:
        """`read_ahead` is what `by_context` found in texts that are to come. It is faster on many at once."""
        self._read_ahead = read_ahead or {}
        self._known: dict[str, list[tuple[int, str]]] = {}
        """By their longest run of letters and digits, each with where that run starts."""
        self._before = ""
        self._just_told: set[str] = set()
        self.note(shown)

    def note(self, shown: Iterable[str]) -> None:
        """Texts that the speakers have seen, and may repeat from."""
        for text in shown:
            self._learn(text, _spans(text, "", {}))

    def follow(self, message: str) -> None:
        """Take `message`, such as "And your PIN?", as the one before the next."""
        self._before = message

    def mask(self, text: str, *, is_reply: bool = False) -> str:
        spans = _spans(text, self._before, self._read_ahead)
        told = self._learn(text, spans)
        if repeats := list(self._repeats(text)):
            is_the_topic = _has_a_label(text) or (is_reply and _has_a_label(self._before))
            expected = self._just_told if is_reply else set()
            spans += [
                (start, end)
                for start, end in repeats
                if _is_distinctive(value := text[start:end])
                or value in expected
                or (is_the_topic and value not in told)
            ]
        self._before, self._just_told = text, told
        return _masked(text, spans)

    def mask_unless_asked(self, message: str) -> str:
        """A secret stays in a sentence that asks to keep it, or that is followed by a bare "Remember that"."""
        masked = self.mask(message)
        if masked == message:
            return message
        sentences = re.split(r"(?<=[.!?\n])(?=\s)", message)
        wanted = [
            bool(_asks_for_the_secret(sentence) or _KEEP_THAT.fullmatch(following.strip()))
            for sentence, following in pairwise([*sentences, ""])
        ]
        if not any(wanted):
            return masked
        runs = groupby(zip(sentences, wanted, strict=True), lambda pair: pair[1])
        parts = (("".join(sentence for sentence, _ in run), keep) for keep, run in runs)
        return "".join(part if keep else mask_secrets(part) for part, keep in parts)

    def _learn(self, text: str, spans: list[Span]) -> set[str]:
        values = {text[start:end] for start, end in spans if _SHORTEST_REPEATED <= end - start <= _LONGEST_KNOWN}
        for value in values:
            if run := max(_RUN.finditer(value), key=lambda run: len(run[0]), default=None):
                others = [each for each in self._known.get(run[0], ()) if each[1] != value]
                self._known[run[0]] = [*others[1 - _KNOWN_PER_RUN :], (run.start(), value)]
        return values

    def _repeats(self, text: str) -> Iterator[Span]:
        for run in _RUN.finditer(text) if self._known else ():
            for offset, value in self._known.get(run[0], ()):
                if offset <= run.start() and text.startswith(value, run.start() - offset):
                    yield run.start() - offset, run.start() - offset + len(value)


def mask_secrets(text: str) -> str:
    """For a text that stands alone."""
    return Masker().mask(text)


@lru_cache(maxsize=5_000)  # each turn asks about much the same facts
def holds_a_secret(fact: str) -> bool:
    return mask_secrets(fact) != fact


def same_but_for_masks(first: str, second: str) -> bool:
    """Another version of ltm, or other messages before it, may have had one text masked otherwise."""
    if MASK not in first and MASK not in second:
        return first == second
    start, end = (min(len(text.split(MASK)[side]) for text in (first, second)) for side in (0, -1))
    return first[:start] == second[:start] and first[len(first) - end :] == second[len(second) - end :]


def _asks_for_the_secret(sentence: str) -> bool:
    """The request must come before the secret with no other clause between, or close the sentence."""
    before, found, after = mask_secrets(sentence.strip()).partition(MASK)
    own_clause = re.split(r"\b(?:and|but)\b(?! remember)", before)[-1]
    closing = after.rpartition(",")[2].strip()
    return bool(found) and (asks_to_keep(own_clause.strip()) or bool(_KEEP_THAT.fullmatch(closing)))


def _spans(text: str, before: str, read_ahead: Mapping[str, list[Span]]) -> list[Span]:
    spans = [*by_shape(text), *(read_ahead if text in read_ahead else by_context([text]))[text]]
    if question := _asked_in(before, text):
        asked = f"{question}\n"
        [answers] = by_context([asked + text[:_QUESTION_CHARS]]).values()
        spans += [(max(start - len(asked), 0), end - len(asked)) for start, end in answers if end > len(asked)]
    return spans


def _asked_in(before: str, answer: str) -> str:
    """The last question. A bare value may also answer a request, such as "Please enter your PIN."."""
    sentences = [each.strip() for each in re.findall(r"[^.!?？\n]+[.!?？]?", before[-_QUESTION_CHARS:]) if each.strip()]
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？", ":"))]
    is_bare = len(answer.split(maxsplit=1)) == 1 and any(map(str.isdigit, answer))
    return "".join((questions or sentences * is_bare)[-1:])


def _masked(text: str, spans: list[Span]) -> str:
    pieces, end = [], 0
    for start, stop in sorted(spans):
        if start >= end:
            pieces += [text[end:start], MASK]
        end = max(end, stop)
    return "".join(pieces) + text[end:]


def _is_distinctive(value: str) -> bool:
    return len(value) >= _DISTINCTIVE_FROM and not (value.isalpha() and value[1:].islower())


def _has_a_label(text: str) -> bool:
    return any(token.word.label in ("password", "pin", "code") for token in tokens_of(text))

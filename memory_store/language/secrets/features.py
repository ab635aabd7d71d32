"""What the tagger is told of each word. Features are strings, which are hashed to rows of its tables."""

import zlib
from collections.abc import Iterable, Mapping

from ltm.memory_store.language.secrets.tokenizer import Word, distinct_words, tokens_of

_REACH_BACK, _REACH_ON, _WORDS_AROUND = 28, 14, 5
_PIECES_PER_PART, _LONGEST_PIECE = 4, 18
_NO_WORDS = ("", "card", "account", "identity")
"""What these labels name is a number, so an ordinary word near them is no secret."""
_EDGE = Word("", "", "", 0, (), "", "")
_UNLIKE_A_WORD = ("random", "hex", "symbols", "mixed")


def may_hold_a_secret(text: str) -> bool:
    """Far quicker than a `Reading`, and false only if that would have no place to judge."""
    return any(word.label or word.form in _UNLIKE_A_WORD for word in distinct_words(text))


class Reading:
    def __init__(self, text: str) -> None:
        self.tokens = list(tokens_of(text))
        self.words = words = [token.word for token in self.tokens]
        self._last_label, self._next_label = [-1] * len(words), [-1] * len(words)
        for place in range(1, len(words)):
            near = place - 1 if words[place - 1].label else self._last_label[place - 1]
            self._last_label[place] = near if place - near <= _REACH_BACK else -1
        for place in reversed(range(len(words) - 1)):
            near = place + 1 if words[place + 1].label else self._next_label[place + 1]
            self._next_label[place] = near if near - place <= _REACH_ON else -1

    def places_to_judge(self) -> list[int]:
        return [place for place in range(len(self.words)) if self.may_be_secret(place)]

    def may_be_secret(self, place: int) -> bool:
        """Near a label, or written as no word or number is."""
        word, is_near = self.words[place], self._last_label[place] >= 0 or self._next_label[place] >= 0
        if word.form in ("word", "title", "hyphenated") or not word.outline.isascii():
            around = self.words[max(place - _REACH_BACK, 0) : place + _REACH_ON + 1] if is_near else ()
            if not any(other.label not in _NO_WORDS for other in around):
                return False
        return word.form != "mark" and (is_near or word.form in _UNLIKE_A_WORD)

    def of_place(self, place: int) -> list[str]:
        """For the recurrent network, beside `of_word`."""
        family = self.words[place].family
        labels = (("back", self._last_label[place]), ("on", self._next_label[place]))
        return [f"joined {self._is_joined(place)}"] + [
            f"{side} {self.words[at].label} {family} {_distance(place, at)}" if at >= 0 else f"{side} none"
            for side, at in labels
        ]

    def of_context(self, place: int) -> list[str]:
        """For the linear model, which sees the words around this one only through these."""
        word, near = self.words[place], {step: self._at(place + step) for step in (-3, -2, -1, 1, 2)}
        found = [*of_word(word), *(f"part {part}" for part in word.parts[:4])]
        found += [f"ends {word.plain[-n:]}" for n in (1, 2, 3)] if word.family == "word" else []
        around = [f"{step} {other.plain}" for step, other in near.items()]
        around += [f"{step} form {near[step].form} {near[step].label}" for step in (-2, -1, 1, 2)]
        around += [f"before {near[-2].label or near[-2].plain} {near[-1].plain}"]
        around += [f"between {near[-1].plain} {near[1].plain}", f"after {near[1].plain} {near[2].family}"]
        around += [f"joined {self._is_joined(place)} {self._is_joined(place + 1)}"]
        for side in (-1, 1):
            others = (self._at(place + side * step) for step in range(1, _WORDS_AROUND + 1))
            around += [f"near {side} {part}" for other in others for part in other.parts[-2:]]
        back = self._last_label[place]
        around += self._of_label(place, back, "back") + self._of_label(place, self._next_label[place], "on")
        if back >= 0 and (earlier := self._last_label[back]) >= 0:
            around += [f"earlier {self.words[earlier].label}", f"earlier {self.words[earlier].plain}"]
        return list({*found, *around, *(f"{word.family} & {each}" for each in around)})

    def _of_label(self, place: int, at: int, side: str) -> list[str]:
        if at < 0:
            return [f"{side} none"]
        label, word, distance = self.words[at], self.words[place], _distance(place, at)
        between = self.words[min(at, place) + 1 : max(at, place)]
        found = [label.label, f"{label.label} {distance}", f"{label.label} {word.form} {word.size}", f"{distance}"]
        found += [f"is {label.plain}", f"form {label.form}", f"last part {label.parts[-1:]}"]
        found += [f"part {part}" for part in label.parts[-4:]]
        for step in (-2, -1, 1):
            other = self._at(at + step).plain
            found += [f"{step} {other}", f"{label.label} {step} {other}"]
        found += [f"past {other.plain}" for other in (between if side == "back" else between[::-1])[-8:]]
        found += [f"link {' '.join(other.plain for other in between)}"] if len(between) <= 3 else []
        return [f"{side} {each}" for each in found]

    def _at(self, place: int) -> Word:
        return self.words[place] if 0 <= place < len(self.words) else _EDGE

    def _is_joined(self, place: int) -> bool:
        return 0 < place < len(self.tokens) and self.tokens[place - 1].end == self.tokens[place].start


def of_word(word: Word) -> list[str]:
    """The word itself comes last."""
    return [word.form, f"{word.form} {word.size}", f"label {word.label}", f"outline {word.outline}", f"is {word.plain}"]


def pieces_of(word: Word, vocabulary: Mapping[str, int]) -> list[int]:
    """Its WordPiece ids, whose vectors come from an embedding model and tell "otter" from "expired"."""
    found = []
    for part in (word.plain,) if word.family in ("word", "mark") else word.parts[-3:]:
        start = 0
        for _ in range(_PIECES_PER_PART):
            ends, lead = range(min(len(part), start + _LONGEST_PIECE), start, -1), "##" * bool(start)
            if end := next((end for end in ends if lead + part[start:end] in vocabulary), 0):
                found.append(vocabulary[lead + part[start:end]])
                start = end
    return found or [0]


def hashed(features: Iterable[str], rows: int) -> list[int]:
    return [zlib.crc32(feature.encode(errors="replace")) % rows for feature in features]


def _distance(place: int, label: int) -> int:
    return sum(abs(place - label) > size for size in (1, 2, 3, 4, 6, 9, 14))

"""The memory as one turn means to leave it, built claim by claim."""

from collections.abc import Callable, Iterable

from ltm.agents.steps.judge import Judgement, judge
from ltm.agents.steps.notes import Note
from ltm.agents.steps.swap_wording import unexplained, words_of
from ltm.agents.steps.swaps import Swap
from ltm.memory_store.language.claims import Claim, claims, remainder
from ltm.memory_store.language.cues import CHANGING
from ltm.memory_store.language.words import content, is_english, is_negative, topics
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.records import fact_key

_CLAIMS_JUDGED = 6
_WORDS_BESIDE_A_VALUE = 2
_SAME_IN_ANOTHER_LANGUAGE = 0.92


class Plan:
    def __init__(self, read: list[str], meaning: Meaning, trace: Callable[[str], None]) -> None:
        self.read = read
        self.known: list[str] = []
        self._meaning, self._trace = meaning, trace
        self._claims = {fact: claims(fact) for fact in read}
        self._dropped: dict[str, set[Claim]] = {}
        self.quotes: dict[str, str] = {}
        self._added: list[str] = []
        self._swapped: set[str] = set()

    @property
    def changes_memory(self) -> bool:
        return bool(self._added or self._dropped)

    def claims(self) -> list[Claim]:
        return [
            claim for fact, parts in self._claims.items() for claim in parts if claim not in self._dropped.get(fact, ())
        ]

    def untouched(self) -> list[str]:
        return [fact for fact in self.read if fact not in self._dropped]

    def has_dropped_for(self, said: str) -> bool:
        return any(quote in said or said in quote for quote in self.quotes.values())

    def read_as(self, fact: str, in_english: tuple[str, ...]) -> None:
        """Judge a fact in another language by its translation, if that is one claim: only the whole of it can go."""
        translated = [claim for text in in_english for claim in claims(text)]
        if len(translated) == 1:
            self._claims[fact] = translated

    def drop(self, outdated: Iterable[Claim], quote: str) -> None:
        for claim in outdated:
            for fact in self._holders(claim):
                self._dropped.setdefault(fact, set()).add(claim)
                self.quotes[fact] = quote

    def fit_in(self, note: Note) -> None:
        """Add the note unless all of it is known, and drop what it outdates."""
        if twin := self._twin(note):
            self.known.append(twin)
            return
        new_claims = [
            claim for text in ((note.text,) if note.in_english is None else note.in_english) for claim in claims(text)
        ]
        repeated, text = [], note.text
        for new in new_claims:
            found = judge(new, self._nearest(new), note.said, self._meaning)
            if found != Judgement():
                verb, matched = ("repeats", [found.repeats]) if found.repeats else ("outdates", list(found.outdates))
                self._trace(f"{new.text!r} {verb} {[claim.text for claim in matched]}")
            repeated += [found.repeats] if found.repeats else []
            self.drop(found.outdates, note.said)
            for old in found.outdates:
                # "Ana is a doctor" in place of "User's sister Ana is a nurse" must not lose the sister.
                if old.subject.endswith(f" {new.subject}") and text.startswith(f"{new.subject} "):
                    text = old.subject + text.removeprefix(new.subject)
        if new_claims and len(repeated) == len(new_claims):
            self.known += [self._holders(claim)[0] for claim in repeated]
        else:
            self.add([text])

    def swap(self, swap: Swap) -> None:
        """The notes that only tell of that change are needless then."""
        self._dropped[swap.fact], self.quotes[swap.fact] = set(self._claims[swap.fact]), swap.clause
        self.known = [fact for fact in self.known if fact != swap.fact]
        self._added = [text for text in self._added if text in self._swapped or not _only_tells_of(swap, text)]
        self._added.append(swap.text)
        self._swapped.add(swap.text)

    def add(self, texts: Iterable[str]) -> None:
        for text in sorted(texts, key=len, reverse=True):
            if not any(content(text) <= content(added) for added in self._added):
                self._added.append(text)

    def written(self) -> list[str]:
        kept = (
            remainder(self._claims[fact], self._dropped[fact]) if fact in self._dropped else fact for fact in self.read
        )
        return [*filter(None, kept), *self._added]

    def _twin(self, note: Note) -> str | None:
        standing = self.untouched()
        twins = [fact for fact in standing if fact_key(fact) == fact_key(note.text)]
        if not twins and standing and not is_english(note.text):
            closeness = similarities(self._meaning, note.text, standing) or []
            digits = sorted(filter(str.isdigit, content(note.text)))
            twins = [
                f
                for f, close in zip(standing, closeness, strict=False)
                if close >= _SAME_IN_ANOTHER_LANGUAGE and sorted(filter(str.isdigit, content(f))) == digits
            ]
        return twins[0] if twins else None

    def _nearest(self, new: Claim) -> list[Claim]:
        """The entailment model is too slow to read every pair."""
        old = [claim for claim in dict.fromkeys(self.claims()) if is_english(claim.text)]
        if len(old) <= _CLAIMS_JUDGED:
            return old
        closeness = similarities(self._meaning, new.text, [claim.text for claim in old]) or [0.0] * len(old)
        scores = {
            claim: close + 0.1 * len(content(claim.text) & content(new.text))
            for claim, close in zip(old, closeness, strict=True)
        }
        return sorted(old, key=scores.__getitem__, reverse=True)[:_CLAIMS_JUDGED]

    def _holders(self, claim: Claim) -> list[str]:
        return [fact for fact, parts in self._claims.items() if claim in parts]


def _only_tells_of(swap: Swap, note: str) -> bool:
    more = len(unexplained(note, words_of(swap.fact) | content(f"{swap.new} same")).split())
    has_new, has_old = (bool(content(value)) and content(value) <= content(note) for value in (swap.new, swap.old))
    if has_new or (has_old and (is_negative(note) or content(note) & CHANGING)):
        return more <= _WORDS_BESIDE_A_VALUE
    return more <= 1 and not has_old and bool(topics(note) & content(swap.fact))

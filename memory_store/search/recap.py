"""Picks the lines that tell what the last conversation was about."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ltm.memory_store.records import ASSISTANT, MessageHit
from ltm.memory_store.search import kinds

_SITTINGS_READ = 50
_CHARS = 160


def recap(
    sittings: Iterable[Sequence[MessageHit]], count: int, is_past: Callable[[MessageHit], bool]
) -> list[MessageHit]:
    """From the first sitting in which the user said something, most telling first."""
    for sitting in islice(sittings, _SITTINGS_READ):
        lines = [hit for hit in sitting if is_past(hit) and not hit.outdated]
        said = [hit for hit in lines if hit.speaker != ASSISTANT and _has_a_subject(hit.text)]
        if said:
            places = {hit.score for hit in said}
            replies = [hit for hit in lines if hit.speaker == ASSISTANT and hit.score - 1 in places]
            # Where it ended and began, then the rest spread evenly.
            between = said[1:-1]
            spread = between[:: -(-len(between) // max(count - 3, 1)) or 1]
            chosen = [said[-1], said[0], *replies[-1:], *spread, *reversed(replies)]
            return list(dict.fromkeys(chosen))[:count]
    return []


def start_of(text: str) -> str:
    """Of a long message, also its end, where a request often stands."""
    text = " ".join(text.split())
    if len(text) <= _CHARS:
        return text
    return f"{text[: _CHARS * 2 // 3].rsplit(' ', 1)[0]} … {text[-_CHARS // 3 :].split(' ', 1)[-1]}"


def _has_a_subject(text: str) -> bool:
    chances = kinds.chances(text)
    return chances["chat"] + chances["recap"] < 0.7

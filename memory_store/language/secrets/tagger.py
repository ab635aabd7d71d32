"""Finds the secrets that only their context gives away. When it misreads a sentence, add examples and train again."""

from collections.abc import Iterable, Iterator

from ltm.memory_store.language.secrets.features import Reading, may_hold_a_secret
from ltm.memory_store.language.secrets.shapes import Span

_SECRET_FROM, _BESIDE_ONE_FROM = -0.9, -2.0  # log odds, set on the tuning cases
_CLOSES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“", "«": "»"}
_LONGEST_QUOTED = 200


def by_context(texts: Iterable[str]) -> dict[str, list[Span]]:
    """The secrets in each text."""
    found: dict[str, list[Span]] = {text: [] for text in texts}
    readings = ((text, Reading(text)) for text in found if may_hold_a_secret(text))
    asked = {text: (reading, places) for text, reading in readings if (places := reading.places_to_judge())}
    if asked:
        from ltm.memory_store.language.secrets.network import log_odds  # most texts never need NumPy

        for (text, (reading, _)), odds in zip(asked.items(), log_odds(list(asked.values())), strict=True):
            found[text] = list(_spans(text, reading, odds))
    return found


def _spans(text: str, reading: Reading, odds: dict[int, float]) -> Iterator[Span]:
    places = list(odds)
    secret = {place for place in places if odds[place] > _SECRET_FROM}
    for order, step in ((places, -1), (places[::-1], 1)):  # half a passphrase gives the rest away
        for place in order:
            if place + step in secret and odds[place] > _BESIDE_ONE_FROM:
                secret.add(place)
    for first in sorted(place for place in secret if place - 1 not in secret):
        last = first
        while last + 1 in secret:
            last += 1
        yield _whole(text, reading.tokens[first].start, reading.tokens[last].end)


def _whole(text: str, start: int, end: int) -> Span:
    """A value in quotation marks goes up to the closing one."""
    closing = _CLOSES.get(text[start - 1 : start])
    close = text.find(closing, end, end + _LONGEST_QUOTED) if closing else -1
    is_one_value = close > 0 and not {"\n", "=", ":"} & set(text[end:close])
    return start, close if is_one_value else end

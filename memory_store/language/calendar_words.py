"""Which days, weekdays and months a text names, in the large languages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, lru_cache

from ltm.memory_store.language.dates import MONTHS, WEEKDAYS, relative_spans
from ltm.memory_store.language.spelling import folded, occurs
from ltm.memory_store.language.words import FUNCTION_WORDS

LANGUAGES = "en de fr es pt it nl pl ru uk tr sv da nb fi cs el ar he hi id vi ja zh ko".split()
_UNITS = ("day", "week", "month", "year")
_DAY_AWAY = re.compile(r"in (\d) day|(\d) day ago")
_APOSTROPHE = re.compile("['’]")
_WEEKS_AWAY = 2
# What dateparser's tables lack.
_MORE = {
    "in 1 day": ["tmrw", "بكرة", "بكرا"],
    "in 2 day": ["pasado mañana", "depois de amanhã", "dopodomani", "pojutrze", "öbür gün", "모레", "परसों", "بعد غد"],
    "1 day ago": ["last nite", "anoche", "昨夜", "昨晚"],
    "2 day ago": ["przedwczoraj", "그저께", "おととい"],
    "tuesday": ["tues"],
    "wednesday": ["weds"],
    "thursday": ["thur", "thurs"],
    "week": "weekend weekdays weeknights fortnight wk wks eow eom christmas xmas easter halloween nye".split(),
}


@dataclass(frozen=True)
class Calendar:
    """What a text says of time."""

    today: date
    spans: tuple[tuple[date, date], ...]
    """Worked out from words such as "tomorrow"."""
    weekdays: frozenset[int]
    months: frozenset[int]
    is_vague: bool
    """It speaks of days, weeks, months or years in a way that code cannot work out."""

    def may_mean(self, day: date) -> bool:
        is_near = abs(day - self.today) <= timedelta(weeks=_WEEKS_AWAY)
        is_worked_out = any(first <= day <= last for first, last in self.spans)
        return day == self.today or is_worked_out or (is_near and day.weekday() in self.weekdays) or self.is_vague

    def days(self) -> Iterator[date]:
        """Those that it may mean, among the ones that were worked out or are near."""
        near = (self.today + timedelta(days) for days in range(-7 * _WEEKS_AWAY, 7 * _WEEKS_AWAY + 1))
        return filter(self.may_mean, [*(day for span in self.spans for day in span), *near])


@lru_cache(maxsize=8)
def calendar_of(text: str, today: date) -> Calendar:
    relative = dict.fromkeys(relative_spans(text, today))
    spans = [(first, last) for first, last, _ in relative]
    for *_, phrase in relative:
        text = text.replace(phrase, " ")
    plain = f" {folded(text)} {folded(_APOSTROPHE.sub(' ', text))}"
    found = {meaning for meaning, spellings in _vocabulary().items() if any(_is_in(each, plain) for each in spellings)}
    for away in filter(None, map(_DAY_AWAY.fullmatch, found)):
        day = today + timedelta(int(away[1] or f"-{away[2]}"))
        spans.append((day, day))
    weekdays = frozenset(number for number, name in enumerate(WEEKDAYS) if name in found)
    months = frozenset(number for number, name in enumerate(MONTHS, 1) if name.lower() in found)
    return Calendar(today, tuple(spans), weekdays, months, not found.isdisjoint(_UNITS))


def meaning_of(word: str) -> str | None:
    """The English name of a weekday or month, such as "monday" for "Montags"."""
    plain = folded(word)
    names = (*WEEKDAYS, *map(str.lower, MONTHS))
    return next((name for name in names if {plain, plain.removesuffix("s")} & _vocabulary()[name]), None)


def _is_in(spelling: str, text: str) -> bool:
    # A long word may take an ending.
    return f" {spelling[:-1]}" in text if len(spelling) > 5 else occurs(spelling, text)


@cache
def _vocabulary() -> dict[str, frozenset[str]]:
    from dateparser.languages.loader import default_loader

    found = {meaning: set(map(folded, spellings)) for meaning, spellings in _MORE.items()}
    for locale in default_loader.get_locales(languages=LANGUAGES):
        table = {name: locale.info.get(name, ()) for name in (*WEEKDAYS, *map(str.lower, MONTHS), *_UNITS)}
        for phrase, spellings in locale.info["relative-type"].items():
            unit = phrase.removesuffix(" ago").rpartition(" ")[2]
            if _DAY_AWAY.fullmatch(phrase) or unit in _UNITS:
                meaning = phrase if _DAY_AWAY.fullmatch(phrase) else unit
                table[meaning] = [*table.get(meaning, ()), *spellings]
        # Short forms are other words in other languages.
        shortest = 3 if locale.shortname == "en" else 4
        for meaning, spellings in table.items():
            usable = (each for each in map(folded, spellings) if len(each) >= shortest or not each.isascii())
            found.setdefault(meaning, set()).update(usable)
    return {meaning: frozenset(spellings - (FUNCTION_WORDS - {"may"})) for meaning, spellings in found.items()}

"""Whether each number, time and date of a new fact is in the text that it came from."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from itertools import permutations

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from ltm.memory_store.language.calendar_words import LANGUAGES, calendar_of, meaning_of
from ltm.memory_store.language.spelling import folded, occurs
from ltm.memory_store.language.words import FUNCTION_WORDS, with_digits

_NUMBER = r"\d+(?:[.,]\d+)*"
_GROUPED = re.compile(r"\d{1,3}(?:[.,]\d{2,3})*[.,]\d{3}(?:[.,]\d\d?)?")
_SPACED = re.compile(r"(?<!\d)\d++(?:[ '’()-]{1,2}\d+)+")
_IN_A_FACT = re.compile(
    rf"(?P<date>\d{{4}}-\d\d(?:-\d\d)?)(?![\d-])|(?P<time>\d\d?(?:[:h]\d\d|\.00(?!\d)))(?::00)?"
    rf"|(?P<spaced>{_SPACED.pattern})(?![:.,h]?\d)|{_NUMBER}"
)
_SCALES = {
    10**2: "hundred",
    10**3: "k g kg km l grand thousand mil mille mila tausend bin tys тыс тысяч тысячи тыщ к 千 천 हज़ार हजार ألف",
    10**4: "万 만",
    10**5: "lakh lakhs lpa लाख",
    10**6: "m mil mn million millions mio millones milhões млн",
}
_IMPLIED = {
    "0": "midnight",
    "1": "a an once single",
    "1.5": "anderthalb eineinhalb anderhalf półtora полтора",
    "2": "both couple pair twice twin twins fortnight fortnightly double other",
    "3": "triplets thrice",
    "10": "decade",
    "12": "dozen noon midday midnight midi mediodia",
}
_HALF = "half halb halbe demi demie medio media meio meia mezzo mezza pół половиной buçuk 半"
_LARGEST_SPELLED = 10**9
_MOST_DIGITS = 25
_MOST_ADDED_UP = 12


def unsaid_number(fact: str, source: str, today: date) -> str | None:
    """The first one that is not there, in digits or in words, and that code cannot work out from it."""
    said, text = _source(source, today), with_digits(unicodedata.normalize("NFKC", fact))
    names_a_month = any(map(meaning_of, re.findall(r"[^\W\d_]{3,}", text))) if re.search(r"\d", text) else False
    for match in _IN_A_FACT.finditer(text):
        if said.has_as_written(match[0]):
            continue
        if match["date"]:
            is_there = said.has_date(match[0])
        elif match["time"]:
            is_there = said.has_time(*map(int, re.split("[:h.]", match["time"])))
        else:
            parts = re.findall(_NUMBER, match[0])
            is_there = said.has("".join(parts)) or all(said.has(part, in_a_date=names_a_month) for part in parts)
            # As in 12.03.2026, or version 3.11.7.
            is_there = is_there or (match[0].count(".") > 1 and said.has_each(match[0].split(".")))
        if not is_there:
            return match[0]
    return None


@lru_cache(maxsize=4)
def _source(text: str, today: date) -> "_Source":
    return _Source(text, today)


class _Source:
    def __init__(self, text: str, today: date) -> None:
        self._text, self._today = with_digits(unicodedata.normalize("NFKC", text)), today
        self._words = folded(re.sub(r"\d+", " ", text))
        self._written = {match[0] for match in _IN_A_FACT.finditer(self._text)}
        written = re.findall(_NUMBER, self._text)
        parts = [part for each in written if not _GROUPED.fullmatch(each) for part in re.split("[.,]", each)]
        joined = [re.sub(r"\D", "", run) for run in _SPACED.findall(self._text)]
        self._values = {value for each in (*written, *parts, *joined) for value in _readings(each)}
        self._scales = [scale for scale, words in _SCALES.items() if self._mentions(words)]

    def has_as_written(self, written: str) -> bool:
        return written in self._written

    def has(self, written: str, *, in_a_date: bool = False) -> bool:
        return any(self._has_amount(value, in_a_date=in_a_date) for value in _readings(written))

    def has_each(self, parts: list[str]) -> bool:
        return all(self.has(part, in_a_date=True) for part in parts)

    def has_time(self, hour: int, minute: int) -> bool:
        hours = {hour, hour % 12 or 12, (hour + 12) % 24}
        stated = re.findall(r"(?<!\d)(\d\d?)[:.h](\d\d)(?!\d)", self._text)
        minutes = {int(minutes) for its_hour, minutes in stated if int(its_hour) in hours}
        if minute in minutes or any(each * 100 + minute in self._values for each in hours):
            return True
        # "Quarter to eight", and the German "halb acht", name the hour that follows.
        hours |= {each + 1 for each in hours if minute >= 30}
        has_minute = minute % 15 == 0 or self._says(Decimal(minute)) or self._says(Decimal(60 - minute))
        return not minutes and has_minute and any(self._says(Decimal(each)) for each in hours)

    def has_date(self, written: str) -> bool:
        calendar = calendar_of(self._text, self._today)
        try:
            day = date.fromisoformat(f"{written}-01"[:10])
        except ValueError:
            return self.has_each(written.split("-"))  # a season, such as 2025-26
        has_month = day.month in calendar.months or self._says(Decimal(day.month))
        if len(written) == len("2026-03"):
            return has_month or any(str(each).startswith(written) for each in calendar.days()) or calendar.is_vague
        # "The 14th" is one of the next few, and "14 May" is in no other month.
        is_near = not calendar.months and abs((day - self._today).days) <= 62
        is_named = self._says(Decimal(day.day)) and (has_month or is_near) and self._has_year(day.year)
        return is_named or calendar.may_mean(day)

    def _has_amount(self, value: Decimal, *, in_a_date: bool) -> bool:
        amounts = [value / scale for scale in (1, *self._scales)]
        if self._mentions(_HALF):  # "half a dozen", "two and a half"
            amounts += [other for each in amounts for other in (each * 2, each - Decimal("0.5"))]
        if any(map(self._says, amounts)):
            return True
        # "Up by 150", or "a second one".
        few = self._values if len(self._values) <= _MOST_ADDED_UP else ()
        if any(value in (first + second, first - second) for first, second in permutations(few, 2)):
            return True
        if 1900 <= value <= 2100 and value % 1 == 0:
            calendar = calendar_of(self._text, self._today)
            speaks_of_time = calendar.is_vague or calendar.spans or calendar.months or value == self._today.year
            return self._says(value % 100) or (bool(speaks_of_time) and self._has_year(int(value)))
        return in_a_date and any(value in (d.day, d.month) for d in calendar_of(self._text, self._today).days())

    def _has_year(self, year: int) -> bool:
        away = abs(year - self._today.year)
        return away <= 1 or any(self._says(Decimal(each)) for each in (year, year % 100, away))

    def _says(self, value: Decimal) -> bool:
        if value in self._values or self._mentions(_IMPLIED.get(f"{value.normalize():f}", "")):
            return True
        is_whole = value == value.to_integral() and 0 <= value < _LARGEST_SPELLED
        return is_whole and any(occurs(spelling, self._words) for spelling in _spellings(int(value)))

    def _mentions(self, words: str) -> bool:
        return any(occurs(folded(word), self._words) for word in words.split())


def _readings(written: str) -> set[Decimal]:
    """1.200 is twelve hundred in some countries, and 1,2 a little over one."""
    readings = [written.replace(",", ".")]
    if _GROUPED.fullmatch(written):
        readings.append(re.sub(r"[.,](?=\d{3}|\d\d[.,])", "", written).replace(",", "."))
    return {Decimal(each) for each in readings if each.count(".") <= 1 and len(each) <= _MOST_DIGITS}


@lru_cache(maxsize=512)
def _spellings(number: int) -> frozenset[str]:
    """As a count and as an ordinal, in each language."""
    found: set[str] = set()
    for engine in _engines():
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
            with suppress(ValueError, RbnfError):  # not every language has every form
                found.update(map(folded, engine.format_number(number, purpose).text_by_ruleset.values()))
    found |= {each[:-1] for each in found if len(each) > 3 and each.endswith(("千", "百", "十"))}  # 一万八
    return frozenset(filter(None, found - (FUNCTION_WORDS - {"one"})))


@cache
def _engines() -> list[RbnfEngine]:
    return [RbnfEngine.for_language(language) for language in LANGUAGES]

"""The stretch of time that a question asks about ("last May"), or that a message speaks of ("yesterday")."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from ltm.memory_store.language.dates import MONTHS, WEEKDAYS, relative_spans

_CASELESS = re.IGNORECASE | re.ASCII  # or a Turkish dotless i would match, and then name no weekday
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|Sept"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_YEAR = r"(?:19|20)\d\d"
_LEAD = r"(?:(?P<lead>last|next|this|in|during|since|from|of|early|late|mid|before|after|until|around|by|on)[ -])?"
_SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMERIC = re.compile(
    rf"(?<![\w-])(?P<year>{_YEAR})[-/.年](?P<month>1[0-2]|0?[1-9])(?:[-/.月](?P<day>{_DAY}))?(?![\d-])", re.ASCII
)
_BY_MONTH = re.compile(
    rf"\b{_LEAD}(?:(?:the )?(?P<before>{_DAY})(?:st|nd|rd|th)?(?: of)? )?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?:the )?(?P<after>{_DAY})(?:st|nd|rd|th)?\b(?!:))?"
    rf"(?:,? ?(?:of )?(?:(?P<year>{_YEAR})|(?P<which>last|this|next) year)\b)?",
    _CASELESS,
)
_BY_SEASON = re.compile(
    rf"\b{_LEAD}(?:the )?(?P<season>{'|'.join(_SEASON_STARTS)})\b(?:,? (?:of )?(?P<year>{_YEAR})\b)?", _CASELESS
)
_BY_YEAR = re.compile(rf"\b(?:in|during|of|from|since|around) (?P<year>{_YEAR})\b(?![-/]\d)", _CASELESS)
_BY_WEEKDAY = re.compile(rf"\bon (?P<weekday>{'|'.join(WEEKDAYS)})\b", _CASELESS)
# The patterns are slow, so each is tried only on a text that has one of its words.
_WORD = re.compile(r"[a-z]+|[0-9]{4}")
_MONTH_WORDS = {"sept", *_MONTH_NUMBERS, *map(str.lower, MONTHS)}
_RELATIVE_WORDS = {
    *WEEKDAYS,
    *"yesterday today tonight tomorrow night morning afternoon evening weekend".split(),
    *(unit + plural for unit in ("day", "week", "fortnight", "month", "year") for plural in ("", "s")),
}


class Period(NamedTuple):
    first: date
    last: date
    words: str = ""


def periods(text: str, today: date) -> list[Period]:
    """Each period that `text` names. One that lacks a year is the latest that has begun."""
    found: list[Period] = []
    present = set(_WORD.findall(text.lower()))
    years = set(filter(str.isdigit, present))
    for finder, signs in (
        (_numeric, years),
        (_by_month, _MONTH_WORDS),
        (_by_season, _SEASON_STARTS),
        (_relative, _RELATIVE_WORDS),
        (_by_year, years),
        (_by_weekday, WEEKDAYS),
    ):
        if present.isdisjoint(signs):
            continue
        for period in list(finder(text, today)):
            found.append(period)
            text = text.replace(period.words, " ", 1)
    return found


def _calendar(year: int, month: int, day: str | None, words: str) -> Period:
    first = date(year, month, 1)
    if day:
        exact = first + relativedelta(day=int(day))
        return Period(exact, exact, words)
    return Period(first, first + relativedelta(day=31), words)


def _numeric(text: str, today: date) -> Iterator[Period]:
    return (_calendar(int(m["year"]), int(m["month"]), m["day"], m[0]) for m in _NUMERIC.finditer(text))


def _by_month(text: str, today: date) -> Iterator[Period]:
    stated_years = re.findall(rf"\b{_YEAR}\b", text)
    for match in _BY_MONTH.finditer(text):
        month, day = _MONTH_NUMBERS[match["month"].casefold()[:3]], match["before"] or match["after"]
        lead, which = (match["lead"] or "").lower(), (match["which"] or "").lower()
        # Alone, "May" and "April" are as likely a verb or a name.
        if not (day or match["year"] or which or lead not in ("", "by", "on", "of", "from")):
            continue
        if match["year"] or which:
            year = int(match["year"] or today.year + {"last": -1, "next": 1}.get(which, 0))
        elif stated_years:  # "between 11 May and 15 May 2023"
            year = int(stated_years[-1])
        else:
            year = _implied_year(lead, month, 1, today)
        yield _calendar(year, month, day, match[0])


def _by_season(text: str, today: date) -> Iterator[Period]:
    """The seasons of the northern hemisphere."""
    for match in _BY_SEASON.finditer(text):
        month, lead = _SEASON_STARTS[match["season"].casefold()], (match["lead"] or "").lower()
        if match["year"] or lead in ("last", "this", "next"):
            first = date(int(match["year"] or _implied_year(lead, month, 3, today)), month, 1)
            yield Period(first, first + relativedelta(months=3, days=-1), match[0])


def _implied_year(lead: str, month: int, months_long: int, today: date) -> int:
    latest = today.year - (month > today.month)
    is_running = date(latest, month, 1) + relativedelta(months=months_long) > today
    if lead == "this":
        return latest if is_running else today.year
    return latest + 1 if lead == "next" else latest - (lead == "last" and is_running)


def _relative(text: str, today: date) -> Iterator[Period]:
    return (Period(*span) for span in relative_spans(text, today))


def _by_year(text: str, today: date) -> Iterator[Period]:
    return (Period(date(int(m["year"]), 1, 1), date(int(m["year"]), 12, 31), m[0]) for m in _BY_YEAR.finditer(text))


def _by_weekday(text: str, today: date) -> Iterator[Period]:
    for match in _BY_WEEKDAY.finditer(text):
        day = today - timedelta((today.weekday() - WEEKDAYS.index(match["weekday"].casefold())) % 7)
        yield Period(day, day, match[0])

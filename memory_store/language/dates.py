"""Turns words such as "yesterday" into dates, so that a fact does not go stale."""

import re
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import pairwise

from dateutil.relativedelta import relativedelta

from ltm.memory_store.language.voice import clauses, is_past
from ltm.memory_store.language.words import is_english, words

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
MONTHS = "January February March April May June July August September October November December".split()
_COUNTS = {
    **dict(zip("one two three four five six seven eight nine ten eleven twelve".split(), range(1, 13), strict=True)),
    "a": 1,
    "an": 1,
    "a couple of": 2,
    "a couple": 2,
}
_DAYS_AWAY = {
    "the day before yesterday": -2,
    "day before yesterday": -2,
    "yesterday": -1,
    "yday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "tonite": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    **dict.fromkeys(("tomorrow", "tommorow", "tomorow", "tommorrow", "tmrw", "tmr", "tomoz"), 1),
    "the day after tomorrow": 2,
    "day after tomorrow": 2,
}
_COUNT = "|".join(sorted(_COUNTS, key=len, reverse=True))
_SPAN = rf"(?P<count>\d{{1,3}}|{_COUNT}) (?P<unit>day|week|fortnight|month|year)s?"
_LEADS = "since|until|till|from|by|as of|starting|before|after|for"
_RELATIVE = re.compile(
    rf"(?P<lead>\b(?:{_LEADS}) )?\b(?:"
    rf"(?P<day>{'|'.join(_DAYS_AWAY)})"
    rf"|(?P<within>in )?{_SPAN}(?P<way> ago| from (?:now|today)|(?(within)(?:['’]? time)?|(?!)))"
    rf"|(?<!the )(?<!my )(?<!'s )(?<!their )(?P<which>last|next|this|this coming|this past) "
    rf"(?P<period>weekend|week|month|year|{'|'.join(WEEKDAYS)})"
    r")\b(?!['’]s| of\b)",
    re.IGNORECASE | re.ASCII,
)
_COUNTED_FROM_A_DAY = re.compile(
    rf"\b(?:in )?{_SPAN}(?P<ago> ago)? (?P<day>today|tomorrow|yesterday)\b(?!['’]s)", re.IGNORECASE | re.ASCII
)
_ANCHORED = re.compile(
    rf" (?:on|in|since|from|as of) (?:(?:the week(?:end)? of )?\d{{4}}-\d\d-\d\d|(?:{'|'.join(MONTHS)}) \d{{4}})"
)
_IN_BRACES = re.compile(rf"(?P<lead>\b(?:on|in|to|of|{_LEADS}) )?\{{(?P<when>[\w ]+)\}}")
_SPANS = {
    "year": (relativedelta(month=1, day=1), relativedelta(month=12, day=31)),
    "month": (relativedelta(day=1), relativedelta(day=31)),
    "week": (relativedelta(), relativedelta(days=6)),
    "weekend": (relativedelta(), relativedelta(days=1)),
    "day": (relativedelta(), relativedelta()),
}
_APPOINTMENT = re.compile(
    r"\b(will|going to|due|starts?|leaves?|flies) (?!.*\b(been|for|since)\b)[^,.;]*$"
    r"|\b(test|exam|interview|wedding|appointment|flight|deadline|party|surgery|operation|trip|holiday|meeting)"
    r"(\b[^.;]* (is|its|it['’]s)|['’]s) (now )?$",
    re.IGNORECASE,
)
_GOES_ON_AS_A_TITLE = re.compile(r" (?:(?!I\b|User\b)[A-Z]|is\b|by\b)")
_MAKES_IT_A_NOUN = re.compile(r"\b(?:of|the|called|named|titled) $")
_LOOK_BACK_CHARS = 100
_TIME_TAKEN = re.compile(r"\b(can|could|usually|always)\b", re.IGNORECASE)


def without_dates(text: str) -> str:
    """`text` without the calendar dates that `anchor_dates` writes."""
    return _ANCHORED.sub("", text)


def relative_spans(text: str, today: date) -> Iterator[tuple[date, date, str]]:
    """The first and last day that each relative date may mean, and its words."""
    for match in _RELATIVE.finditer(text):
        day, unit = _resolve(match, today)
        before, after = _SPANS[unit]
        leeway = relativedelta(days=3 if match["unit"] and match["unit"].lower() in ("week", "fortnight") else 0)
        yield day + before - leeway, day + after + leeway, match[0]


def anchor_dates(text: str, today: date) -> str:
    """Replace each relative date in `text` with a calendar date, no more exact than the words were."""

    def anchored(match: re.Match[str]) -> str:
        # "ran it in three days" is a duration, and "in three days" is a date only when the sentence looks ahead.
        if match["within"] and "from" not in match["way"] and _is_duration(clauses(text[: match.start()] + "x")[-1]):
            return match[0]
        if _is_a_title(match):
            return match[0]
        preposition, when = _written(*_resolve(match, today))
        return f"{match['lead'] or preposition + ' '}{when}"

    return _RELATIVE.sub(anchored, _COUNTED_FROM_A_DAY.sub(partial(_counted_from_a_day, today), text))


def anchor_braces(fact: str, said: str, today: date) -> str:
    """Work out the dates that the model put in braces. Braces that the user typed stay."""

    def anchored(match: re.Match[str]) -> str:
        lead, when = match["lead"] or "", _RELATIVE.fullmatch(match["when"])
        if f"{{{match['when']}}}" in said:
            return match[0]
        if when is None:
            return lead + match["when"]
        preposition, day = _written(*_resolve(when, today))
        lead = when["lead"] or lead
        return f"{preposition} {day}" if lead in ("", "on ", "in ") and is_english(fact) else lead + day

    return _IN_BRACES.sub(anchored, fact)


def _is_a_title(match: re.Match[str]) -> bool:
    """By how it is written. Words that stay may go stale, but a date in place of a name loses the name."""
    start = match.end("lead") if match["lead"] else match.start()
    before, after = match.string[max(start - _LOOK_BACK_CHARS, 0) : start], match.string[match.end() :][:20]
    opens = not before.strip() or bool(re.search(r"[.!?\n]\s*$", before))
    if match.string[start : match.end()].split()[0].istitle():
        return not opens or bool(_GOES_ON_AS_A_TITLE.match(after))
    return (
        bool(match["day"] and not match["lead"] and _MAKES_IT_A_NOUN.search(before))
        or (before.endswith(tuple('"“‘«')) and after.startswith(tuple('"”’»')))
        or (match[0] == "yesterday" and before.endswith(" is "))
    )


def _names_a_day(counted: re.Match[str]) -> bool:
    """E.g. "The exam is two weeks today" names a day, where "sober two weeks today" counts up to one."""
    return bool(counted["ago"] or _APPOINTMENT.search(counted.string[: counted.start()][-_LOOK_BACK_CHARS:]))


def _counted_from_a_day(today: date, match: re.Match[str]) -> str:
    if not _names_a_day(match):
        return match[0]
    start = _shifted(today, "day", _DAYS_AWAY[match["day"].lower()])[0]
    return f"on {_shifted(start, match['unit'].lower(), -_count(match) if match['ago'] else _count(match))[0]}"


def _count(match: re.Match[str]) -> int:
    return _COUNTS.get(match["count"].lower()) or int(match["count"])


def _is_duration(clause: str) -> bool:
    tokens = words(clause)
    is_over = any(
        is_past(word) and before not in ("get", "gets", "getting", "be", "being")
        for before, word in pairwise(("", *tokens))
    )
    return bool(_TIME_TAKEN.search(clause)) or (is_over and {"is", "am", "are", "will"}.isdisjoint(tokens))


def _resolve(match: re.Match[str], today: date) -> tuple[date, str]:
    """A day, and the unit of time around it that is meant."""
    if match["day"]:
        return _shifted(today, "day", _DAYS_AWAY[match["day"].lower()])
    if match["unit"]:
        count = _count(match)
        return _shifted(today, match["unit"].lower(), -count if match["way"].lower() == " ago" else count)
    which, period = match["which"].lower(), match["period"].lower()
    step = {"last": -1, "this past": -1, "this": 0}.get(which, 1)
    monday = today - relativedelta(days=today.weekday())
    if period == "week":
        return monday + relativedelta(weeks=step), "week"
    if period == "weekend":
        return monday + relativedelta(weeks=0 if "coming" in which else step, days=5), "weekend"
    if period in WEEKDAYS:
        ahead = (WEEKDAYS.index(period) - today.weekday()) % 7
        return _shifted(today, "day", ahead - 7 if step < 0 else ahead or 7 * step)
    return _shifted(today, period, step)


def _shifted(today: date, unit: str, count: int) -> tuple[date, str]:
    if unit in ("year", "month"):
        return today + relativedelta(months=count * (12 if unit == "year" else 1)), unit
    return today + relativedelta(days=count * {"day": 1, "week": 7, "fortnight": 14}[unit]), "day"


def _written(day: date, unit: str) -> tuple[str, str]:
    return {
        "year": ("in", str(day.year)),
        "month": ("in", f"{MONTHS[day.month - 1]} {day.year}"),
        "week": ("in", f"the week of {day}"),
        "weekend": ("on", f"the weekend of {day}"),
        "day": ("on", str(day)),
    }[unit]

"""Dates as other programs and spreadsheets write them. One that can be read in two ways is not guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from ltm.memory_store.records import with_offset

_DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_UNIX_TIME = re.compile(r"\d{9,19}(\.\d*)?")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # a date whose cell has lost its format
_LAST_UNIX_SECOND, _LONGEST = 10**11, 60


class UnclearDateError(ValueError):
    """Its text completes "the date ..."."""


def read_time(given: object, order: str | None = None) -> datetime:
    """`order` is DMY or MDY, if the file's other dates tell."""
    text = str(given).strip()
    with suppress(OSError, OverflowError, ValueError):
        if _UNIX_TIME.fullmatch(text):
            seconds = float(text)
            while seconds > _LAST_UNIX_SECOND:  # also counted in milliseconds, and finer
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC).astimezone()
        if _SPREADSHEET_DAY.fullmatch(text):
            return with_offset(datetime(1899, 12, 30) + timedelta(float(text.replace(",", "."))))
        return with_offset(datetime.fromisoformat(text))
    orders = _orders(text)
    if len(orders) > 1 and order not in orders:
        raise UnclearDateError("does not tell the day from the month")
    may_be_one = len(text) <= _LONGEST and len(re.findall(r"\d+", text)) + bool(re.search(r"\b\d{4} ?$", text)) > 1
    if not (found := may_be_one and _parsed(text, order if order in orders else orders[0])):
        raise UnclearDateError("cannot be read")
    return found


def past_time(given: object, order: str | None = None) -> datetime | None:
    """For a date that may instead be part of what is said, as that of a plan is."""
    with suppress(UnclearDateError):
        return when if (when := read_time(given, order)) <= with_offset() else None
    return None


def earliest_past_time(given: object) -> datetime | None:
    """For when a fact was learned. Of several readings, the earliest cannot make it outrank a newer fact."""
    return min(filter(None, (past_time(given, order) for order in _orders(str(given).strip()))), default=None)


def order_of(dates: Iterable[str]) -> str | None:
    """A spreadsheet writes all its dates in one order, so a 25/03 settles a 09/03."""
    days = (match for each in dates if (match := _DAY_AND_MONTH.search(each)) and len(_orders(each)) == 1)
    told = {"DMY" if int(day[1]) > 12 else "MDY" for day in days if max(int(day[1]), int(day[3])) > 12}
    return told.pop() if len(told) == 1 else None


def _orders(text: str) -> list[str]:
    if not (match := _DAY_AND_MONTH.search(text)):
        return ["YMD" if re.match(r"\d{4}", text) else "DMY"]
    first, mark, second, year = int(match[1]), match[2], int(match[3]), match[4]
    if mark == "-" and len(year) == 2 and second <= 12:
        return ["DMY", "MDY", "YMD"]
    if first == second:
        return ["DMY"]
    if second > 12:
        return ["MDY"]
    return ["DMY"] if first > 12 or mark == "." else ["DMY", "MDY"]


@lru_cache(maxsize=1_000)
def _parsed(text: str, order: str) -> datetime | None:
    import dateparser  # slow to import, and most files have ISO dates

    settings = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": ["year", "month"], "PREFER_DAY_OF_MONTH": "first"}
    with suppress(OverflowError, ValueError):
        return (found := dateparser.parse(text, settings=settings | {"DATE_ORDER": order})) and with_offset(found)
    return None

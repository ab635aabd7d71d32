"""Tells a plan whose date has passed from what has happened, or happens every year."""

import re
from datetime import date

from dateutil.relativedelta import relativedelta

from ltm.memory_store.language.claims import Claim
from ltm.memory_store.language.periods import periods
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import words

_SAYS_SO = re.compile(
    r"(will|plans|intends|is (due|scheduled|booked|planning|going|flying|travell?ing|visiting|attending"
    r"|leaving|meeting)|flies|leaves|returns|departs|arrives)\b"
)
_MAY_LOOK_AHEAD = re.compile(r"(needs to|has to|must|wants to|hopes to|expects|(is|are) (?!living|working)\w+ing)\b")
_EVENT = re.compile(
    r"\b(appointment|exam|test|interview|meeting|flight|train|ferry|deadline|reservation|booking|ticket|trip|party"
    r"|concert|presentation|check-?up|visit|holiday|vacation|conference|race|marathon|lesson|viewing|delivery)s?"
    r" (on|in|at|to|with|for|is|takes|starts|begins|booked|scheduled|planned)\b"
)
_ARRANGED = frozenset("booked scheduled planned supposed expected".split())
_LASTS = re.compile(
    r"\b(since|as of|starting|every|each|annual\w*|birthday|anniversary|born"
    r"|from(?!.* (to|until) )|after|never|always)\b",
    re.IGNORECASE,
)


def has_passed(claim: Claim, learned: date, today: date) -> bool:
    """A date that follows a past tense, as in "is paying off a loan taken in 2021", is not the plan's."""
    looks_back = any(
        (is_past(word) or word.endswith(("aken", "iven")) or word == "set") and word not in _ARRANGED
        for word in words(claim.predicate)
    )
    ends = []
    for period in periods(claim.text, learned):
        # A plan for "3 May" means the next one.
        is_next_year = period.last < learned and not re.search(r"\d{4}", period.words)
        ends.append(period.last + relativedelta(years=is_next_year))
    if looks_back or _LASTS.search(claim.text) or not ends or max(ends) >= today:
        return False
    is_an_event = _EVENT.search(claim.text) and re.match(r"(has|is|are|takes|starts|begins)\b", claim.predicate)
    was_ahead = max(ends) >= learned and _MAY_LOOK_AHEAD.match(claim.predicate)
    return bool(_SAYS_SO.match(claim.predicate) or is_an_event or was_ahead)

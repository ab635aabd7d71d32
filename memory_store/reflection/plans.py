"""Tells a plan whose date has passed from what has happened, or happens every year."""

import re
from datetime import date

from dateutil.relativedelta import relativedelta

from ltm.memory_store.language.claims import Claim
from ltm.memory_store.language.periods import periods

_LOOKS_AHEAD = re.compile(
    r"^(will|plans|intends|needs to|has to|must|wants to|hopes to|expects|is (due|scheduled|booked|supposed|to)"
    r"|(is|are) (?!living|working|studying|learning)\w+ing|flies|leaves|returns|departs|arrives)\b"
)
_EVENT = re.compile(
    r"\b(appointment|exam|test|interview|meeting|flight|train|ferry|deadline|reservation|booking|tickets?|trip|party"
    r"|concert|presentation|check-?up|visit|holiday|vacation|conference|race|marathon|lesson|viewing|delivery)s?\b"
)
_IS_SET_FOR = re.compile(r"^(has|is|are|takes place|starts|begins)\b(?! (been|had|\w+ed)\b)")
_LASTS = re.compile(
    r"\b(since|as of|starting|every|each|annual\w*|birthday|anniversary|born"
    r"|from(?!.* (to|until) )|after|never|always)\b",
    re.IGNORECASE,
)


def has_passed(claim: Claim, learned: date, today: date) -> bool:
    is_a_plan = _LOOKS_AHEAD.match(claim.predicate) or (
        _EVENT.search(claim.text) and _IS_SET_FOR.match(claim.predicate)
    )
    if not is_a_plan or _LASTS.search(claim.text):
        return False
    ends = []
    for period in periods(claim.text, learned):
        # A plan for "3 May" means the next one.
        is_next_year = period.last < learned and not re.search(r"\d{4}", period.words)
        ends.append(period.last + relativedelta(years=is_next_year))
    return bool(ends) and max(ends) < today

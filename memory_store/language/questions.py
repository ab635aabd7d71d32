"""Whether a question asks for something that only memory can know, where a small model would make an answer up.

"What do I drink in the morning?" and "What do I wear to a funeral?" have the same form, so the verb and what follows
it decide.
"""

import re

from ltm.memory_store.language.voice import clauses, is_question, own_sentences
from ltm.memory_store.language.words import expand_contractions, is_english

_WHAT = r"\b(?:what|who|where|when|which|how \w+)(?: \w+){0,4}"
_SOMEONE = (
    r"(?:my|our) (?:\w+ )?(?:wife|husband|partner|(?:boy|girl)?friend|(?:grand)?(?:son|daughter|mother|father|child"
    r"|children|parent)|kid|m[ou]m|dad|sister|brother|aunt|uncle|cousin|niece|nephew|boss|colleague|neighbou?r"
    r"|(?:room|flat)mate|dog|cat)s?\b"
)
_DO_THEY = rf"\bdo(?: i| we|(?:es)? {_SOMEONE})(?: not)?"
_HABIT = r"(?:usually|normally|always|often|typically|mostly|currently|still)"
_ROUTINE = r"(?:(?:in the|every|each) (?:morning|evening|day|week|night)|(?:on|at) (?:\w+days|weekends)|these days)"
_STATE = (
    r"(?:live|work|study|teach|own|have|like|love|hate|dislike|enjoy|prefer|speak|drive|support|collect|weigh|earn"
    r"|smoke|come from|suffer from|do for (?:a living|work|fun|a job))"
)
_INSTRUCTION = r"(?:do|start|begin|say|choose|pick|press|click|add|put|try|call|ask|buy|pay|go|get|bring|cook|sign)"
_LAST_WORD = r"(?: (?:with|for|at|in|on|to|up))?$"
_SHAPES = (
    rf"{_WHAT} (?:am i|was i|have i|(?:is|are|was|were) (?:my|our))\b",  # where was I born
    rf"{_WHAT} (?:of {_SOMEONE}|name of (?:my|our)\b)",  # which of my kids
    rf"{_DO_THEY} (?:{_HABIT}|\w+ .*{_ROUTINE})\b",  # how do I usually get there
    rf"(?:^|{_WHAT} ){_DO_THEY} {_STATE}\b",  # do I like olives
    rf"^{_DO_THEY} (?:eat|drink|play|wear) \w+$|\bhow do i (?:like|take) my\b",
    rf"{_WHAT} do (?:i|we) (?:(?!{_INSTRUCTION}\b)\w+|go to){_LAST_WORD}",  # which club do I follow
    rf"{_WHAT} do(?:es)? {_SOMEONE} \w+{_LAST_WORD}",  # what does my wife do
    rf"^(?:(?:am|was|have|did) i|(?:is|are) {_SOMEONE}) (?!\w+ing\b|too\b|.*\b(?:this|that|it)\b)",  # am I married
    r"\b(?:you know|tell me) (?:about myself|about me|my)\b",
    r"\b(?:you know|tell me) (?:what|who|where|when|which|how (?!(?:i|to|do)\b)\w+)(?: (?!you)\w+){0,2} (?:i|my)\b",
)
_OF_THE_USER = re.compile("|".join(_SHAPES))
_OF_THE_PAST = re.compile(
    rf"{_WHAT} did (?:i|we|you)\b|\byou (?:remember|know about|recall|suggested|recommended|mentioned|said|told)"
    r"|\b(?:remind me|(?:have|did) i (?:tell|told|say|said|mention)|i (?:mentioned|told you))"
)
_OF_ADVICE = re.compile(
    r"\b(?:should|(?:can|could|must|may) (?:i|we)|(?:i|we) (?:can|could|must)|need|have to|supposed|allowed|meant to"
    r"|if|why|wrong|right(?!-| now| handed)s?|correct\w*|properly|mistakes?|missed|mean|options|chances|odds"
    r"|best(?! friend| man))\b"
)


def asks_of_memory(message: str) -> bool:
    if not is_english(message):
        return False
    if _OF_THE_PAST.search(_plain(message)):
        return True
    return any(
        _OF_THE_USER.search(_plain(part)) and not _OF_ADVICE.search(_plain(sentence))
        for sentence in own_sentences(message)
        for part in (sentence, *clauses(sentence))
        if is_question(part) or "tell me" in part.lower()
    )


def _plain(text: str) -> str:
    return re.sub(r"\b(what|where|who|when)['’]?s\b", r"\1 is", expand_contractions(text).lower()).strip(" ?!.")

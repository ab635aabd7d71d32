"""Splits a fact into its claims, so that each can fill a field of its own."""

import re
from dataclasses import dataclass

from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import (
    AUXILIARIES,
    FUNCTION_WORDS,
    NEGATIONS,
    PREPOSITIONS,
    expand_contractions,
    is_english,
    names,
    topics,
)

USER = "User"
_JOINER = re.compile(r"((?:[,;]? (?:and|but|who)|[,;]) )")
_ASIDE = re.compile(r"^(User's(?: [\w-]+){1,3}), who ([^,]+), ")
_COUPLE = re.compile(r"^(?:User and ((?:\S+ ){0,2}?[A-Z]\w+|\w+ \w+)|([A-Z]\w+) and (?:the )?[Uu]ser) ")
_ADVERBS = NEGATIONS | {"now", "also", "just", "still", "recently", "currently", "always", "often", "usually"}
_ARTICLES = frozenset(("a", "an", "the"))
_ADJUNCTS = (
    (
        re.compile(r"((?:is|works as) an? (?!student|regular|customer|patient|member)[a-z -]+?) ((?:at|for) [A-Z].*)"),
        "works",
    ),
    (re.compile(r"((?:is|works as) an? [a-z -]+?) (in [A-Z].*)"), "is based"),
    (re.compile(r"(lives in [A-Z][\w ]+?) ((?:with|near) .+)"), "lives"),
    (re.compile(r"(works (?:at|for) [A-Z][\w &]+?) (as an? .+)"), "works"),
)
_SUBJECT_WORDS = 7


@dataclass(frozen=True)
class Statement:
    subject: str
    predicate: str
    joiner: str = ""
    """What links it to the claim before, as written."""
    written: str = ""
    """Its own words in the fact, without those that it shares with the claim before."""

    @property
    def text(self) -> str:
        return f"{self.subject} {self.predicate}"


def statements(fact: str) -> list[Statement]:
    if not is_english(fact):
        return [Statement(USER, fact, written=fact)]
    if couple := _COUPLE.match(fact):
        predicate = re.sub(r"^are\b", "is", fact[couple.end() :].rstrip("."))
        return [Statement(USER, f"{predicate} with {couple[1] or couple[2]}", written=fact)]
    first, *rest = _JOINER.split(_ASIDE.sub(r"\1 \2 and ", fact.rstrip(".")))
    found = [Statement(*(subject_and_predicate(first) or (USER, first[:1].lower() + first[1:])), written=first)]
    for index in range(0, len(rest), 2):
        joiner, part = rest[index : index + 2]
        in_a_list = "and" in "".join(rest[index::2]) and "who" not in joiner
        last = found[-1]
        if statement := _continuation(last, joiner, part, in_a_list):
            found.append(statement)
        else:
            found[-1] = Statement(
                last.subject, last.predicate + joiner + part, last.joiner, last.written + joiner + part
            )
    return [part for statement in found for part in _with_adjunct_apart(statement)]


def _with_adjunct_apart(statement: Statement) -> list[Statement]:
    """A job and an employer change separately, and so do a home and who shares it."""
    for pattern, verb in _ADJUNCTS:
        if (match := pattern.fullmatch(statement.predicate)) and statement.written.endswith(match[2]):
            main = Statement(
                statement.subject, match[1], statement.joiner, statement.written.removesuffix(f" {match[2]}")
            )
            return [main, Statement(statement.subject, f"{verb} {match[2]}", " ", match[2])]
    return [statement]


def _continuation(last: Statement, joiner: str, part: str, in_a_list: bool) -> Statement | None:
    tokens = expand_contractions(part).split()
    if not tokens:
        return None
    head = next((token for token in tokens if token not in _ADVERBS and token != "longer"), tokens[0])
    if "who" in joiner:
        describes_subject = re.match(r"(is|was|works as) an? ", last.predicate)
        other = re.sub(r"^\w+ (an? |the )?", "", last.predicate)
        return Statement(last.subject if describes_subject else f"{USER}'s {other}", part, joiner, part)
    if re.match(r"(the )?user\b|his |her |their ", part, re.IGNORECASE) and (own := subject_and_predicate(part)):
        return Statement(*own, joiner, part)
    if tokens[0] in ("he", "she", "they", "it"):
        return Statement(last.subject, part.partition(" ")[2], joiner, part)
    is_verb = head in AUXILIARIES or is_past(head) or (_is_present_verb(head) and (len(tokens) > 1 or not topics(head)))
    if joiner == ", " and head.endswith("ed") and len(last.predicate.split()) == 2 and not in_a_list:
        return None  # "prefers long, detailed answers"
    is_served_with = re.match(r"(has|eats|drinks|likes|takes) .+ with(?: [a-z]+){1,2}$", last.predicate)
    if is_served_with and _is_present_verb(head) and tokens[1:2] and tokens[1] in PREPOSITIONS | {"every", "each"}:
        return None  # "has tea with milk and biscuits at four" may well have no second verb
    if is_verb or tokens[0] in NEGATIONS:
        about_another = not set(names(" " + last.subject)).isdisjoint(tokens)
        return Statement(USER if about_another else last.subject, part if is_verb else f"is {part}", joiner, part)
    if not in_a_list:
        return None
    if head[0].isupper() and (own := subject_and_predicate(part)):
        return Statement(*own, joiner, part)
    return Statement(last.subject, f"{_shared_opening(last.predicate, tokens[0])} {part}", joiner, part)


def _shared_opening(predicate: str, next_word: str) -> str:
    """The words that a list's next item leaves out: "is allergic to" in "is allergic to nuts and shellfish"."""
    tokens = predicate.split()
    verb_end = 1
    while verb_end < len(tokens) - 1 and (
        tokens[verb_end - 1] in _ADVERBS | {"longer"} or tokens[verb_end] in NEGATIONS
    ):
        verb_end += 1
    if verb_end < len(tokens) - 1 and (
        tokens[verb_end - 1] == "not" or (tokens[0] == "is" and tokens[verb_end].endswith("ing"))
    ):
        verb_end += 1
    prepositions = [index for index, token in enumerate(tokens[:4]) if token in PREPOSITIONS or token == "every"]
    if prepositions and next_word not in PREPOSITIONS and _ARTICLES.isdisjoint(tokens[: prepositions[0]]):
        return " ".join(tokens[: prepositions[0] + 1])
    return " ".join(tokens[:verb_end])


def subject_and_predicate(clause: str) -> tuple[str, str] | None:
    tokens = re.sub(r"^(the )?user", USER, clause.replace("’", "'"), flags=re.IGNORECASE).split()
    if not tokens:
        return None
    verb = 1 if tokens[0] == USER else _verb_index(tokens)
    return (" ".join(tokens[:verb]), " ".join(tokens[verb:])) if verb else None


def _verb_index(tokens: list[str]) -> int | None:
    owned = tokens[0].endswith("'s") or tokens[0].lower() in ("his", "her", "their", "the", "my")
    opener = tokens[0].lower()
    if not owned and (opener in FUNCTION_WORDS or not topics(opener)):
        return None  # "Keeps bees": the subject is left out
    start = 2 if owned else 1
    candidates: list[int] = []
    for index, token in enumerate(tokens[start:_SUBJECT_WORDS], start):
        word = expand_contractions(token).split()[0]
        if word in AUXILIARIES or word in _ADVERBS:
            return candidates[0] if candidates and word in _ADVERBS else index
        if word in FUNCTION_WORDS and (candidates or word not in ("of", "for")):
            break
        after_plural = _is_present_verb(tokens[index - 1]) and index == start and owned
        followed = index + 1 < len(tokens) and tokens[index + 1] != "and"
        if word not in ("named", "called") and (
            is_past(word) or (word.islower() and after_plural) or (_is_present_verb(word) and (owned or followed))
        ):
            candidates.append(index)
    return candidates[0] if candidates else None


def _is_present_verb(word: str) -> bool:
    return (
        word.islower()
        and word.endswith("s")
        and not word.endswith(("ss", "'s", "us", "is"))
        and word not in FUNCTION_WORDS
    )

"""Finds the claims that a request to forget is about. When it cannot tell, it finds none."""

import re
from collections.abc import Sequence

from ltm.memory_store.language.attributes import attribute_of, words_for
from ltm.memory_store.language.claims import USER, Claim, identity
from ltm.memory_store.language.cues import REMOVING
from ltm.memory_store.language.words import content, is_english, shared, stems, topics
from ltm.memory_store.meaning import Meaning, similarities

# The words of the request itself, as opposed to those that say what is to go.
_REQUEST = REMOVING | stems(
    "remember keep store stored save saved hold retain memory note record file told tell said say mention know knew "
    "information info detail fact bit part stuff thing rather prefer want need like wish earlier pls plz kindly "
    "take get rid stop mind ever regarding related concerning"
)
_SPARED = re.compile(r"\b(can|may|should) (stay|remain|keep)\b|^keep\b|\bexcept\b", re.IGNORECASE)
_FILLER = re.compile(
    r"^((about|that|what|the|of|from|i|you|me|please|can|could|anything|everything|all|it|out)\W+)+", re.IGNORECASE
)
_TAIL = re.compile(r" (?=(?:after|because|since|while|due to|with|[a-z]+ing) )")
_CLEAR_MATCH = 0.3
_MARGIN = 0.08


def target_of(request: str, before: str) -> str:
    """The words that say what is to be forgotten. "Remove it" takes them from the sentence `before`."""
    if not is_english(request):
        return request
    clauses = [clause for clause in re.split(r"[,;] | but | because | - ", request) if not _SPARED.search(clause)]
    asking = [clause for clause in clauses if content(clause) & REMOVING] + clauses
    for text in (*asking, before.partition(",")[0]):
        kept = [word for word in text.split() if not content(word) or not content(word) <= _REQUEST]
        target = _FILLER.sub("", " ".join(kept) + " ").strip(" .?!")
        if content(target):
            return re.sub(r"\s+(from|out of|in) your\b.*|,? please$", "", target, flags=re.IGNORECASE)
    return ""


def claims_meant(
    target: str, is_the_users: bool, claims: Sequence[Claim], meaning: Meaning, *, by_words_only: bool
) -> list[Claim]:
    wanted = topics(target) or content(target)
    candidates = [
        claim for claim in claims if not _about_another(claim, wanted) and not _names_a_sibling(claim, target)
    ]
    if not wanted or not candidates:
        return []
    by_words = [claim for claim in candidates if shared(wanted, words_for(claim)) == wanted]
    if by_words or by_words_only:
        # "My therapy" is not the sister who is a therapist.
        own = [claim for claim in by_words if claim.subject == USER or shared(wanted, content(claim.subject))]
        return own if own and is_the_users else by_words
    labels = [
        f"my {attribute.name.replace('home', 'address')}" if (attribute := attribute_of(claim)) else claim.text
        for claim in candidates
    ]
    both = similarities(meaning, target, [claim.text for claim in candidates] + labels)
    if both is None:
        return []
    closeness = [max(close, label - 0.2) for close, label in zip(both, both[len(candidates) :], strict=False)]
    scores = [
        close
        + 0.3 * len(shared(wanted, words_for(claim))) / len(wanted)
        + 0.2 * _is_a_kind_of(claim, target, close, meaning)
        for claim, close in zip(candidates, closeness, strict=True)
    ]
    best, second = sorted([*scores, 0.0], reverse=True)[:2]
    return [candidates[scores.index(best)]] if best >= _CLEAR_MATCH and best - second >= _MARGIN else []


def what_stays(claim: Claim, target: str) -> str | None:
    """E.g. "Is an accountant earning 62,000" without the earnings, if only the end of the claim is meant."""
    for tail in reversed(list(_TAIL.finditer(claim.predicate))):
        head, rest = claim.predicate[: tail.start()], claim.predicate[tail.end() :]
        if (
            len(head.split()) > 2
            and shared(topics(target), content(rest))
            and not shared(topics(target), content(f"{claim.subject} {head}"))
        ):
            return f"{claim.subject} {head}"
    return None


def _about_another(claim: Claim, wanted: frozenset[str]) -> bool:
    """E.g. "My address" is not the sister's, nor "my shoe size" the son's."""
    owner, _, _ = claim.subject.rpartition("'s ")
    subject = (
        owner if owner not in ("", USER) else claim.subject if (a := attribute_of(claim)) and a.owner != USER else ""
    )
    return bool(subject) and not shared(wanted, content(subject) | identity(subject)[1])


def _names_a_sibling(claim: Claim, target: str) -> bool:
    """E.g. "Shoe size" is not "hat size": the same head word with another qualifier."""
    asked, stated = (re.findall(r"[^\W\d]+", text.lower()) for text in (target, claim.subject))
    if len(asked) < 2 or len(stated) < 2 or content(asked[-1]) != content(stated[-1]):
        return False
    return bool(topics(asked[-2]) and topics(stated[-2])) and not shared(topics(asked[-2]), content(claim.text))


def _is_a_kind_of(claim: Claim, target: str, closeness: float, meaning: Meaning) -> float:
    """E.g. "Takes antidepressants" entails "has medication"."""
    if closeness < 0.15 or not is_english(target):
        return 0
    inference = meaning.infer(f"{claim.text}.", f"User has {re.sub(r'(?i)^my ', '', target)}.")
    return inference.entails if inference else 0

"""What the pair classifier sees of an old claim and a new one."""

import re

import numpy as np

from ltm.agents.steps import linear
from ltm.memory_store.language.attributes import attribute_of
from ltm.memory_store.language.claims import Claim, same_subject
from ltm.memory_store.language.cues import adds_more, marks_change
from ltm.memory_store.language.dates import without_dates
from ltm.memory_store.language.voice import is_past
from ltm.memory_store.language.words import FUNCTION_WORDS, is_negative, shared, stem, topics, words
from ltm.memory_store.meaning import Meaning, Vectors, similarities

VERDICTS = ("outdates", "coexists", "repeats")
NOT_YET = re.compile(
    r"\b(will|would|might|may|if|plans? to|planning|hop(es|ing)|wants? to|thinking|considering|wish(es)?)\b"
)


def pair_features(old: Claim, new: Claim, meaning: Meaning) -> Vectors | None:
    before, after = old.text, without_dates(new.text)
    forward, backward = meaning.infer(f"{after}.", f"{before}."), meaning.infer(f"{before}.", f"{after}.")
    closeness = similarities(meaning, after, [before])
    if forward is None or backward is None or closeness is None:
        return None
    was, now = topics(old.predicate), topics(without_dates(new.predicate))
    common = len(shared(now, was))
    measures = [
        *forward[:2],
        *backward[:2],
        closeness[0],
        same_attribute(old, new),
        common > 0,
        common / max(len(was), 1),
        common / max(len(now), 1),
        is_negative(before) != is_negative(after),
        main_verb(old) == main_verb(new),
        any(map(str.isdigit, was - now)) and any(map(str.isdigit, now - was)),
        marks_change(after),
        bool(adds_more(after) or NOT_YET.search(after)),
        is_past(main_verb(old)),
        is_past(main_verb(new)) and common > 0,
    ]
    only_new, only_old = set(words(after)) - set(words(before)), set(words(before)) - set(words(after))
    tokens = [f"+{stem(word)}" for word in only_new] + [f"-{stem(word)}" for word in only_old]
    tokens += [f"={stem(word)}" for word in set(words(before)) & set(words(after))] + [
        f"{main_verb(old)}>{main_verb(new)}"
    ]
    return np.concatenate([linear.hashed(tokens), np.array(measures, np.float32), forward.features, backward.features])


def same_attribute(old: Claim, new: Claim) -> bool:
    was, now = attribute_of(old), attribute_of(new)
    return bool(was and now and was.name == now.name and same_subject(was.owner, now.owner))


def main_verb(claim: Claim) -> str:
    tokens = words(claim.predicate)
    return next((word for word in tokens[:3] if word not in FUNCTION_WORDS), tokens[0] if tokens else "")

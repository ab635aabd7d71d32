"""Judges whether "Forget ..." asks to drop something from memory, or only sets it aside, as in "Forget the diet today".

A linear model, made by `python -m training.forgetting`. It goes by words alone, so that the same messages are hidden
with any embedding model or none.
"""

from pathlib import Path

from ltm.memory_store.language.cues import Forget, each_forget
from ltm.memory_store.language.words import content

WEIGHTS = Path(__file__).with_name("forgetting.npz")
# Keeps 97% of the requests among training examples left out. To hide too much is better than to miss a request.
_OF_A_REQUEST = 0.18
_READ_CHARS = 90  # of each part, since a long message goes on to other things


def what_to_forget(message: str) -> str:
    """The words that name what the message asks to have dropped from memory, or nothing."""
    return next((forget.named for forget in each_forget(message) if _is_a_request(forget)), "")


def as_read(forget: Forget) -> str:
    """The model reads only words, so marks become words. Any topic can go either way, so it also gets the form."""
    named, rest = forget.named[:_READ_CHARS], forget.rest[:_READ_CHARS]
    mark = "xends" if not any(map(str.isalnum, rest)) else "xcomma" if rest.startswith(",") else "xstop"
    form = ("x" if content(word) else word for word in named.split())
    return " ".join([forget.opening, named, mark, rest.replace("?", " xasks "), *form, mark])


def _is_a_request(forget: Forget) -> bool:
    from ltm.memory_store.search.kinds import predicted  # it needs NumPy

    return predicted(WEIGHTS, as_read(forget), None)[1] >= _OF_A_REQUEST

"""The terms under which a text is found by keyword."""

import re
import unicodedata
from functools import lru_cache

from ltm.memory_store.language.words import COMMON_WORDS, UNSPACED, acronyms, stem

_TOKEN = re.compile(
    rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:[-_./:@'][^\W_{UNSPACED}]+)*(?:\+\+|#(?!\w))?"
)
_ASCII_TOKEN = re.compile(r"[a-z0-9]+(?:[-_./:@'][a-z0-9]+)*(?:\+\+|#(?!\w))?")  # the same, and twice as fast
_NEEDS_PAIRS = re.compile(f"[{UNSPACED}\uac00-\ud7a3]+")  # Korean has spaces, but joins particles to its words
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_GRAMMAR = re.compile("[我你他她的了是在有不么什吗呢这那个很也都就私何をはがのに]|です|ます|すか")
_CONTRACTED = re.compile(r"(n't|'(s|m|d|re|ve|ll))$")
_PART = re.compile(r"\d+|[^\d_./:@'-]+")
_ACCENT = re.compile("(?<=[a-zα-ωа-я])[\u0300-\u036f]+")
_LONGEST_TERM = 100
# The stemmer does not know that "bought" answers "buy".
_IRREGULAR = """begin began begun|break broke broken|bring brought|build built|buy bought|catch caught|child children
|choose chose chosen|come came|draw drew drawn|drink drank drunk|drive drove driven|eat ate eaten|fall fell fallen
|feel felt|fight fought|find found|fly flew flown|forget forgot forgotten|get got gotten|give gave given|go went gone
|grow grew grown|hear heard|hold held|keep kept|know knew known|lose lost|make made|meet met|pay paid|ride rode ridden
|run ran|say said|see saw seen|sell sold|send sent|shoot shot|sing sang sung|sleep slept|speak spoke spoken|spend spent
|steal stole stolen|swim swam swum|take took taken|teach taught|tell told|think thought|throw threw thrown
|wear wore worn|win won|write wrote written"""
_BASE_FORMS = {form: forms.split()[0] for forms in _IRREGULAR.split("|") for form in forms.split()}


def terms(text: str) -> list[str]:
    if text.isascii():
        tokens = _ASCII_TOKEN.findall(text.lower())
    else:
        plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text.replace("’", "'").replace("‑", "-")).casefold())
        tokens = _TOKEN.findall(unicodedata.normalize("NFC", plain))
    found = [term for token in tokens for term in _terms_of(token[:_LONGEST_TERM] if token.isascii() else token)]
    return found + acronyms(text)


def is_code(term: str) -> bool:
    """Whether a term is so particular that a text which holds it is the one that is meant."""
    return len(term) >= 4 and any(map(str.isdigit, term))


@lru_cache(maxsize=200_000)
def _terms_of(token: str) -> tuple[str, ...]:
    if _NEEDS_PAIRS.fullmatch(token):
        pairs = [token[start : start + 2] for start in range(max(len(token) - 1, 1))]
        found = [*pairs, *_IDEOGRAPH.findall(token if len(token) > 1 else "")]
        return tuple(term for term in found if not _GRAMMAR.search(term)) or tuple(pairs)
    token = "" if token in ("can't", "won't") else _CONTRACTED.sub("", token)
    parts = _PART.findall(token)
    found = [stem(_BASE_FORMS.get(part, part)) for part in parts if part not in COMMON_WORDS]
    # "QT-5521" is also found as "qt5521" and as "5521", and ranks first where it is whole.
    return (*found, stem("".join(parts))) if len(parts) > 1 else tuple(found)

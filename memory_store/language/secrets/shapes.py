"""Secrets that are known by their form alone. Each search is bounded or never backtracks, so time is linear."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, groupby

Span = tuple[int, int]

# What services put before a key's random part, as their docs give it.
_PREFIXES = (
    r"sk|[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|gl(?:pat|rt|ptt|dt|sa|c)|hf|xox[abeprs]|xapp|npm|pypi|gsk|xai|r8"
    r"|pplx|do[opr]_v1|shp(?:at|ss|ca|pa)|sq0(?:atp|csp)|lin_api|ntn|sbp|dckr_pat|GOCSPX|PMAK|NRAK|tskey|nfp|figd|sntry[su]"
    r"|xkeysib|AGE-SECRET-KEY"
)
_WHOLE = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{0,40}KEY(?: BLOCK)?-----|\Z)"
    rf"|(?<![\w-])(?:{_PREFIXES})[-_](?=[\w-]{{0,200}}?(?:\d[a-zA-Z]|[a-z][A-Z]|[a-zA-Z]\d))[\w-]{{16,}}+"
    r"|(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?:AIza|ATATT|dapi)[\w=-]{30,}+|(?:SG|ya29|hvs)\.[\w.-]{24,}+)"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+|(?<!\d)\d{8,10}:AA[\w-]{30,}+"
    r"|(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])",
    re.DOTALL,
)
_IN_A_PLACE = re.compile(
    r"://[^\s:/]{0,100}:(?!\d{1,5}[/?#])(\S{1,200})@(?=[\w\[])"  # up to the last @, since a password may hold one
    r"|(?i:authorization)\W{1,6}(?i:basic|bearer|token) ([\w.~+/=-]{8,}+)"
    r"|\bcurl\b[^\n]{0,300}? (?:-u ?|--user[ =])[\"']?[^\s:]{0,100}:([^\s\"']{1,200}+)"
    r"|(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}+)"
)
_STANDS_IN = re.compile(r"[$<{%]\S*[\w>}%)]|[A-Z]+(?:_[A-Z]+)+|[*xX.]+|(?i:pass(?:word)?|your\w+)|\[secret\]")
_GAP = "[ \u00a0\u2007\u2009\u202f\u2011.-]"
_CARD = re.compile(
    rf"(?<![\w.-])[2-6]\d{{3}}(?:{_GAP}?\d(?!\d?/)){{9,19}}(?:(?: exp\w*)? \d\d/\d\d(?: \d{{3}})?)?(?!\w)"
)
_IBAN = re.compile(rf"\b[A-Z]{{2}}\d{{2}}(?=((?:{_GAP}?[A-Z0-9]){{11,30}}))", re.IGNORECASE | re.ASCII)
_SHORTEST_IBAN, _SHORTEST_SEED = 15, 12


def by_shape(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _WHOLE.finditer(text))
    for match in _IN_A_PLACE.finditer(text):
        if match.lastindex and not _STANDS_IN.fullmatch(match[match.lastindex]):
            yield match.span(match.lastindex)
    yield from (match.span() for match in _CARD.finditer(text) if _passes_luhn(match[0]))
    yield from _ibans(text)
    yield from _seed_phrases(text)


def _passes_luhn(written: str) -> bool:
    """Each run of whole groups is tried, since an expiry date or a security code may follow the number."""
    for number in accumulate(re.findall(r"\d+", written)):
        digits = [int(digit) for digit in reversed(number)]
        if 14 <= len(digits) <= 19 and (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0:
            return True
    return False


def _ibans(text: str) -> Iterator[Span]:
    """What follows one, such as "BIC", looks like more of it, so each place where it may end is tried."""
    for match in _IBAN.finditer(text):
        rest = ""
        for group in re.finditer(r"\w+", match[1]):
            rest, end = rest + group[0], match.end() + group.end()
            is_plausible = len(match[0] + rest) >= _SHORTEST_IBAN and 2 * sum(map(str.isdigit, rest)) > len(rest)
            remainder = int("".join(str(int(character, 36)) for character in rest + match[0])) % 97
            if is_plausible and remainder == 1 and not text[end : end + 1].isalnum():
                yield match.start(), end


def _seed_phrases(text: str) -> Iterator[Span]:
    """Twelve words in a row from a wallet's list. No sentence is, since the list has no "the", "a" or "is"."""
    words = re.findall(r"[a-z]+", text.lower())
    listed = _wallet_words() if len(words) >= _SHORTEST_SEED else frozenset()
    if b"\1" * _SHORTEST_SEED not in bytes(map(listed.__contains__, words)):  # far quicker than what follows
        return
    for is_listed, group in groupby(re.finditer(r"[a-zA-Z]+", text), lambda word: word[0].lower() in listed):
        run = list(group)
        if is_listed and len(run) >= _SHORTEST_SEED and len({word[0] for word in run}) > _SHORTEST_SEED // 2:
            yield run[0].start(), run[-1].end()


@cache
def _wallet_words() -> frozenset[str]:
    from mnemonic import Mnemonic

    return frozenset(Mnemonic("english").wordlist)

"""Finds passwords, keys, PINs and card, bank and identity numbers, by their label or by their shape."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise

from ltm.memory_store.language.cues import asks_to_keep
from ltm.memory_store.language.words import FUNCTION_WORDS

MASK = "[secret]"

_WORD_LABELS = (
    r"pass(?:word|wd|phrase|code)s?|pwd?|passwort|kennwort|contraseña|mot de passe|senha|wachtwoord|hasło|пароль"
    r"|(?:api|secret|access|private|licen[cs]e|product|recovery|encryption|ssh|wi-?fi|openai|aws|stripe)"
    r"[ _-]?(?:key|token|secret)|(?:auth|bearer|github|refresh|session)[ _-]?token|client[ _-]?secret"
)
_UNSPACED_LABELS = "密码|密碼|パスワード|暗証番号|비밀번호"
_NUMBER_LABELS = (
    r"pin|cvv2?|cvc|otp|2fa|ssn|iban|sort code|social(?: security| insurance)?|national insurance|aadhaar|cpf|dni|bsn"
    r"|(?:security|verification|backup|recovery|alarm|safe|authenticator|one-time) codes?|unlock\w*"
    r"|(?:credit|debit|bank) card|visa card|mastercard|amex|bank account|tax (?:id|code|file)|national id"
    r"|(?:card|account|acct|routing|passport|id|identity|ni|nhs|insurance|tax|licen[cs]e|medicare)"
    r" (?:number|no\b\.?|num\b|#)"
    r"|(?:passport|driver'?s licen[cs]e|driving licen[cs]e|card|visa|account)(?=(?: is|:)? [a-z]{0,5}\d{4})"
)
_LINK = (
    r"(?:[ \t]*(?:[:=]|->)[ \t]*\n?"
    r"|(?:['’]s|\s(?:is|was|are|to|ist|lautet|es|est|é|è))[ \t]*:?[ \t\n](?:(?:now|still|just|actually)\s)?)"
)
_LABEL = rf"(?<![^\W_])(?:{_WORD_LABELS})(?![^\W_])"
_VALUE = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s]{1,500}?(?=[,.;?]?(?:\s|$)))"""
_LINKED = re.compile(rf"{_LABEL}[\"']?(?:(?: (?!and |but )[\w'’.@-]+){{0,6}}?){_LINK}{_VALUE}", re.IGNORECASE)
_AFTER_LABEL = re.compile(
    rf"(?:{_LABEL}|\b(?:log-?in|credentials)\b)(?P<rest>(?:(?!\b(?:and|but) I\b|\. )[^\n]){{0,120}})", re.IGNORECASE
)
_BEFORE_LABEL = re.compile(
    rf"(?<!\S)(?P<secret>\S{{4,100}}) (?:is|as) (?:my|our|the) (?:\w+ ){{0,2}}(?:{_WORD_LABELS}|pin)\b", re.IGNORECASE
)
_UNSPACED = re.compile(rf"(?:{_UNSPACED_LABELS})[^!-~。\n]{{0,8}}:?\s*(?P<secret>[!-~]{{4,200}})")
_NUMBERED = re.compile(
    rf"\b(?:{_NUMBER_LABELS})(?![a-z])(?P<between>[^\d\n.?!]{{0,50}}?)"
    r"(?P<secret>(?<![\w$£€])(?-i:[A-Z]{2} )?[a-z]{0,6}\d(?:[\w]|[ ./-](?=\d)){2,60}(?-i: [A-D]\b)?)",
    re.IGNORECASE,
)
_PHRASE = re.compile(
    rf"\b(?:(?:seed|recovery|mnemonic) (?:phrase|words)|passphrase)(?: \w+){{0,5}}?{_LINK}"
    r"(?P<secret>[^\n.,?!]{8,300})",
    re.IGNORECASE,
)
_SEVERAL_WORDS = re.compile(
    rf"{_LABEL}{_LINK}(?P<secret>[a-z]{{3,}}(?: [a-z]{{3,}}){{2,7}})(?=[.,!?\n]|$)", re.IGNORECASE
)
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|hf|xox[abprs]|npm|pypi|whsec)[-_](?=[\w-]{0,200}\d|[\w-]{30})[\w-]{12,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
    r"|(?<![\d-])\d{3}-\d{2}-\d{4}(?![\d-])|(?<=Bearer )[\w.~+/=-]{16,}",
    re.DOTALL,
)
_ASSIGNED = re.compile(
    r"\b[A-Z0-9_]{0,60}(?:KEY|TOKEN|SECRET|PASS)[A-Z0-9_]{0,60}[\"']?\s?[=:]\s?[\"']?(?P<secret>[^\s\"']{6,})"
)
_BARE_LABEL = re.compile(
    r"\b(?:key|token|secret|login|pass)\b[^\n.]{0,30}?(?<!\S)(?P<secret>(?=\S{0,60}\d)(?=\S{0,60}[a-z])[\w+/=!@#$%&*-]{12,})",
    re.IGNORECASE,
)
_KEEP_THAT = re.compile(
    r"(please )?(remember|memori[sz]e|save|store) (that|this|it)( for me)?(,? please)?\W*", re.IGNORECASE
)
_IN_URL = re.compile(r"://[^\s:/@]{0,100}:(?P<secret>[^\s@/]{1,200})@")
_CARD = re.compile(
    r"(?<![\w-])(?P<secret>[2-6]\d{3}(?:[ -]?\d(?!\d?/)){9,19}(?:(?: exp\w*)? \d\d/\d\d(?: \d{3})?)?)(?![\w-])"
)
_IBAN = re.compile(r"\b(?P<secret>[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?)\b")


def secrets_in(text: str) -> list[str]:
    return [text[start:stop].strip("\"'") for start, stop in _secret_spans(text)]


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """`known` secrets are masked also where nothing marks them as such."""
    repeats = (re.finditer(rf"(?<!\w){re.escape(secret)}(?!\w)", text) for secret in known if secret and secret in text)
    pieces, end = [], 0
    for start, stop in sorted([*_secret_spans(text), *(match.span() for found in repeats for match in found)]):
        if start >= end:
            pieces += [text[end:start], MASK]
        end = max(end, stop)
    return "".join(pieces) + text[end:]


def mask_unless_asked(message: str) -> str:
    """Mask every secret except in a sentence that asks to keep it, or is followed by a bare "Remember that"."""
    masked = mask_secrets(message)
    if masked == message:
        return message
    sentences = re.split(r"(?<=[.!?\n])(?=\s)", message)
    wanted = [
        bool(_asks_for_the_secret(sentence) or _KEEP_THAT.fullmatch(following.strip()))
        for sentence, following in pairwise([*sentences, ""])
    ]
    if not any(wanted):
        return masked
    return "".join(part if keep else mask_secrets(part) for part, keep in zip(sentences, wanted, strict=True))


def _asks_for_the_secret(sentence: str) -> bool:
    """The request must come before the secret with no other clause between, or close the sentence."""
    before, found, after = mask_secrets(sentence.strip()).partition(MASK)
    own_clause = re.split(r"\b(?:and|but)\b(?! remember)", before)[-1]
    closing = after.rpartition(",")[2].strip()
    return bool(found) and (asks_to_keep(own_clause.strip()) or bool(_KEEP_THAT.fullmatch(closing)))


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    yield from (match.span() for match in _SHAPES.finditer(text))
    for pattern, is_secret in _FINDERS:
        yield from (
            match.span("secret") for match in pattern.finditer(text) if MASK not in match["secret"] and is_secret(match)
        )
    for match in _AFTER_LABEL.finditer(text):
        for token in list(re.finditer(r"\S+?(?=[,.;?]?(?:\s|$))", match["rest"]))[:10]:
            if _looks_made_up(token[0]):
                yield match.start("rest") + token.start(), match.start("rest") + token.end()


def _looks_made_up(token: str) -> bool:
    """Letters mixed with digits or symbols, as no ordinary word is."""
    mixed = re.search(r"[^\W\d_].*[\d@#$%&*_]|[^\W\d_]!\w|\d{3}.*[^\W\d_]{3}", token)
    return len(token) >= 6 and bool(mixed) and MASK not in token and not re.search(r"://|@[\w-]+\.\w", token)


def _is_stated_value(match: re.Match[str]) -> bool:
    value = match["secret"]
    if re.match(r"[a-z_.]+\(\)", match.string[match.start("secret") :][:60]):  # code, as in `password = input()`
        return False
    if value[0] in "\"'" or re.search(r"\d{4}", value) or _looks_made_up(value):
        return True
    if re.search(r"\b(manager|policy|reset|field|app|hint|protected|length)\b", match[0][: -len(value)], re.IGNORECASE):
        return False
    # A plain word is the password only where the clause ends with it: not in "my password is too short".
    ends_clause = re.match(
        r"[ \t]*($|[,.;?!\n]|(and|but|so|btw|by|if|lol|for|why|how|can|please)\b)", match.string[match.end() :]
    )
    describes = re.fullmatch(
        r"\w+(ed|ing)|wrong|weak|strong|incorrect|correct|invalid|safe|secure|bad|good|gone|lost|long|short|fine|old",
        value.lower(),
    )
    return bool(ends_clause) and len(value) >= 4 and not describes and value.lower() not in FUNCTION_WORDS


def _is_labelled_number(match: re.Match[str]) -> bool:
    between, value = match["between"].lower(), match["secret"]
    is_date = re.search(r"\b(in|since|until|by|expires?|from|on)\s+(\w+ )?$", between) and re.fullmatch(
        r"(19|20)\d\d(-\d\d-\d\d)?", value
    )
    is_amount = re.search(r"\b(limit|balance|debt|owe|fee|costs?|bill)\b", between)
    return len(re.findall(r"\d", value)) >= 3 and not is_date and not is_amount


def _passes_luhn(match: re.Match[str]) -> bool:
    """Each run of whole groups is tried, since an expiry date or a security code may follow the number."""
    for number in accumulate(re.findall(r"\d+", match["secret"])):
        digits = [int(digit) for digit in reversed(number)]
        if 13 <= len(digits) <= 19 and (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0:
            return True
    return False


def _passes_iban_check(match: re.Match[str]) -> bool:
    code = match["secret"].replace(" ", "")
    return int("".join(str(int(character, 36)) for character in code[4:] + code[:4])) % 97 == 1


_FINDERS: tuple[tuple[re.Pattern[str], Callable[[re.Match[str]], object]], ...] = (
    (_LINKED, _is_stated_value),
    (_NUMBERED, _is_labelled_number),
    (_BEFORE_LABEL, lambda match: match["secret"].isdigit() or _looks_made_up(match["secret"])),
    (_PHRASE, lambda match: match["secret"].split()[0].lower() not in FUNCTION_WORDS),
    (_SEVERAL_WORDS, lambda match: FUNCTION_WORDS.isdisjoint(match["secret"].lower().split())),
    (_CARD, _passes_luhn),
    (_IBAN, _passes_iban_check),
    *((pattern, bool) for pattern in (_UNSPACED, _ASSIGNED, _BARE_LABEL, _IN_URL)),
)

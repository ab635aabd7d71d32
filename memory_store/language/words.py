"""Words, stems and the closed word classes of English."""

import re
import threading
import unicodedata
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

FIRST_PERSON = frozenset("i me my mine myself we us our ours ourselves".split())
AUXILIARIES = frozenset(
    "am is are was were be been being do does did have has had having will would shall should can could may might "
    "must".split()
)
PREPOSITIONS = frozenset(
    "about above after against along around as at before between by down during for from in into near of off on onto "
    "out over per since through to toward towards under until up via with".split()
)
NEGATIONS = frozenset("no not never nothing none neither nor without".split())
_OTHER_FUNCTION_WORDS = frozenset(
    "a an the this that these those there here and or but so if because than then while when where which who whom "
    "whose what why how you your yours he him his himself she her hers herself it its they them their theirs "
    "themselves themself user s some any each every all both either such own other anything something everything one "
    "very really quite just also too still already again now currently recently actually finally always usually often "
    "sometimes only even ever longer anymore more well please btw oh ok okay yeah yes hi hey hello thanks".split()
)
FUNCTION_WORDS = FIRST_PERSON | AUXILIARIES | PREPOSITIONS | NEGATIONS | _OTHER_FUNCTION_WORDS

# Frequent in the other large Latin-script languages, and not English words.
_FOREIGN_FUNCTION_WORDS = frozenset(
    "ich bin ist und nicht mein meine meinen meiner ein eine einen der das habe mit nach jetzt bitte wie du auf wir "
    "je suis j et les une des est mon mes pas dans avec pour nous vous au le ne que quel quelle "
    "yo soy estoy tengo mi mis una el los las por para como pero ahora es del la en de se y gusta vivo "
    "eu sou tenho meu minha uma em na com agora da moro gosto "
    "io sono ho mio mia il di che della sto ora abito "
    "ik een het mijn niet heb naar woon ben "
    "jag och inte har min ett jeg og ikke er olen ja minun "
    "jestem mam nie jest w z moja jak benim bir ve saya aku dan yang tidak suka tinggal".split()
)
COMMON_WORDS = FUNCTION_WORDS | (_FOREIGN_FUNCTION_WORDS - {"ben", "mia", "dan", "jag", "min", "jak", "yang", "j"})
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_TENS_AND_UNITS = re.compile(rf"\b({'|'.join(_TENS)})(?:[ -]({'|'.join(_UNITS[1:10])}))?\b")
_NUMBERS = {word: str(value) for value, word in enumerate(_UNITS) if word != "one"}  # "one" is mostly a pronoun
_CONTRACTIONS = (
    (r"\bcan['’]?t\b|\bcannot\b", "can not"),
    (r"\bwon['’]t\b", "will not"),
    (r"\b(do|does|did|is|are|was|were|have|has|had|would|could|should)n['’]?t\b", r"\1 not"),
    (r"\bi['’]?m\b", "I am"),
    (r"\bive\b", "I have"),
    (r"['’]ve\b", " have"),
    (r"['’]re\b", " are"),
    (r"['’]ll\b", " will"),
    (r"\b(i|we|you|he|she|they)['’]d\b", r"\1 would"),
    (r"\b(it|he|she|that|what|who|there)['’]s\b", r"\1 is"),
)
_ANY_CONTRACTION = re.compile("|".join(pattern for pattern, _ in _CONTRACTIONS), re.IGNORECASE)
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han
_WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]")
_CAPITALS = re.compile(r"\b[A-Z]{2,4}\b")
_stemmer = EnglishStemmer()
_stemmer_lock = threading.Lock()


def expand_contractions(text: str) -> str:
    for pattern, replacement in _CONTRACTIONS if _ANY_CONTRACTION.search(text) else ():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


@lru_cache(maxsize=20_000)
def words(text: str) -> tuple[str, ...]:
    """Lower-case words. Scripts without spaces give overlapping pairs of characters."""
    text = expand_contractions(unicodedata.normalize("NFKC", text)).casefold()
    text = _TENS_AND_UNITS.sub(_tens_in_digits, text)
    found: list[str] = []
    for word in _WORD.findall(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)):
        if _UNSPACED_RUN.match(word):
            found += [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
        else:
            found.append(_NUMBERS.get(word) or re.sub(r"^0*(\d+)(st|nd|rd|th)?$", r"\1", word))
    return tuple(found)


def with_digits(text: str) -> str:
    """In lower case, and with "two" and "thirty-five" as 2 and 35."""
    text = _TENS_AND_UNITS.sub(_tens_in_digits, text.lower())
    return re.sub(r"[^\W\d_]+", lambda word: _NUMBERS.get(word[0], word[0]), text)


def _tens_in_digits(number: re.Match[str]) -> str:
    return str(20 + 10 * _TENS.index(number[1]) + (_UNITS.index(number[2]) if number[2] else 0))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def content(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset(stem(word) for word in words(text) if word not in FUNCTION_WORDS)


def stems(word_list: str) -> frozenset[str]:
    return frozenset(stem(word) for word in word_list.split())


# Verbs and nouns that a third-person note puts around what was said: "I'm Rain", "User's name is Rain".
_FRAMING = stems(
    "name named called like love enjoy prefer want own live work get got go use keep plan year old fan interested "
    "want need make take based located person people thing currently"
)


def topics(text: str) -> frozenset[str]:
    """Content that says what a text is about, so that two texts which share some are relevant to each other."""
    return content(text) - _FRAMING


def among(word: str, others: frozenset[str]) -> bool:
    """Whether a stem is one of `others`, allowing for derived forms (allergy, allergic) and a dropped letter."""
    if word in others:
        return True
    if len(word) < 4 or not word.isalpha():
        return False
    for other in others:
        shorter, longer = sorted((word, other), key=len)
        if len(longer) == len(shorter) + 1 > 5 and any(
            longer[:i] + longer[i + 1 :] == shorter for i in range(1, len(longer))
        ):
            return True
        if (
            len(shorter) >= 4
            and len(longer) - len(shorter) <= 3
            and longer.startswith(shorter[: max(4, len(shorter) - 1)])
        ):
            return True
    return False


def shared(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in first if among(word, second))


def names(text: str) -> list[str]:
    """Capitalised words that do not merely open a sentence."""
    found = re.findall(r"(?<![.!?:] )(?<=[ ,(])[A-ZÀ-Þ][^\W\d_]+", text)
    return [name for name in found if name.casefold() not in FUNCTION_WORDS]


def acronyms(text: str) -> list[str]:
    """Those that spell a common word, as "LA", "EU" and "IT" do. In a shouted sentence, capitals tell nothing."""
    found = [word for word in _CAPITALS.findall(text) if word.casefold() in COMMON_WORDS and word != "OK"]
    return [] if found and text.isupper() and len(text.split()) > 2 else found


def particulars(text: str) -> frozenset[str]:
    """Names and numbers, which no paraphrase may change."""
    return content(" ".join(names(text))) | frozenset(filter(str.isdigit, content(text)))


DENIALS = frozenset("no not never nicht kein keine keinen pas jamais nunca não non niet geen nie не нет".split())
_AGAINST = re.compile(
    r"\b(no|not|never|nothing|neither|dislikes?|hates?|loathes?|detests?|despises?|avoids?|quits?|stopped|former(ly)?"
    r"|used to|gave up|given up|gone off|went off|sick of|tired of)\b"
)


def denies(text: str) -> bool:
    """Whether the text holds a negation, in English or one of the other large languages."""
    return not DENIALS.isdisjoint(words(text)) or bool(re.search("不|没|沒|ない|ません|않", text))


def is_negative(text: str) -> bool:
    """Whether the text denies, rejects or ends something."""
    return bool(_AGAINST.search(" ".join(words(text))))


@lru_cache(maxsize=20_000)
def is_english(text: str) -> bool:
    """A quick guess, which takes Latin-script text without signs of another language for English."""
    tokens = re.findall(r"[^\W\d_]+", expand_contractions(text))
    english = foreign = 0.0
    named = acronyms(text)
    for token in (token for token in tokens if token not in named):
        word = token.casefold()
        if word in _FOREIGN_FUNCTION_WORDS:
            foreign += 1
        elif word in FUNCTION_WORDS:
            english += 0.4 if len(word) <= 2 and word not in ("i", "my", "is", "to", "of") else 1.1
        elif max(word) > "\u024f":
            foreign += 1
        elif not word.isascii() and token.islower():
            foreign += 0.7 if len(tokens) > 3 else 0
    return english >= foreign

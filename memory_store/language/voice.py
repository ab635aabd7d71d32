"""Tells the user's own voice from text that they quote or paste. The manager does not use it."""

import re

from ltm.memory_store.language.words import (
    FIRST_PERSON,
    expand_contractions,
    words,
)
from ltm.memory_store.records import NEXT_MESSAGE

_SET_OFF = re.compile(r"```.*?(```|\Z)|\"\"\".*?(\"\"\"|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(
    r"\"[^\"]*\"|[“„][^“”„]{0,5000}[”“]|«[^«»]{0,5000}»"
    r"|「[^「」]{0,5000}」|(?<!\w)['‘](?=\w).{0,1000}?['’](?!\w)"
)
# What comes after a colon or line break is material when the words before it give a task or report speech.
_TASK = (
    r"translat\w*|summari[sz]\w*|proofread|rewrite|rephrase|paraphrase|tl;?dr|spellcheck"
    r"|(fix|check|correct|edit|improve|review|read|explain|continue|finish|polish|shorten|reply to|respond to) "
    r"(this|these|the|my)"
)
_REPORT = (
    r"(?<!\bI )(says?|said|wrote)|writes|reads|begins?|starts? with|goes|following|texted|e-?mailed|sent me"
    r"|(this|an?|the) (\w+ )?(e-?mail|text|article|page|post|letter|review|passage|paragraph|sentence|message|quote)"
)
_LEAD_IN = re.compile(
    rf"\b(?:(?:{_TASK}|{_REPORT})\b[^:\n.!?]{{0,80}}:(?!\d|//)"
    rf"|(?:{_TASK}|(?:sent|wrote|posted|forwarded|got)(?: me| us)? this(?=,|\W*\n| from))\b"
    r"[^:\n.!?]{0,80}(?:[.?]?[ \t]*\n| [-–—] (?-i:(?=[A-Z]))))",
    re.IGNORECASE,
)
# Or it comes first, and is known by its form or by the question after it.
_LETTER = re.compile(
    r"(?:^|(?<=[.!?:] )|(?<=\n))(?:Dear|Hi|Hello|To whom)\b(?! (?:there|again|assistant|AI)\b)[^,.!?\n]{2,40}"
    r"(?:\. \w+)?[,\n]"
    r".{20,5000}?(?:[.!?]\s+|\n)(?i:(?:kind |best |warm )?(?:regards|wishes)|(?:yours )?(?:sincerely|faithfully)"
    r"|best|cheers|love|(?:many )?thanks)(?:,\s*|\n)[A-Z][^\n.]{0,40}",
    re.DOTALL,
)
_LETTER_SOUGHT_CHARS = 10_000
_LEAD_OUT = re.compile(
    r"(?<=[.!?\n])[^.!?\n]{0,60}\b(?:the above|(?:this|that) (?:letter|e-?mail|review|message|text|post|note))\b"
    r"[^.!?\n]{0,60}\?\s*$",
    re.IGNORECASE,
)
_CAPTION = re.compile(
    rf"(?:<-+|←|\n\^+)[^\n]{{1,120}}$"
    rf"|\n[^\n]{{0,60}}\b(?:(?:reply|respond|say) to|answer|{_TASK})\b ?(?:this|that)\b[^\n]{{0,60}}$",
    re.IGNORECASE,
)
_SPEAKS_OF_IT = re.compile(r"\b(?:an?|the|this) (?:\w+ )?(?:letter|e-?mail|review|message|text|post|note)\b")
# After these, a quotation or a list is the user's own.
_HANDS_OVER = re.compile(
    r"(please |also )*(remember|forget|note|save|delete|remove)\b[\w ]{0,30}(:|[\"“'])", re.IGNORECASE
)
_ASIDE = re.compile(r"(?:^|(?<=[.!?\n\"”]))\s*(by the way|btw|p\.?s\.?|anyway|unrelated|fyi)\b", re.IGNORECASE)
_ASIDE_CHARS = 400
_SENTENCE_END = re.compile(
    r"(?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bSt\.)(?<!Mrs\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?…])\s+|(?<=[。！？])|\n+|(?=¿)"
)
_SENTENCE_CHARS = 500
_OPENS_A_QUESTION = re.compile(
    r"¿|(whats|wheres|(what|who|where|when|why|how|which)\b(?! (i|we|my|a)\b)|(is|are|does|should) (?!not)"
    r"|(do|did|can|could|would|will|am|have) (i|you|u|we|they)\b|(can|could|would|will) (my|our) )[^,]*$",
    re.IGNORECASE,
)
_APPOSITION = re.compile(r"(\b(?i:my|our) [\w -]{1,30}), ([A-Z]\w+), ")
_CLAUSE_BREAK = re.compile(
    r"[,;:.!] (?:(?:and|but|so) )?| - | (?:and|but|so|because|since) (?=(?i:i|im|ive|we|my|the)\b)"
)


def own_sentences(message: str) -> list[str]:
    """The sentences of a message that the user says in their own voice."""
    return [sentence for each in message.split(NEXT_MESSAGE) for sentence in _own_sentences(each)]


def _own_sentences(message: str) -> list[str]:
    text = _without_letter(_SET_OFF.sub("\n", message))
    caption = _CAPTION.search(text.rstrip(), max(0, len(text) - _ASIDE_CHARS))
    if caption and len(words(text[: caption.start()])) >= 8 and not _QUOTED.search(text):
        text = text[caption.start() :]
    asked = _LEAD_OUT.search(text, max(0, len(text) - _ASIDE_CHARS))
    if asked and not _SPEAKS_OF_IT.search(text, 0, asked.start()) and not _QUOTED.search(text):
        text = text[asked.start() :] if len(_SENTENCE_END.findall(text, 0, asked.start())) >= 2 else text
    if _HANDS_OVER.match(text):
        own, material = _QUOTED.sub(lambda match: match[0][1:-1], text), ""
    else:
        own, material = _split_at_lead_in(_QUOTED.sub(lambda match: "\x01" if _is_speech(match[0]) else match[0], text))
    # Only an aside that closes the message is taken as the user's again: further up, it is part of the paste.
    asides = [aside for aside in _ASIDE.finditer(material, max(0, len(material) - _ASIDE_CHARS)) if aside.start()]
    if asides:
        own += "\n" + material[asides[0].start() :]
    sentences = (sentence.replace("\x01", "…").strip(" \t-*•") for sentence in _SENTENCE_END.split(own))
    return [piece for sentence in sentences for piece in _bounded(sentence) if any(map(str.isalnum, piece))]


def is_question(sentence: str) -> bool:
    """By its mark, or by its word order where the mark was left out."""
    return sentence.rstrip("!").endswith(("?", "？", "؟")) or bool(
        _OPENS_A_QUESTION.match(expand_contractions(sentence))
    )


def clauses(sentence: str) -> list[str]:
    """A sentence cut where a new statement may begin. "My son, Ivo, is ten" stays whole."""
    return [part for part in _CLAUSE_BREAK.split(_APPOSITION.sub(r"\1 \2 ", sentence)) if words(part)]


def is_personal(sentence: str) -> bool:
    return not FIRST_PERSON.isdisjoint(words(sentence))


_IRREGULAR_PAST = frozenset(
    "ate became began bought broke brought built came caught chose did drank drove fell felt flew found gave got grew "
    "had heard kept knew left lost made met paid put quit ran read rode said sang sat saw sent slept sold spent split "
    "spoke stood swam taught thought told took was went were won wore wrote gone become".split()
)


def is_past(verb: str) -> bool:
    return verb in _IRREGULAR_PAST or (verb.endswith("ed") and not verb.endswith("eed") and len(verb) > 3)


def _without_letter(text: str) -> str:
    """A letter with nothing said around it is the user's own, unless it goes to a Mr or a Dr."""
    letter = _LETTER.search(text, 0, _LETTER_SOUGHT_CHARS)
    rest = f"{text[: letter.start()]}\n{text[letter.end() :]}" if letter else text
    return rest if letter and (words(rest) or re.match(r"\w+ (Mr|Mrs|Ms|Miss|Dr)\b", letter[0])) else text


def _is_speech(quotation: str) -> bool:
    """A title or a name in quotation marks is part of the user's sentence; a sentence in them is someone's speech."""
    length = len(words(quotation))
    return length >= 8 or (length >= 3 and (is_personal(quotation) or quotation[-2] in ".!?"))


def _split_at_lead_in(text: str) -> tuple[str, str]:
    for match in _LEAD_IN.finditer(text):
        rest = text[match.end() :]
        if not rest.lstrip().startswith("\x01"):  # quotation marks have already said where the material ends
            return text[: match.end()], rest
    return text, ""


def _bounded(sentence: str) -> list[str]:
    """Text without sentence ends still comes in pieces that a small model can read."""
    if len(sentence) <= _SENTENCE_CHARS:
        return [sentence]
    parts = re.split(r"(?i)(?=\b(?:by the way|btw)\b)", sentence)
    return [
        piece.strip()
        for part in parts
        for piece in re.findall(rf".{{1,{_SENTENCE_CHARS}}}(?:\s|$)|.{{{_SENTENCE_CHARS}}}", part)
    ]

"""What the user asks not to have kept. The cue counts wherever it stands, and nothing else in a message cancels it."""

import re
import unicodedata

from ltm.memory_store.language.words import content, expand_contractions, particulars, topics
from ltm.memory_store.records import ASSISTANT, USER

NOTE = "That was off the record, so nothing of it is kept, and memory is unchanged."
TAKEN_BACK = "The message before that request, and its reply, are removed from the kept conversation."
_PLAIN_WORDS = re.compile(r"\b(?:please|pls|plz|ever|actually|really|just)\b ?|[*_]")
# "I don't remember that" and "we never keep it" ask nothing.
_DO_NOT = (
    r"(?:(?<!\bi )(?<!\bwe )(?<!\bthey )(?<!\bwill )(?:do not|never)|(?:you|u) (?:did|must|should|need) not"
    r"|(?:can|could|would|will) (?:you|u) not|not to|not (?:want|need) (?:you|u) to)"
)
_WRITE, _HOLD = "(?:save|store|record|log)", "(?:remember|memori[sz]e|keep|note|retain)"
_THIS = (
    r"(?:this|these|any of (?:this|it|that)|the (?:following|next)|what (?:i|follows|comes)|anything (?:i|of|from|in))"
)
_ENDS = r"(?= ?(?:[^\w ]|$|(?:but|though|tho|ok|anywhere|down|i|my|(?:to|in) (?:your )?memory)\b))"
_CUE = re.compile(
    r"\boff[ -]?(?:the[ -]?)?record\b|\bnot (?:for|on) the record\b"
    rf"|\b{_DO_NOT} (?:(?:{_WRITE}|{_HOLD}) (?:{_THIS}\b|(?:that|it){_ENDS})|{_WRITE}(?: that\b| ?:))"
    rf"|\bno need to (?:{_WRITE}|{_HOLD}) {_THIS}\b"
    r"|\bnot want (?:any of )?(?:this|that|it) (?:to be )?(?:saved|stored|remembered|recorded|kept|logged)\b"
    rf"|\b{_DO_NOT} (?:(?:write|put|add) (?:any of )?(?:this|that|it) (?:down|(?:in|into|to) (?:your |my )?memory)"
    r"|(?:keep|make) (?:a |any )?(?:record|note) of (?:this|that|it)\b|(?:save|store|record)(?= ?(?:[).,!]|$)))"
    r"|\b(?:this|that|it) (?:(?:should|must) not|is not to) be (?:saved|stored|remembered|recorded|logged)\b"
    r"(?! (?:in|at|as)\b)"
    r"|\bkeep (?:this|that|it) out of (?:your |the |my )?(?:memory|records?|notes)\b"
)
_POINTS_BACK = re.compile(rf"\W*do not (?:{_WRITE}|{_HOLD}) that\W*")
_OF_THE_CUE = content("record save remember store keep memory")
_LONG_WORD, _SHORT_MESSAGE = 6, 12
_LONGEST_REQUEST = 200


def is_off_the_record(message: str) -> bool:
    """A bare "Don't save that" is not: it asks to forget what came before."""
    text = _plain(message)
    return bool(_CUE.search(text) or _CUE.search(text.replace(" .", " ").replace("  ", " "))) and not (
        _POINTS_BACK.fullmatch(text)
    )


def points_back(message: str) -> bool:
    """Whether it is a bare "Don't save that"."""
    return len(message) <= _LONGEST_REQUEST and bool(_POINTS_BACK.fullmatch(_plain(message)))


def _plain(message: str) -> str:
    text = expand_contractions(unicodedata.normalize("NFKC", message).replace("‘", "'").replace("`", "'")).casefold()
    return " ".join(_PLAIN_WORDS.sub(" ", re.sub("[\u2010-\u2015]", "-", text.replace("\n", " ."))).split())


class OffTheRecord:
    """Follows one conversation, for the replies to such a message, and for later ones that repeat it."""

    def __init__(self) -> None:
        self._told: list[tuple[frozenset[str], frozenset[str]]] = []
        self._asked_by: str | None = None

    def admits(self, speaker: str, text: str) -> bool:
        """Whether the next message may be kept."""
        if speaker != ASSISTANT and is_off_the_record(text):
            self.withhold(text)
            self._asked_by = speaker
            return False
        if speaker == self._asked_by and points_back(text):  # kept, it would point at an earlier exchange
            return False
        is_its_reply = self._asked_by is not None and speaker not in (self._asked_by, USER)
        if speaker != ASSISTANT:
            self._asked_by = None
        return not is_its_reply and not (speaker == ASSISTANT and self.gives_away(text))

    def withhold(self, text: str) -> None:
        """From now on, no reply that repeats it is admitted."""
        words = topics(text) - _OF_THE_CUE
        # In a short message, any long word may be the whole point.
        long = {word for word in words if len(word) >= _LONG_WORD and len(words) <= _SHORT_MESSAGE}
        self._told.append((particulars(text).union(long) - _OF_THE_CUE, words))

    def gives_away(self, text: str) -> bool:
        said = content(text) if self._told else frozenset()
        return any(telling & said or 2 * len(words & said) >= max(len(words), 1) for telling, words in self._told)

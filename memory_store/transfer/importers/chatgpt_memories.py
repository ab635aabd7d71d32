"""Works out what ChatGPT remembered last, from the traces of its memory in an export's conversations."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.language.words import content
from ltm.memory_store.records import USER, Fact, fact_key
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.importers.chatgpt_pasted import numbered_entries
from ltm.memory_store.transfer.items import DELETED, Item, Note, Skipped
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.rows import fact_of

_NO_TIME = datetime.min.replace(tzinfo=UTC)
# ChatGPT is told to word a removal so, and may do it in the user's language.
_REMOVAL = re.compile(
    r"(?:please )?(?:forget|vergiss|oublie[rz]?|olvidar?|esque[cç]\w+|dimentica|забудь)\b|请?忘[记掉]", re.IGNORECASE
)
_OF_ALL = re.compile(r" (?:everything(?! (?:about|related to) (?!the user\W*$))|all (?:\w+ )?memories)", re.IGNORECASE)
_SHARE_NAMED = 0.6


class _Dated(NamedTuple):
    at: datetime
    text: str


class Memories:
    """A conversation may hold a copy of all saved memories, of "about me", and the writes that were made in it."""

    def __init__(self) -> None:
        self._newest: dict[str, _Dated] = {}
        self._ever_saved: set[str] = set()
        self._writes: set[_Dated] = set()
        self._private: set[str] = set()
        self._unsaved = 0

    @property
    def is_empty(self) -> bool:
        return not (self._ever_saved or self._writes)

    def read(self, nodes: Mapping[str, Any], shown: Sequence[str], started: object, withheld: Collection[str]) -> None:
        """`shown` has the keys of the branch that the user saw, and `withheld` those that were off the record."""
        answers = {node.get("parent"): node.get("message") or {} for node in nodes.values()}
        others = [key for key in nodes.keys() - set(shown) if nodes[key].get("message")]
        at, is_private = past_time(started) or _NO_TIME, False
        for place, key in enumerate([*shown, *others]):
            message = nodes[key]["message"]
            body, at = message.get("content") or {}, past_time(message.get("create_time") or "") or at
            is_private = key in withheld if message["author"]["role"] == USER else is_private
            if body.get("content_type") == "user_editable_context":
                typed = (message.get("metadata") or {}).get("user_context_message_data") or {}
                self._keep("about", at, typed.get("about_user_message") or _unwrapped(body.get("user_profile")))
                self._keep("style", at, typed.get("about_model_message") or _unwrapped(body.get("user_instructions")))
            elif body.get("model_set_context"):
                self._keep("saved", at, body["model_set_context"])
                self._ever_saved.update(fact_key(fact.text) for fact in numbered_entries(body["model_set_context"]))
            elif (message.get("recipient") or "").partition(".")[0] == "bio":
                text = (body.get("text") or "\n".join(body.get("parts") or ())).strip()
                self._private |= {fact_key(text)} if is_private else set()
                # A removal counts on any branch.
                is_wanted = _REMOVAL.match(text) or (place < len(shown) and not is_private)
                if is_wanted and 0 < len(text) <= limits.FACT_CHARS and _was_saved(answers.get(key, {})):
                    self._writes.add(_Dated(at, text))
                else:
                    self._unsaved += 1

    def facts(self) -> Iterator[Item]:
        copied_at, copy = self._newest.get("saved", (_NO_TIME, ""))
        saved = {fact_key(fact.text): fact for fact in numbered_entries(copy)}
        ever = set(self._ever_saved)
        for at, text in sorted(self._writes):
            removal = _REMOVAL.match(text)
            ever |= set() if removal else {fact_key(text)}
            if copy and at < copied_at:
                continue
            if not removal:
                saved[fact_key(text)] = fact_of(text, "a saved memory", None if at is _NO_TIME else at)
                continue
            meant = _meant_by(text[removal.end() :], saved)
            saved = {key: fact for key, fact in saved.items() if key not in meant}
            if fact_key(text) not in self._private:  # only the words can be compared, so the user is to check
                yield Note("Requests to ChatGPT to forget, which may have meant more or other memories", text)
        yield from (fact for key, fact in saved.items() if key not in self._private)
        yield Skipped(DELETED, times=len(ever - saved.keys()))
        yield Skipped("memories that were not saved there, or were off the record", times=self._unsaved)
        for kind, title in (("about", ""), ("style", "How to answer")):
            at, text = self._newest.get(kind, (_NO_TIME, ""))
            for item in facts_in(text, is_markdown=False, title=title, has_filler=False):
                yield replace(item, learned_at=at) if isinstance(item, Fact) and at is not _NO_TIME else item

    def _keep(self, kind: str, at: datetime, text: str) -> None:
        if kind not in self._newest or at > self._newest[kind].at:
            self._newest[kind] = _Dated(at, text)


def _meant_by(request: str, saved: Mapping[str, Fact]) -> list[str]:
    """All of them, or the one whose words are the most alike, or none."""
    if _OF_ALL.match(request):
        return list(saved)
    named, words = content(request) - content("user"), {key: content(key) - content("user") for key in saved}
    near = [key for key, own in words.items() if len(named & own) >= max(_SHARE_NAMED * min(len(named), len(own)), 1)]
    return sorted(near, key=lambda key: len(named & words[key]) / len(named | words[key]))[-1:]


def _unwrapped(text: str | None) -> str:
    """The user's words stand in a fence, within instructions to the model."""
    inside = (text or "").partition("```")[2].rpartition("```")[0]
    return (inside or text or "").rpartition("explicit or meta way!")[2]


def _was_saved(answer: Any) -> bool:
    if (answer.get("author") or {}).get("role") != "tool":
        return True
    about, said = answer.get("metadata") or {}, "".join((answer.get("content") or {}).get("parts") or ())
    if "pending" in said:
        return bool((about.get("pending_memory_info") or {}).get("confirm_result"))
    return not about.get("memory_write_failure_reason") and (not said or said.startswith("Model set context"))

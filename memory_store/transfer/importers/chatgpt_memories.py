"""Works out what ChatGPT remembered last, from the traces of its memory in an export's conversations."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ltm.memory_store.language.words import content
from ltm.memory_store.records import USER, Fact, fact_key
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.importers.chatgpt_pasted import numbered_entries
from ltm.memory_store.transfer.items import DELETED, Item, Skipped
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.rows import fact_of

_NO_TIME = datetime.min.replace(tzinfo=UTC)
_FORGET = "forget "  # how ChatGPT is told to word a removal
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
        self._unsaved = 0

    @property
    def is_empty(self) -> bool:
        return not (self._ever_saved or self._writes)

    def read(self, messages: Mapping[str, Any], started: object, withheld: Collection[str]) -> None:
        """`withheld` has the keys of the user's messages that were off the record."""
        at, is_private = past_time(started) or _NO_TIME, False
        answers: dict[str, Any] = dict(zip(messages, list(messages.values())[1:], strict=False))
        for key, message in messages.items():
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
                if text and _was_saved(answers.get(key, {})) and not is_private:
                    self._writes.add(_Dated(at, text))
                else:
                    self._unsaved += 1

    def facts(self) -> Iterator[Item]:
        copied_at, copy = self._newest.get("saved", (_NO_TIME, ""))
        saved = {fact_key(fact.text): fact for fact in numbered_entries(copy)}
        ever = set(self._ever_saved)
        for at, text in sorted(self._writes):
            is_a_removal, is_in_the_copy = text.casefold().startswith(_FORGET), bool(copy) and at < copied_at
            ever |= set() if is_a_removal else {fact_key(text)}
            if is_a_removal and not is_in_the_copy:
                named = content(text[len(_FORGET) :]) - content("user")
                shares = {key: len(named & content(fact.text)) / max(len(named), 1) for key, fact in saved.items()}
                saved = {key: fact for key, fact in saved.items() if shares[key] < _SHARE_NAMED}
            elif not is_in_the_copy:
                saved[fact_key(text)] = fact_of(text, "a saved memory", None if at is _NO_TIME else at)
        yield from saved.values()
        yield Skipped(DELETED, times=len(ever - saved.keys()))
        yield Skipped("memories that were not saved there, or were off the record", times=self._unsaved)
        for kind, title in (("about", ""), ("style", "How to answer")):
            at, text = self._newest.get(kind, (_NO_TIME, ""))
            for item in facts_in(text, is_markdown=False, title=title, has_filler=False):
                yield replace(item, learned_at=at) if isinstance(item, Fact) and at is not _NO_TIME else item

    def _keep(self, kind: str, at: datetime, text: str) -> None:
        if kind not in self._newest or at > self._newest[kind].at:
            self._newest[kind] = _Dated(at, text)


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

"""Finding what is relevant, in the user's memory and the spaces that it was given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from ltm import telemetry
from ltm.api.base import Api, in_a_thread
from ltm.memory_store import limits
from ltm.memory_store.facts.labels import Day, Filter, Tags
from ltm.memory_store.messages.conversations import checked_name
from ltm.memory_store.records import Context, FactHit, MessageHit


class SearchApi(Api):
    def search(
        self,
        query: str,
        k: int = 10,
        *,
        at: datetime | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        since: Day = None,
        until: Day = None,
    ) -> list[FactHit]:
        """The facts relevant to `query`, best first. `at` is when it is asked, for expiry and for "last May"."""
        limits.checked_number(k, "`k`", 1, limits.HITS)
        text, today = _query(query), limits.checked_time(at, "`at`").date()
        where = Filter.of(tags, metadata, since, until)
        with telemetry.span("ltm.search") as counts:
            hits = self._wiring.recall.facts(text, k, today, where) if text else []
            counts["ltm.facts"] = len(hits)
        return hits

    def search_messages(
        self, query: str, k: int = 10, *, session: str | None = None, at: datetime | None = None
    ) -> list[MessageHit]:
        """The kept messages relevant to `query`, best first; with `session`, of that conversation alone."""
        limits.checked_number(k, "`k`", 1, limits.HITS)
        text, today = _query(query), limits.checked_time(at, "`at`").date()
        session = None if session is None else checked_name(session, "The session")
        with telemetry.span("ltm.search") as counts:
            hits = self._wiring.recall.messages(text, k, today, session=session) if text else []
            counts["ltm.messages"] = len(hits)
        return hits

    def context(
        self,
        message: str,
        *,
        budget: int = limits.CONTEXT_TOKENS,
        seen: Iterable[str] = (),
        messages: bool = True,
        at: datetime | None = None,
        tags: Tags = None,
        metadata: Mapping[str, Any] | None = None,
        since: Day = None,
        until: Day = None,
    ) -> Context:
        """What to put in a prompt for this message, in at most `budget` tokens.

        `seen` holds the messages that the prompt has already. Without `messages`, no conversation is quoted.
        """
        from ltm.agents.chat.choosing import Chooser, context_for

        limits.checked_number(budget, "`budget`", 1, limits.MOST_CONTEXT_TOKENS)
        said, today = _query(message, "The message"), limits.checked_time(at, "`at`").date()
        chooser = Chooser(self._wiring.recall, today, where=Filter.of(tags, metadata, since, until), quotes=messages)
        known = {text.strip() for text in ([seen] if isinstance(seen, str) else seen or ()) if isinstance(text, str)}
        with telemetry.span("ltm.recall") as counts:
            context = context_for(chooser, self._wiring.resources.prompts, said, known, budget)
            counts.update({"ltm.facts": len(context.facts), "ltm.messages": len(context.messages)})
        return context

    asearch, asearch_messages, acontext = in_a_thread(search), in_a_thread(search_messages), in_a_thread(context)


def _query(query: str, what: str = "The query") -> str:
    """Blank is no error: a search box is often empty."""
    is_blank = isinstance(query, str) and not query.replace("\ufeff", "").strip()
    return "" if is_blank else limits.checked_text(query, what, limits.MESSAGE_CHARS)

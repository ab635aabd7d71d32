"""Named texts and files that agents made, recalled by name or by meaning."""

import asyncio
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from ltm.memories.base import PromptMemory
from ltm.memory_store import files, limits
from ltm.memory_store.errors import NotFoundError
from ltm.memory_store.facts.lookup import phrase_matcher
from ltm.memory_store.language.budget import estimate_tokens, shortened
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.messages.conversations import checked_name
from ltm.memory_store.records import ARTIFACTS, Message, with_offset
from ltm.prompts import as_data

_RECALLED = 3
_NAMES_LISTED = 30


class ArtifactMemory(PromptMemory):
    """They are kept as messages, each under its name, so that search, masking, export and erasure reach them."""

    class Config(PromptMemory.Config):
        memory_key: str = "artifacts"

    def put(self, name: str, content: str | Path) -> None:
        """Keep a text, or what a text file holds now, in place of any with that name."""
        text = files.decode(files.read_bytes(content), content) if isinstance(content, Path) else content
        limits.checked_text(text, "An artifact", limits.MESSAGE_CHARS)
        message = Message(
            checked_name(name, "An artifact's name"), self._shelf, self._context.agent, text, with_offset()
        )
        self._context.deps.store.conversations.put(message)
        if mask_secrets(text) != text:
            self._context.notify(f'What looks like a secret was masked in the artifact "{message.id}".')

    def get(self, name: str) -> str:
        kept = self._all()
        if name not in kept:
            raise NotFoundError(f'There is no artifact "{name}". There are: {", ".join(list(kept)[-_NAMES_LISTED:])}.')
        return kept[name].text

    def tools(self) -> list[Callable[..., Any]]:
        def save_artifact(name: Annotated[str, "Such as plan.md"], text: str) -> str:
            """Keep a document or a piece of code under a name, for later."""
            self.put(name, text)
            return f"Kept as {name}."

        def read_artifact(name: str) -> str:
            """Read the whole of an artifact."""
            return self.get(name)

        return [save_artifact, read_artifact]

    async def load(self, message: str) -> str:
        return await asyncio.to_thread(self._text, message)

    @property
    def _shelf(self) -> str:
        return self.session + ARTIFACTS

    def _all(self) -> dict[str, Message]:
        deps = self._context.deps
        stale = deps.recall.stale()
        every = deps.store.conversations.messages(self._shelf)
        return {kept.id: kept for kept in every if stale.status(kept) != "forgotten"}

    def _text(self, message: str) -> str:
        recall, kept = self._context.deps.recall, self._all()
        if not kept:
            return ""
        named = [name for name in kept if phrase_matcher(name)(message)]
        hits = {hit.id: hit.passage for hit in recall.messages(message, _RECALLED, date.today(), session=self._shelf)}
        chosen = [name for name in dict.fromkeys([*named, *hits]) if name in kept][:_RECALLED]
        listing = shortened(as_data(f"Artifacts: {', '.join(list(kept)[-_NAMES_LISTED:])}"), self.tokens // 4)
        room = (self.tokens - estimate_tokens(listing)) // max(len(chosen), 1)
        parts = [listing]
        for name in chosen:
            text = kept[name].text if estimate_tokens(kept[name].text) <= room or name in named else hits[name]
            parts.append(shortened(f"--- {as_data(name)}\n{text.replace('</memory', '&lt;/memory')}", room - 2))
        return "\n".join(parts)

"""Records what the models answer during a replay, and gives the same answers later with no model."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ltm.memory_store import files
from ltm.memory_store.errors import ContextOverflowError, ModelError, StoreError, ToolsUnsupportedError
from ltm.memory_store.search.embedder import Embedder, TextEncoder, Vectors
from ltm.models.chat.client import Emit, Transport
from ltm.models.chat.hints import Hints
from ltm.models.chat.replies import Reply
from ltm.models.chat.requests import Json, wire_calls

VERSION = 1
_AGAIN = "Record it again with --record."
_STALE = f"The recording does not fit what the agents ask now: a prompt, a setting or ltm has changed. {_AGAIN}"
_FAILURES = {kind.__name__: kind for kind in (ToolsUnsupportedError, ContextOverflowError, ModelError)}


class Recording:
    """Stands in for both the chat model and the encoders. With real ones given, it records them."""

    name = "recording"

    def __init__(self, data: Json, real: tuple[Transport, TextEncoder] | None = None) -> None:
        self.data: Json = {"version": VERSION, "replies": [], "encodings": {}} | data
        self._real = real
        self._played, self._is_stale = 0, False

    @classmethod
    def load(cls, path: Path) -> "Recording":
        try:
            data = json.loads(files.decode(files.read_bytes(path), path))
            if data["version"] != VERSION or not {"script", "at", "settings"} <= set(data):
                raise ValueError
        except StoreError as error:
            raise StoreError(f"{error} Make the recording with --record.") from None
        except (KeyError, TypeError, ValueError):
            raise StoreError(f"{path} is not a recording that this ltm can play. {_AGAIN}") from None
        return cls(data)

    def save(self, path: Path) -> None:
        try:
            path.write_text(json.dumps(self.data, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        if self._real:
            self._record_reply(self._real[0], request, hints)
        replies = self.data["replies"]
        # Not a ModelError, which the agents would work around.
        if self._played >= len(replies) or replies[self._played].get("asked") != _digest(request):
            self._is_stale = True
            raise StoreError(_STALE)
        self._played += 1
        if failure := replies[self._played - 1].get("failure"):
            raise _FAILURES[failure["kind"]](failure["message"])
        emit({"choices": [replies[self._played - 1]]})

    def require_played(self) -> None:
        if self._is_stale or self._played < len(self.data["replies"]):
            raise StoreError(_STALE)

    def embed(self, texts: Sequence[str]) -> Vectors | None:
        rows = []
        for text in texts:
            key = json.dumps(["embed", text], ensure_ascii=False)
            if self._real:
                self.keep(key, self._real[1].embed([text]))
            rows.append(self.kept(key))
        return None if any(row is None for row in rows) else np.stack(rows)

    def embedder(self, real: Embedder) -> Embedder:
        return _RecordedEmbedder(self, real if self._real else None)

    def _record_reply(self, transport: Transport, request: Json, hints: Hints) -> None:
        reply = Reply()

        def collect(event: Json) -> bool:
            reply.take(event)
            return False

        asked = {"agent": hints.agent, "asked": _digest(request)}
        try:
            transport.send(request, hints, collect)
        except ModelError as error:  # the agents may go on after it, and must do so in playback too
            self.data["replies"].append(asked | {"failure": {"kind": type(error).__name__, "message": str(error)}})
            self._played += 1
            raise
        message = {"content": reply.text} | (wire_calls(calls) if (calls := reply.calls) else {})
        asked |= {"error": reply.error} if reply.error else {}
        self.data["replies"].append(asked | {"message": message, "finish_reason": reply.finish_reason})

    def keep(self, key: str, values: Any) -> None:
        self.data["encodings"][key] = (
            None if values is None else base64.b64encode(values.astype("<f2").tobytes()).decode()
        )

    def kept(self, key: str) -> Any:
        if key not in self.data["encodings"]:
            self._is_stale = True
            raise StoreError(_STALE)
        packed = self.data["encodings"][key]
        return packed and np.frombuffer(base64.b64decode(packed), "<f2").astype(np.float32)


def _digest(request: Json) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:16]


class _RecordedEmbedder:
    """Stands in for the model that search embeds with."""

    name, can_change = "a recording", False

    def __init__(self, recording: Recording, real: Embedder | None) -> None:
        self._recording, self._real = recording, real
        if real:
            recording.data["english_only"] = real.english_only
        self.english_only = bool(recording.data.get("english_only"))

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vectors:
        keys = [json.dumps(["search", as_query, text], ensure_ascii=False) for text in texts]
        if self._real:
            for key, vector in zip(keys, self._real.embed(texts, as_query=as_query), strict=True):
                self._recording.keep(key, vector)
        return np.stack([self._recording.kept(key) for key in keys])

"""A GGUF model run on this machine by llama.cpp, loaded once however many memories use it."""

import atexit
import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ltm.memory_store.errors import LtmError, ModelError
from ltm.models.chat import tool_emulation
from ltm.models.chat.client import Emit
from ltm.models.chat.hints import Hints
from ltm.models.chat.llama_process import LlamaProcess
from ltm.models.chat.requests import Json, wire_messages
from ltm.models.chat.turns import Turns

# Each agent has a prompt cache of its own, so that taking turns costs neither of them its prefix.
_SLOTS = {"conversing": 0, "manager": 1}
ADAPTERS = {"conversing": Path(__file__).with_name("chat.gguf"), "manager": Path(__file__).with_name("manager.gguf")}
"""Made by `python -m training`."""
_PREFIXES_KEPT = 8
_SAMPLING = {"temperature": 0, "repeat_penalty": 1.0}
_STREAMING = {"stream": True, "return_progress": True, "stream_options": {"include_usage": True}}

_engines: dict[tuple[Path, int, bool], "_Engine"] = {}
_loading = threading.Lock()


class Embedded:
    def __init__(
        self,
        name: str,
        weights: Callable[[], Path],
        context: int,
        has_adapters: bool,
        cache: Path,
        notify: Callable[[str], None],
    ) -> None:
        self.name, self._notify, self._has_told = name, notify, False
        self._weights, self._context, self._cache = weights, context, cache
        self._has_adapters = has_adapters
        self._engine: _Engine | None = None

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        engine = self._loaded()
        if "tools" not in request or engine.calls_tools:
            engine.send(request, hints, emit)
        elif tool_emulation.is_wanted(request, hints):
            tool_emulation.send(engine.send, request, hints, emit)
        else:
            self.offer_tools()
            engine.send(tool_emulation.without_tools(request), hints, emit)

    def offer_tools(self) -> bool:
        """Whether the model takes them. If not, the user is told, once."""
        if not (takes := self.calls_tools()) and not self._has_told:
            self._has_told = True
            self._notify(f"The assistant answers without tools. {self.name} cannot call them. Use another --model.")
        return takes

    def start_loading(self) -> None:
        """A failure is left for the first request, which meets it again."""

        def load() -> None:
            with suppress(LtmError, OSError):
                self._loaded()

        threading.Thread(target=load, daemon=True).start()

    def calls_tools(self) -> bool:
        return self._loaded().calls_tools

    def _loaded(self) -> "_Engine":
        with _loading:
            if self._engine is None or not self._engine.llama.is_running:
                key = (self._weights().resolve(), self._context, self._has_adapters)
                if key not in _engines or not _engines[key].llama.is_running:
                    _engines[key] = _Engine(*key, self._cache / "prompt-caches")
                self._engine = _engines[key]
            return self._engine


class _Engine:
    def __init__(self, path: Path, context: int, has_adapters: bool, prefixes: Path) -> None:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(f"{path} is not a GGUF file.")
        self._prefixes, self._has_adapters = prefixes, has_adapters
        adapters = list(ADAPTERS.values()) if has_adapters else []
        self._identity = [version("xllamacpp"), context]
        self._identity += [(str(each), each.stat().st_size, each.stat().st_mtime) for each in (path, *adapters)]
        self._turns = Turns()
        self._primed: dict[int, str] = {}
        with suppress(OSError):
            prefixes.mkdir(parents=True, exist_ok=True)
        self.llama = LlamaProcess(path, adapters, len(_SLOTS), context, prefixes)
        atexit.register(self.llama.close)
        self.calls_tools = bool(self.llama.manage("GET", "/props").get("chat_template_caps", {}).get("supports_tools"))

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        def work(emit: Emit) -> None:
            if not emit({}) and self._prime(hints, emit):
                self._complete(request | ({"grammar": hints.grammar} if hints.grammar else {}), hints, emit)

        if hints.agent == "manager":
            self._turns.in_background(work, emit)
        else:
            with self._turns.first():
                work(emit)

    def _complete(self, request: Json, hints: Hints, emit: Emit) -> bool:
        request = _SAMPLING | request | _STREAMING | {"id_slot": _SLOTS[hints.agent]}
        if self._has_adapters:  # a request that names no scale gets every adapter
            scales = (float(hints.adapted and agent == hints.agent) for agent in ADAPTERS)
            request["lora"] = [{"id": number, "scale": scale} for number, scale in enumerate(scales)]
        if hints.adapted and hints.agent == "manager":
            request["n_cache_reuse"] = 0  # a fact's state depends on the message before it, so it cannot be moved
        return self.llama.complete(request, emit)

    def _prime(self, hints: Hints, emit: Emit) -> bool:
        """Have the slot hold the prefix, from disk if an earlier run has read it. Returns False if cancelled."""
        slot, prefix = _SLOTS[hints.agent], wire_messages(hints.prefix)
        name = hashlib.sha256(json.dumps([self._identity, prefix, hints.adapted]).encode()).hexdigest()[:24] + ".bin"
        if not prefix or self._primed.get(slot) == name:
            return True
        saved = self._prefixes / name
        if self._has_adapters:  # a change of scales empties the slot, so it has to come first
            self._complete({"prompt": [0], "max_tokens": 1}, hints, lambda _: False)
        if not saved.exists() or not self.llama.manage("POST", f"/slots/{slot}?action=restore", name):
            # Erased first, so that nothing of an earlier conversation can reach the disk.
            self.llama.manage("POST", f"/slots/{slot}?action=erase")
            opening = {"messages": [*prefix, {"role": "user", "content": "Hi"}], "max_tokens": 1}
            if not self._complete(opening, hints, lambda _: emit({})):
                return False
            self._save(slot, saved)
        self._primed[slot] = name
        return True

    def _save(self, slot: int, saved: Path) -> None:
        staged = saved.with_suffix(f".{os.getpid()}.part")
        with suppress(OSError):  # without the file, the next run only starts more slowly
            if self.llama.manage("POST", f"/slots/{slot}?action=save", staged.name):
                staged.replace(saved)
            for old in sorted(self._prefixes.iterdir(), key=lambda path: path.stat().st_mtime)[:-_PREFIXES_KEPT]:
                old.unlink()

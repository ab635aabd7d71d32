"""A GGUF model run in this process by llama.cpp, loaded once however many memories use it."""

import atexit
import hashlib
import json
import os
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import xllamacpp

from ltm.memory_store.errors import ContextOverflowError, ModelError
from ltm.models.chat import tool_emulation
from ltm.models.chat.client import Emit
from ltm.models.chat.hints import Hints
from ltm.models.chat.requests import Json, wire_messages

# Each agent has a prompt cache of its own, so that taking turns costs neither of them its prefix.
_SLOTS = {"conversing": 0, "manager": 1}
ADAPTER = Path(__file__).with_name("manager.gguf")
"""The trained manager, made by `python -m training`."""
_PREFIXES_KEPT = 8
_SAMPLING = {"temperature": 0, "repeat_penalty": 1.0}

_engines: dict[tuple[Path, int, bool], "_Engine"] = {}
_loading = threading.Lock()


class Embedded:
    def __init__(self, weights: Callable[[], Path], context: int, has_trained_manager: bool, cache: Path) -> None:
        self._weights, self._context, self._cache = weights, context, cache
        self._has_trained_manager = has_trained_manager
        self._engine: _Engine | None = None

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        if "tools" in request and not self.calls_tools():
            tool_emulation.send(self._loaded().send, request, hints, emit)
        else:
            self._loaded().send(request, hints, emit)

    def calls_tools(self) -> bool:
        return self._loaded().calls_tools

    def _loaded(self) -> "_Engine":
        with _loading:
            if self._engine is None:
                key = (self._weights().resolve(), self._context, self._has_trained_manager)
                self._engine = _engines[key] = _engines.get(key) or _Engine(*key, self._cache / "prompt-caches")
            return self._engine


class _Engine:
    def __init__(self, path: Path, context: int, has_trained_manager: bool, prefixes: Path) -> None:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(f"{path} is not a GGUF file.")
        self._prefixes, self._has_trained_manager = prefixes, has_trained_manager
        self._identity = [str(path), path.stat().st_size, path.stat().st_mtime, context, xllamacpp.__version__]
        self._key = secrets.token_urlsafe()  # llama.cpp also listens on a loopback port
        self._busy = threading.Lock()
        self._closing = False
        self._primed: dict[int, str] = {}
        with suppress(OSError):
            prefixes.mkdir(parents=True, exist_ok=True)
        try:
            self._server: Any = xllamacpp.Server(self._parameters(path, context))
        except RuntimeError as error:
            raise ModelError(
                f"Cannot load {path}: {error}. It may be damaged, or too large for this machine."
            ) from error
        self.calls_tools = bool(self._manage("GET", "/props").get("chat_template_caps", {}).get("supports_tools"))

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        slot = _SLOTS[hints.agent]
        with self._busy:
            if self._closing or emit({}) or not self._prime(slot, wire_messages(hints.prefix), emit):
                return
            self._complete(request | ({"grammar": hints.grammar} if hints.grammar else {}), slot, emit, hints.adapted)

    def _parameters(self, path: Path, context: int) -> Any:
        parameters = xllamacpp.CommonParams()
        parameters.model.path = str(path)
        if self._has_trained_manager:
            parameters.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(str(ADAPTER), 1.0)]
        parameters.n_parallel = len(_SLOTS)
        parameters.n_ctx = context * len(_SLOTS)
        parameters.kv_unified = False
        parameters.n_batch = parameters.n_ubatch = 64  # Ctrl-C is noticed between batches
        parameters.n_cache_reuse = 16  # text after a cut, such as dropped turns, need not be read again
        parameters.cache_ram_mib = 0
        parameters.cache_idle_slots = False
        # Weights are repacked for the CPU on loading, so a mapped file would count twice.
        parameters.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
        parameters.fit_params = parameters.warmup = parameters.ui = parameters.endpoint_slots = False
        parameters.verbosity = -1
        parameters.api_keys = [self._key]
        parameters.default_template_kwargs = {"enable_thinking": "false"}
        if self._prefixes.is_dir():
            parameters.slot_save_path = str(self._prefixes) + os.sep
        return parameters

    def _complete(self, request: Json, slot: int, emit: Emit, adapted: bool = False) -> bool:
        """Returns whether it ran to the end."""
        errors: list[Any] = []
        stopped = False

        def on_chunks(chunks: Any) -> bool:
            nonlocal stopped
            for chunk in chunks if isinstance(chunks, list) else [chunks]:
                if isinstance(chunk, dict) and ("error" in chunk or "code" in chunk):
                    errors.append(chunk.get("error", chunk))
                elif isinstance(chunk, dict):
                    stopped = emit(chunk) or self._closing
            return stopped

        streaming = {"stream": True, "return_progress": True, "stream_options": {"include_usage": True}}
        if self._has_trained_manager:  # a request that names no scale gets the adapter
            request = request | {"lora": [{"id": 0, "scale": float(adapted)}]}
        if adapted:  # a fact's state depends on the message before it, so it cannot be moved behind another
            request = request | {"n_cache_reuse": 0}
        try:
            self._server.handle_chat_completions(_SAMPLING | request | streaming | {"id_slot": slot}, on_chunks)
        except RuntimeError as error:
            errors.append({"message": str(error)})
        for failure in errors:
            kind = ContextOverflowError if "context" in str(failure).lower() else ModelError
            raise kind(f"The embedded model failed: {failure.get('message', failure)}")
        return not stopped

    def _prime(self, slot: int, prefix: list[Json], emit: Emit) -> bool:
        """Have the slot hold `prefix`, from disk if an earlier run has read it. Returns False if cancelled."""
        name = hashlib.sha256(json.dumps([self._identity, prefix]).encode()).hexdigest()[:24] + ".bin"
        if not prefix or self._primed.get(slot) == name:
            return True
        saved = self._prefixes / name
        if not saved.exists() or not self._manage("POST", f"/slots/{slot}?action=restore", name):
            # Erased first, so that nothing of an earlier conversation can reach the disk.
            self._manage("POST", f"/slots/{slot}?action=erase")
            opening = {"messages": [*prefix, {"role": "user", "content": "Hi"}], "max_tokens": 1}
            if not self._complete(opening, slot, lambda _: emit({})):
                return False
            self._save(slot, saved)
        self._primed[slot] = name
        return True

    def _save(self, slot: int, saved: Path) -> None:
        staged = saved.with_suffix(f".{os.getpid()}.part")
        with suppress(OSError):  # without the file, the next run only starts more slowly
            if self._manage("POST", f"/slots/{slot}?action=save", staged.name):
                staged.replace(saved)
            for old in sorted(self._prefixes.iterdir(), key=lambda path: path.stat().st_mtime)[:-_PREFIXES_KEPT]:
                old.unlink()

    def _manage(self, method: str, route: str, filename: str | None = None) -> Json:
        """What the Python binding leaves to the HTTP port. Empty on failure."""
        connection = HTTPConnection(self._server.listening_address.removeprefix("http://"), timeout=120)
        try:
            body = json.dumps({"filename": filename}) if method == "POST" else None
            connection.request(
                method, route, body, {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
            )
            response = connection.getresponse()
            return dict(json.loads(response.read())) if response.status == 200 else {}
        except (OSError, HTTPException, ValueError):
            return {}
        finally:
            connection.close()

    def close(self) -> None:
        """llama.cpp crashes if the interpreter ends while it is computing."""
        self._closing = True
        with self._busy:
            self._server = None


@atexit.register
def _close_engines() -> None:
    if _loading.acquire(timeout=10):
        for engine in _engines.values():
            engine.close()

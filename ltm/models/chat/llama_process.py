"""llama.cpp in a child process. In this one, loading a model would hold the interpreter's lock and freeze typing."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from ltm.memory_store.errors import ContextOverflowError, ModelError

# Threads that spin while they wait starve each other on a busy machine. With no spin, an idle one is a quarter slower.
_SHORT_SPIN = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "300"}


class LlamaProcess:
    """It takes one request at a time, and ends when this process does."""

    def __init__(self, model: Path, adapters: Sequence[Path], slots: int, context: int, prefixes: Path) -> None:
        self._key = secrets.token_urlsafe()  # llama.cpp also listens on a loopback port
        self._child = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("llama_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_SHORT_SPIN | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            encoding="utf-8",
            start_new_session=True,  # Ctrl-C is for this process
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        files = {"model": str(model), "adapters": list(map(str, adapters))}
        files["prefixes"] = f"{prefixes}{os.sep}" if prefixes.is_dir() else ""
        answer = self._exchange(files | {"slots": slots, "context": context, "key": self._key})
        if "address" not in answer:
            self.close()
            raise ModelError(
                f"Cannot load {model}: {answer['error']}. It may be damaged, or too large for this machine."
            )
        self._address = answer["address"].removeprefix("http://")

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def complete(self, request: dict[str, Any], emit: Callable[[dict[str, Any]], bool]) -> bool:
        """Returns whether it ran to the end."""
        errors, stopped = [], False
        try:
            answer = self._exchange(request)
            while "chunks" in answer:
                for chunk in (chunk for chunk in answer["chunks"] if isinstance(chunk, dict)):
                    if "error" in chunk or "code" in chunk:
                        errors.append(chunk.get("error", chunk))
                    else:
                        stopped = emit(chunk) or stopped
                answer = self._exchange(stopped)
        except BaseException:  # or the next request would get the rest of this answer
            self.close()
            raise
        for failure in errors or ([{"message": answer["error"]}] if "error" in answer else []):
            kind = ContextOverflowError if "context" in str(failure).lower() else ModelError
            raise kind(f"The embedded model failed: {failure.get('message', failure)}.".replace("..", "."))
        return not stopped

    def manage(self, method: str, route: str, filename: str | None = None) -> dict[str, Any]:
        """What the Python binding leaves to the HTTP port. Empty on failure."""
        connection = HTTPConnection(self._address, timeout=120)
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
        self._child.kill()
        self._child.wait()

    def _exchange(self, message: object) -> dict[str, Any]:
        assert self._child.stdout
        with suppress(OSError):
            print(json.dumps(message), file=self._child.stdin, flush=True)
        line = self._child.stdout.readline()
        return dict(json.loads(line)) if line else {"error": f"its process ended with status {self._child.wait()}"}

"""How the hook starts its two other processes, and talks to the resident one."""

import hashlib
import json
import os
import socket
import stat
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ltm.memory import Memory
from ltm.memory_store import files
from ltm.settings import Settings


def start(name: Literal["resident", "learner"], handed_over: Mapping[str, Any]) -> None:
    """It outlives the hook, and Claude Code too."""
    import subprocess

    # A pipe would make the hook wait for its reader. This file has no name.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        json.dump(handed_over, file, default=str)
        file.seek(0)
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"ltm.coding.{name}"],  # -P: import nothing from the working folder
            stdin=file,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def open_memory(given: Mapping[str, Any]) -> Memory:
    return Memory(notify=lambda _: None, dotenv=False, **given)


def address_for(settings: Settings) -> str | None:
    """A socket that only this user can reach, for just these settings and this installation. Windows has none."""
    if not hasattr(socket, "AF_UNIX"):
        return None
    folder = Path(tempfile.gettempdir(), f"ltm-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        about = folder.lstat()
        if stat.S_ISDIR(about.st_mode) and about.st_uid == os.getuid() and not about.st_mode & 0o077:
            keys = (settings.store, settings.api_key, settings.embeddings_key)
            identity = repr((settings, keys, sys.executable, files.stamp(Path(__file__))))
            return str(folder / hashlib.sha256(os.fsencode(identity)).hexdigest()[:20])
    return None


def ask(address: str | None, order: Mapping[str, Any], seconds: float) -> tuple[bool, Any]:
    """Whether the resident process has the order, and its answer if that came in time."""
    if address is None:
        return False, None
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        try:
            connection.connect(address)
            connection.sendall(json.dumps(order).encode() + b"\n")
        except OSError:
            return False, None
        try:
            with connection.makefile("rb") as reader:
                return True, json.loads(reader.readline())
        except TimeoutError:
            return True, None
        except (OSError, ValueError):  # it was just ending
            return False, None

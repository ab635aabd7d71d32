"""Runs the user's editor."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from ltm.memory_store.errors import StoreError


def open_in_editor(path: Path) -> None:
    installed = next(filter(shutil.which, ("nano", "vi", "notepad")), "vi")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or installed
    try:
        command = [editor] if shutil.which(editor) else shlex.split(editor, posix=os.name != "nt")
        status = subprocess.run([*command, str(path)], check=False).returncode
    except (OSError, ValueError) as error:
        raise StoreError(f"Cannot run the editor {editor!r}: {error}. Set $EDITOR.") from error
    if status:
        raise StoreError(f"The editor ended with status {status}, so nothing was changed.")

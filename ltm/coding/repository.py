"""Which space belongs to the repository that a folder is in."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ltm.memory_store.owners import private_ending


def space_of(folder: Path, user: str) -> str:
    """The user is part of it, since a space is open to all users of a store and these are one person's words."""
    root = _root(folder.resolve())
    digest = hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:6]
    name = re.sub(r"[^\w.-]+", "-", root.name)[:40].strip("-.")
    return f"{name or 'repository'}-{digest}{private_ending(user)}"


def _root(folder: Path) -> Path:
    for each in (folder, *folder.parents):
        # Some keep their dotfiles in git, which does not make all that they have one project.
        if (each / ".git").exists() and (each == folder or each != Path.home()):
            return _main_checkout(each)
    started_in = Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder).resolve()
    return started_in if folder.is_relative_to(started_in) else folder


def _main_checkout(root: Path) -> Path:
    """All worktrees of a repository share its space."""
    with suppress(OSError, ValueError):
        own = root / (root / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        common = (own / (own / "commondir").read_text(encoding="utf-8").strip()).resolve()
        return common.parent if common.name == ".git" else common
    return root

"""ChatGPT's export: its archive, and the tree in which it keeps a conversation."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import ASSISTANT, USER
from ltm.memory_store.transfer.importers.base import parse_json_items

_SPOKEN_CONTENT = ("text", "multimodal_text")
_CONVERSATIONS_FILE = re.compile(r"(^|/)conversations(-\d+)?\.json$")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)


def conversations_in(path: Path) -> Iterator[Any]:
    """A large export has several files of them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _CONVERSATIONS_FILE.search(member.filename)]
            if not members:
                raise InvalidInputError("it is an archive with no conversations.json in it.")
            if sum(member.file_size for member in members) > limits.JSON_BYTES:
                raise InvalidInputError(f"its conversations are past the limit of {limits.JSON_BYTES // 10**6} MB.")
            for member in members:
                yield from parse_json_items(files.decode(archive.read(member), member.filename))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidInputError(f"the archive cannot be read ({error}).") from None


def shown_branch(conversation: dict[str, Any], left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    """ChatGPT keeps a tree, with a branch for each edit and each regenerated reply. The user last saw one of them."""
    nodes = conversation["mapping"]
    key: Any = conversation.get("current_node")
    if key not in nodes:
        key = next((key for key in reversed(nodes) if not nodes[key].get("children")), None)
    branch: dict[str, Any] = {}
    while key in nodes and key not in branch:
        branch[key] = nodes[key].get("message")
        key = nodes[key].get("parent")
    left_out["replaced by an edit or a new reply"] += sum(
        bool(nodes[key].get("message")) for key in nodes.keys() - branch
    )
    for key, message in reversed(branch.items()):
        if not message:
            continue
        content, role = message.get("content") or {}, message["author"]["role"]
        is_spoken = (
            role in (USER, ASSISTANT)
            and content.get("content_type", "text") in _SPOKEN_CONTENT
            and message.get("recipient") in ("all", None)
            and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        )
        parts = content.get("parts") if is_spoken else None
        yield {"id": key, "role": role, "content": parts, "create_time": message.get("create_time")}

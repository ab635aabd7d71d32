"""Reads a file to import. Each format has one module here, with a `read` that is listed in `IMPORTERS`."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.transfer.importers import (
    chatgpt,
    csv_table,
    json_chats,
    json_facts,
    ltm_json,
    memory_file,
    text_list,
)
from ltm.memory_store.transfer.importers.base import JSON_SUFFIXES, Imported, Source

IMPORTERS: tuple[Callable[[Source], Imported | None], ...] = (
    memory_file.read,
    json_chats.read,
    ltm_json.read,
    json_facts.read,
    csv_table.read,
)
"""Each returns None for a file of another format. The first that reads it wins, and what none reads is a list."""


def read_file(path: Path, encoding: str | None = None) -> Imported:
    try:
        if chatgpt.is_archive(path):
            found = json_chats.read_conversations(chatgpt.conversations_in(path))
        else:
            source = _source(path, encoding)
            found = next(filter(None, (read(source) for read in IMPORTERS)), None) or text_list.read(source)
    except InvalidInputError as error:
        raise StoreError(f"Cannot import {path}: {error} Nothing was imported.") from None
    if not found.facts and not found.conversations:
        found.notes.append(f"{path} holds no facts and no messages.")
    # Like `add`, an import is the user's own command; but they may not know what another tool kept.
    masked = (mask_secrets(fact.text) for fact in found.facts)
    found.notes += (f'This seems to hold a secret, which erase can remove: "{each}"' for each in masked if MASK in each)
    found.facts = [replace(fact, source=fact.source and mask_secrets(fact.source)) for fact in found.facts]
    found.history = [replace(change, said=change.said and mask_secrets(change.said)) for change in found.history]
    return found


def _source(path: Path, encoding: str | None) -> Source:
    suffix = path.suffix.lower()
    data = files.read_bytes(path, limit=limits.JSON_BYTES if suffix in JSON_SUFFIXES else limits.FILE_BYTES)
    try:
        text = files.decode(data, path, encoding)
    except StoreError as error:
        raise StoreError(f"{error} Or name its encoding, as in --encoding windows-1252.") from None
    pipe_format.refuse_conflict(text, path)
    fenced = re.fullmatch(r"\s*```\w*\s*?\n(.*)```\s*", text, re.DOTALL)  # as copied out of a chat
    return Source("\n" + fenced[1] if fenced else text, suffix)

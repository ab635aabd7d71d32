"""Tells what a file to import holds, and reads the facts of our own exports, of lists, and of mem0's JSON."""

import csv
import io
import re
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.records import Change, Edit, Fact, Origin, Reason, with_offset
from ltm.memory_store.transfer.export import FORMULA, JSON_VERSION, MARKDOWN_MARK
from ltm.memory_store.transfer.importers import chats
from ltm.memory_store.transfer.importers.json_items import json_items

_TEXT_FIELDS = ("text", "memory", "fact", "facts", "memories")
_LIST_FIELDS = ("facts", "results", "memories")
_DELIMITERS = ",;\t|"
_JSON_SUFFIXES = (".json", ".jsonl")
_CONVERSATIONS_FILE = re.compile(r"(^|/)conversations(-\d+)?\.json$")
_ITEMS_SNIFFED = 5
_TITLE_ROWS = 20
_FACT_ID = re.compile(r"f[0-9a-f]{7}")
_BULLET = re.compile(r"\s*(?:[-*+–—]\s+(?:\[[ xX]\]\s+)?|[•◦▪‣·●]\s*|\d{1,6}[.)]\s+)")
_NOT_A_FACT = re.compile(r"\s*(#{1,6}\s[^:]*:?|<!--.*-->|[-*_=]{3,}|```.*|[-*+•])?\s*")
_DATE_STAMP = re.compile(r"\[(\d{4}-\d\d-\d\d)\][.:]?\s*(?:-\s+)?")


@dataclass
class Imported:
    facts: list[Fact]
    """A fact that brings no id has an empty one."""
    past: list[Change]
    notes: list[str]
    pins: dict[str, bool] = field(default_factory=dict)
    transcripts: chats.Transcripts = field(default_factory=chats.Transcripts)


def read_file(path: Path, encoding: str | None = None) -> Imported:
    try:
        found = (
            _read_archive(path)
            if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)
            else _read_text(path, encoding)
        )
    except InvalidInputError as error:
        raise StoreError(f"Cannot import {path}: {error} Nothing was imported.") from None
    found.notes += found.transcripts.notes
    if not found.facts and not found.transcripts.conversations:
        found.notes.append(f"{path} holds no facts and no messages.")
    # Like `add`, an import is the user's own command; but they may not know what another tool kept.
    masked = (mask_secrets(fact.text) for fact in found.facts)
    found.notes.extend(
        f'This seems to hold a secret, which erase can remove: "{text}"' for text in masked if MASK in text
    )
    found.facts = [replace(fact, source=fact.source and mask_secrets(fact.source)) for fact in found.facts]
    found.past = [replace(change, said=change.said and mask_secrets(change.said)) for change in found.past]
    return found


def _read_archive(path: Path) -> Imported:
    """ChatGPT's export, as it is downloaded. A large one has several files of conversations."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _CONVERSATIONS_FILE.search(member.filename)]
            if not members:
                raise InvalidInputError("it is an archive with no conversations.json in it.")
            if sum(member.file_size for member in members) > limits.JSON_BYTES:
                raise InvalidInputError(f"its conversations are past the limit of {limits.JSON_BYTES // 10**6} MB.")
            texts = (files.decode(archive.read(member), member.filename) for member in members)
            found = chats.read(item for text in texts for item in json_items(text))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidInputError(f"the archive cannot be read ({error}).") from None
    return Imported([], [], [], transcripts=found)


def _read_text(path: Path, encoding: str | None) -> Imported:
    suffix = path.suffix.lower()
    data = files.read_bytes(path, limit=limits.JSON_BYTES if suffix in _JSON_SUFFIXES else limits.FILE_BYTES)
    try:
        text = files.decode(data, path, encoding)
    except StoreError as error:
        raise StoreError(f"{error} Or name its encoding, as in --encoding windows-1252.") from None
    pipe_format.refuse_conflict(text, path)
    fenced = re.fullmatch(r"\s*```\w*\s*?\n(.*)```\s*", text, re.DOTALL)  # as copied out of a chat
    del data  # it may be a gigabyte
    return _read("\n" + fenced[1] if fenced else text, suffix)


def _read(text: str, suffix: str) -> Imported:
    """The format is told by the content, and by the file's suffix where that leaves doubt."""
    if suffix in _JSON_SUFFIXES or re.match(r'\s*(\{\s*["}]|\[\s*[{"\]])', text):
        return _read_json(text)
    table = _find_table(text, is_table=suffix in (".csv", ".tsv"))
    if table:
        return _read_table(*table)
    if suffix in (".csv", ".tsv") and text.strip():
        raise InvalidInputError(
            "no header row names a column `text`, `fact` or `memory`. Add one, or save a plain list as .txt."
        )
    return _read_list(text)


def _fact(fields: dict[str, Any], where: str, notes: list[str], limit: int = limits.FACT_CHARS) -> Fact:
    text = next((fields[name] for name in _TEXT_FIELDS if name in fields), None)
    if text is None:
        raise InvalidInputError(f"{where} has no `text` or `memory`.")
    stamp = fields.get("learned_at") or fields.get("updated_at") or fields.get("created_at")
    try:
        learned_at = _time(stamp) if stamp else with_offset()
    except ValueError:
        # Spreadsheets rewrite dates in the local order, and 01/02 cannot be told from 02/01.
        notes.append(f"{where}: {stamp!r} is not an ISO date such as 2026-03-09, so the fact is dated today.")
        learned_at = with_offset()
    fact_id = str(fields.get("id", "")).strip()
    return Fact(
        fact_id if _FACT_ID.fullmatch(fact_id) else "",
        limits.checked_text(text, f"the fact in {where}", limit),
        learned_at,
        _optional(fields.get("source"), where),
        _optional(fields.get("replaces"), where),
    )


def _optional(value: object, where: str) -> str | None:
    blank = not isinstance(value, str) or not value.strip()
    return None if blank else limits.checked_text(value, f"a text in {where}", limits.MESSAGE_CHARS)


def _time(stamp: object) -> datetime:
    try:
        return with_offset(datetime.fromisoformat(str(stamp).strip()))
    except OverflowError as error:
        raise ValueError(error) from error


def _read_json(text: str) -> Imported:
    items = json_items(text)
    first = list(islice(items, _ITEMS_SNIFFED))
    if any(map(chats.is_conversation, first)):
        return Imported([], [], [], transcripts=chats.read(chain(first, items)))
    data: Any = [*first, *items]
    if chats.is_conversation(first):
        return Imported([], [], [], transcripts=chats.read([data]))
    found, is_ours = Imported([], [], []), False
    if len(data) == 1 and isinstance(data[0], dict):
        whole = data[0]
        if whole.get("ltm_export", JSON_VERSION) not in (JSON_VERSION, str(JSON_VERSION)):
            raise InvalidInputError(
                f"it has export version {whole['ltm_export']}, and this ltm reads version {JSON_VERSION}."
            )
        if is_ours := "ltm_export" in whole:
            found.past = _read_past(whole.get("history") or [])
            pins = whole["pins"] if isinstance(whole.get("pins"), dict) else {}
            found.pins = {fact_id: pinned is True for fact_id, pinned in pins.items()}
        if isinstance(whole.get("conversations"), list):
            found.transcripts, data = chats.read(whole["conversations"], is_our_export=is_ours), []
        data = next((whole[name] for name in _LIST_FIELDS if name in whole), data)
    if not isinstance(data, list):
        raise InvalidInputError("expected a list of facts, alone or under `facts`, `results` or `memories`.")
    owners = {str(item["user_id"]) for item in data if isinstance(item, dict) and item.get("user_id")}
    if len(owners) > 1:
        raise InvalidInputError(
            f"it holds the memories of several users ({', '.join(sorted(owners)[:5])}). Export one at a time."
        )
    rows = (item if isinstance(item, dict) else {"text": item} for item in data)
    limit = limits.MESSAGE_CHARS if is_ours else limits.FACT_CHARS  # a hand edit may have made a longer one
    found.facts = [_fact(row, f"item {number}", found.notes, limit) for number, row in enumerate(rows, 1)]
    return found


def _read_past(history: Any) -> list[Change]:
    changes: list[Change] = []
    try:
        for item in history:
            where = f"history entry {len(changes) + 1}"
            edits = tuple(
                Edit(e["fact_id"], _optional(e.get("before"), where), _optional(e.get("after"), where), e.get("reason"))
                for e in item["edits"]
            )
            if item["origin"] not in get_args(Origin) or not all(
                _FACT_ID.fullmatch(e.fact_id) and (e.before or e.after) and e.reason in (None, *get_args(Reason))
                for e in edits
            ):
                raise ValueError
            undoes = int(item["undoes"]) if item.get("undoes") else None
            changes.append(
                Change(
                    int(item["id"]),
                    _time(item["at"]),
                    item["origin"],
                    edits,
                    _optional(item.get("said"), where),
                    undoes,
                    _optional(item.get("by"), where),
                )
            )
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InvalidInputError(f"history entry {len(changes) + 1} is not as `ltm export` wrote it.") from None
    if len({change.id for change in changes}) < len(changes):
        raise InvalidInputError("two history entries have the same id.")
    return changes


def _find_table(text: str, *, is_table: bool) -> tuple[list[str], str, int] | None:
    """The lines from the header on, the delimiter, and the number of title lines above."""
    lines = io.StringIO(text, newline="").readlines()
    for skipped, line in enumerate(lines[:_TITLE_ROWS]):
        splits = {delimiter: [_column(cell) for cell in line.split(delimiter)] for delimiter in _DELIMITERS}
        delimiter = max(splits, key=lambda candidate: len(splits[candidate]))
        header = splits[delimiter]
        if set(header) & set(_TEXT_FIELDS) and (is_table or {"id", "learned_at"} & set(header)):
            return lines[skipped:], delimiter, skipped
    return None


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("\"'").strip().lower())


def _read_table(lines: list[str], delimiter: str, skipped: int) -> Imported:
    csv.field_size_limit(limits.FILE_BYTES)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    facts: list[Fact] = []
    notes: list[str] = []
    where = f"line {skipped + 1}"
    try:
        header = [_column(cell) for cell in next(reader)]
        while True:
            where = f"line {skipped + reader.line_num + 1}"
            row = next(reader, None)
            if row is None:
                return Imported(facts, [], notes)
            if not "".join(row).strip() or [_column(cell) for cell in row] == header:
                continue
            if "".join(row[len(header) :]).strip():
                raise InvalidInputError(
                    f"{where} has more cells than the header; put a text that holds {delimiter!r} in quotes."
                )
            cells = (cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell for cell in row)
            facts.append(_fact(dict(zip(header, cells, strict=False)), where, notes))
    except csv.Error as error:
        raise InvalidInputError(f"{where} is not valid CSV: {error}.") from None


def _read_list(text: str) -> Imported:
    lines = re.split(r"\r\n|\r|\n", text)
    filled = [line for line in lines if line.strip()]
    # Our own pipe file may hold facts that look like bullets or headings.
    is_pipe_file = all(line.rstrip().endswith("|") for line in filled)
    is_bulleted = not is_pipe_file and any(_BULLET.match(line) for line in filled)
    parent = ""
    is_escaped = MARKDOWN_MARK in text
    entries: list[tuple[int, str]] = []
    notes: list[str] = []
    for number, line in enumerate(lines, 1):
        if not is_pipe_file and _NOT_A_FACT.fullmatch(line):
            continue
        if not is_pipe_file and line.startswith("# "):
            notes.append(f'Line {number} was taken for a comment and left out: "{line[:200]}"')
        elif is_bulleted and (bullet := _BULLET.match(line)):
            item = _unescaped(line[bullet.end() :]) if is_escaped else line[bullet.end() :].strip()
            is_nested = line[0].isspace() and parent
            if is_nested and entries[-1][1] == parent:
                entries.pop()
            entries.append((number, f"{parent} {item}" if is_nested else item))
            parent = parent if is_nested else item if item.endswith(":") else ""
        elif is_bulleted and entries and line[0].isspace():
            entries[-1] = (entries[-1][0], f"{entries[-1][1].rstrip()} {line.strip()}")
        elif is_bulleted and (
            re.fullmatch(r".*:\s*|\*\*.*\*\*\s*", line) or (line is filled[0] and _BULLET.match(filled[1]))
        ):
            notes.append(f'Line {number} was taken for a heading and left out: "{line.strip()[:200]}"')
        else:
            entries += [(number, fact) for fact in pipe_format.parse(line)]
    facts = []
    for number, entry in entries:
        stamp = None if is_pipe_file or is_escaped else _DATE_STAMP.match(entry)
        fields = {"text": entry[stamp.end() :], "learned_at": stamp[1]} if stamp else {"text": entry}
        facts.append(_fact(fields, f"line {number}", notes))
    return Imported(facts, [], notes)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([^\w\s]|_)|&#(10|13);", lambda match: match[1] or chr(int(match[2])), text)

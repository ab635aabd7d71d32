"""Writes memory in the formats that the importers read back."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.facts.labels import has_labels, joined_tags
from ltm.memory_store.records import Fact

FORMATS = {"pipe": ".txt", "json": ".json", "csv": ".csv", "markdown": ".md"}
JSON_VERSION = 1
CSV_COLUMNS = ("id", "text", "learned_at", "source", "replaces")
_LABELS = ("tags", "metadata", "expires")
MARKDOWN_MARK = "<!-- ltm export: special characters are escaped -->"
# A spreadsheet runs a cell that opens like this as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ACTS_ON_A_TERMINAL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # and JSON leaves these as they are
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~]|^[#+=-]|(?<=\d)[.)](?= )")


def export(journal: Journal, facts: Sequence[Fact], format_name: str, space: str | None) -> str:
    # A format with no place for the expiry would bring an expired fact back to life.
    unexpired = [fact.text for fact in facts if not fact.has_expired()]
    if format_name == "pipe":
        return pipe_format.render(unexpired)
    if format_name == "json":
        rest = {"history": journal.changes(), "pins": journal.pins(), "conversations": _conversations(journal)}
        listed = [{name: getattr(fact, name) for name in (*CSV_COLUMNS, *_LABELS)} for fact in facts]
        return (
            to_json({"ltm_export": JSON_VERSION, **({"space": space} if space else {}), "facts": listed, **rest}) + "\n"
        )
    if format_name == "csv":
        return _csv(facts)
    if format_name == "markdown":
        return f"# Memory\n\n{MARKDOWN_MARK}\n\n" + "".join(f"- {_markdown_text(text)}\n" for text in unexpired)
    raise InvalidInputError(f"Unknown format {format_name!r}; choose from {', '.join(FORMATS)}.")


def to_json(value: object) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False, indent=2)
    return _ACTS_ON_A_TERMINAL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _conversations(journal: Journal) -> list[dict[str, Any]]:
    log, titles, partitions = journal.messages, journal.messages.titles(), journal.messages.partitions()
    return [
        {"session": name, "title": titles.get(name), "partition": name in partitions, "messages": log.of_session(name)}
        for name in (conversation.session for conversation in log.conversations())
    ]


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return asdict(value) if hasattr(value, "__dataclass_fields__") else str(value)


def _csv(facts: Sequence[Fact]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    columns = CSV_COLUMNS + _LABELS * any(map(has_labels, facts))
    writer.writerow(columns)
    for fact in facts:
        cells = (fact.id, fact.text, fact.learned_at.isoformat(), fact.source or "", fact.replaces or "")
        metadata = json.dumps(fact.metadata, ensure_ascii=False) if fact.metadata else ""
        row = (*cells, joined_tags(fact.tags), metadata, str(fact.expires or ""))[: len(columns)]
        writer.writerow("'" + cell if FORMULA.match(cell) else cell for cell in row)
    return output.getvalue()


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text).replace("\n", "&#10;").replace("\r", "&#13;")

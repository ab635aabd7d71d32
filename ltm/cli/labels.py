"""The flags for tags, metadata, expiry and filters, and what they mean to `Memory`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import parsed_metadata, split_tags


def add_label_flags(parser: ArgumentParser, *, replacing: bool = False) -> None:
    add = parser.add_argument
    tag, entry = (
        ("its only tags; '' for none", "its only metadata; {} for none") if replacing else ("a tag", "metadata")
    )
    add("--tag", action="append", metavar="TAG", help=f"{tag}; repeat it for several")
    add("--metadata", action="append", metavar="KEY=VALUE", help=f"{entry}; repeat it, or give a JSON object")
    add("--expires", metavar="DATE", help=f"the last day on which it holds{'; or never' * replacing}")


def add_filter_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tag", action="append", metavar="TAG", help="only facts with this tag; with several, all must match")
    add("--metadata", action="append", metavar="KEY=VALUE", help="only facts with this in their metadata")
    add("--since", metavar="DATE", help="only facts learned on this day or later")
    add("--until", metavar="DATE", help="only facts learned on this day or earlier")


def given_labels(options: Namespace) -> dict[str, Any]:
    """Those of either set of flags that were given."""
    given = {
        name: value for name in ("expires", "since", "until") if (value := getattr(options, name, None)) is not None
    }
    if given.get("expires") == "never":
        given["expires"] = None
    if options.tag is not None:
        given["tags"] = [tag for each in options.tag for tag in split_tags(each)]
        if not given["tags"] and options.command != "update":  # a script's empty variable must not widen a filter
            raise InvalidInputError("--tag is empty.")
    if options.metadata is not None:
        given["metadata"] = {name: value for each in options.metadata for name, value in _entries(each).items()}
    return given


def _entries(flag: str) -> dict[str, Any]:
    if flag.lstrip().startswith("{"):
        return parsed_metadata(flag)
    name, equals, text = flag.partition("=")
    if not (name and equals):
        raise InvalidInputError(f"--metadata takes KEY=VALUE or a JSON object, not {flag!r:.50}.")
    try:
        value = json.loads(text)
        is_exact = isinstance(value, str | list | dict) or json.dumps(value, allow_nan=False) == text  # not 1.10
    except (RecursionError, ValueError):
        is_exact = False
    return {name: value if is_exact else text}

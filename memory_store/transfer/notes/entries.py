"""A note as a flat list of entries, each with a rank. An entry belongs to the last one before it of a lower rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Headings have the ranks 1 to 6. Indentation adds to that of a paragraph's line or an item.
BOLD, ITALIC, PARAGRAPH, ITEM, INNERMOST = 7, 8, 20, 10_000, 10**9
Kind = Literal["heading", "paragraph", "item", "row", "code", "end"]


@dataclass
class Entry:
    line: int
    """Its index."""
    typed: str
    rank: int
    kind: Kind
    """An `end` says nothing, and only closes those of its rank and above."""
    leads: bool = False
    """What follows may belong to it."""
    cells: Sequence[tuple[str, str]] = ()
    """Of a table's row, each with its column's name."""

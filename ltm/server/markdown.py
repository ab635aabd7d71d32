"""A reply as a tree of elements. The page builds it node by node, so no model's text is ever read as HTML."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

Node = str | dict[str, object]
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_LONGEST_PARSED, _DEEPEST = 100_000, 40


def tree_of(text: str) -> list[Node]:
    """Each node is a text, or has `tag` and `children`. Past the limits, it is one paragraph of plain text."""
    tokens = _PARSER.parse(text) if len(text) <= _LONGEST_PARSED else []
    if not tokens or max(accumulate(_nestings(tokens))) > _DEEPEST:
        return [{"tag": "p", "children": [text]}]
    return list(_nodes(SyntaxTreeNode(tokens)))


def _nestings(tokens: Sequence[Token]) -> Iterator[int]:
    for token in tokens:
        yield token.nesting
        yield from _nestings(token.children or ())


def _nodes(parent: SyntaxTreeNode) -> Iterator[Node]:
    for node in parent.children:
        if node.type == "text":
            # A table's cell has no other way to break a line.
            is_in_a_cell = parent.parent and parent.parent.type in ("td", "th")
            yield re.sub("<br ?/?>", "\n", node.content) if is_in_a_cell else node.content
        elif node.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif node.type in ("fence", "code_block"):
            yield {"tag": "pre", "children": [node.content.removesuffix("\n")], "language": node.info.strip()[:30]}
        elif node.type == "image":  # loading it would tell its address whatever the model put in there
            yield {"tag": "a", "children": [f"Picture: {node.content or node.attrs['src']}"], "href": node.attrs["src"]}
        elif node.type == "inline" or node.hidden:
            yield from _nodes(node)
        else:
            children = [node.content] if node.type == "code_inline" else list(_nodes(node))
            attributes = {str(name): node.attrs[name] for name in ("href", "start", "style") if name in node.attrs}
            yield {"tag": node.tag, "children": children, **attributes}

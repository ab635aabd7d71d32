"""The words of a piece of Markdown, as its reader sees them."""

import re

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
# Outside a Markdown file, a backslash or an ampersand is only itself.
_PLAIN = MarkdownIt("commonmark").enable("strikethrough").disable(["escape", "entity"])
_MAY_BE_MARKUP = re.compile(r"[*_~`\[<&\\]")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\|\\\\\w+\\")
_WIKI_LINK = re.compile(r"(`[^`]*`)|!\[\[[^\]]*\]\]|\[\[(?:[^\]|]*\|)?(?! )([^\]]*)\]\]")
_TAG = re.compile(r"</?(\w+)")
_LAYOUT_TAGS = {*"a b big br center code div em font i img kbd mark p small span strong sub sup u".split()}
_STRUCK_TAGS = {"del", "s", "strike"}


def plain_text(typed: str, *, is_markdown: bool) -> str:
    """Without emphasis and what is struck out. Code keeps its backticks, and a link to the web its address."""
    if not _MAY_BE_MARKUP.search(typed):
        return typed.strip()
    text, struck, address, are_literal = "", 0, "", list[bool]()
    parser = _MARKDOWN if is_markdown and not _WINDOWS_PATH.search(typed) else _PLAIN
    for token in parser.parseInline(_WIKI_LINK.sub(lambda link: link[1] or link[2] or "", typed))[0].children or ():
        tag = match[1].lower() if token.type == "html_inline" and (match := _TAG.match(token.content)) else ""
        tag = tag if tag in ("br", "img") or f"</{tag}>" in typed.lower() else ""  # "Use <div>" is about the tag
        if token.tag == "s" or tag in _STRUCK_TAGS:
            struck = max(struck + (token.nesting or (-1 if token.content.startswith("</") else 1)), 0)
            text = text.rstrip(" ") if token.nesting > 0 else text
        elif struck:
            continue
        elif token.tag in ("em", "strong"):
            # As in 2*3*4, src/**/*.py and __init__.py, which nobody means as emphasis.
            is_literal = are_literal.pop() if token.nesting < 0 and are_literal else _is_within_a_word(text)
            is_literal |= token.markup == "__" and bool(re.search(r"__[a-z]+__", typed))
            are_literal += [is_literal] * (token.nesting > 0)
            text += token.markup * is_literal
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else str(token.attrs["href"])
        elif token.type == "link_close":
            text += f" ({address})" if "://" in address and not text.endswith(address) else ""
        elif token.type == "code_inline":
            text += f"{token.markup}{token.content}{token.markup}"
        elif token.type in ("softbreak", "hardbreak"):
            text += "\n"
        elif token.type != "image":
            text += " " * (tag == "br") if tag in _LAYOUT_TAGS else token.content
    return text.strip()


def _is_within_a_word(before: str) -> bool:
    return bool(re.search(r"[a-zA-Z\d/\\.]\Z", before[-1:]))

"""The marks that open an item, as Markdown, word processors and web pages write them."""

import re

# A word processor's inner levels differ by their mark, and lose their indentation when they are copied.
BULLET = re.compile(
    r"(?P<indent>[^\S\n]*)(?:"
    r"(?P<third>[▪■\uf0a7]|(?:§|(?:i{1,3}|iv|v)[.)]|\d+\.\d+\.\d+\.?)(?=\t))"
    r"|(?P<second>[◦○]|(?:o|\d+\.\d+\.?)(?=\t)|[a-h][.)](?=\s))"
    r"|(?:(?P<number>\d{1,3})\.|\d{1,3}\)|[-*+–—→])(?=\s|$)|[•‣·・●➢➤\uf0b7\uf0d8]|-(?=[A-Z][a-z]))[^\S\n]*"
)


def level_of(bullet: re.Match[str]) -> int:
    return 2 if bullet["third"] else 1 if bullet["second"] else 0

"""An XML template with `${fields}`."""

import re
from collections.abc import Mapping
from xml.parsers import expat
from xml.sax.saxutils import escape

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError

TEMPLATE_CHARS, FIELDS = 100_000, 200
_FIELD = re.compile(r"\$\{\s*([\w.-]+)\s*\}")
_TAG_BEFORE = re.compile(r"<([\w:.-]+)[^<>]*>\s*\Z")
_NOT_CONTENT = re.compile(r"<!--.*?-->|<\?.*?\?>|</?memoryspace\b[^<>]*>", re.DOTALL)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Template:
    def __init__(self, text: str) -> None:
        text = limits.checked_text(text, "The template", TEMPLATE_CHARS).replace("\r\n", "\n")
        text = _CDATA.sub(lambda match: escape(match[1]), text)
        text = _NOT_CONTENT.sub(lambda match: "\n" * match[0].count("\n"), text)
        try:
            expat.ParserCreate().Parse(f"<memoryspace>{text}</memoryspace>", True)  # where no DOCTYPE can stand
        except expat.ExpatError as error:
            problem = f"{expat.ErrorString(error.code)}, on line {error.lineno}"
            raise InvalidInputError(f"The template is not well-formed XML: {problem}.") from None
        self._text = text.strip()
        self.fields: dict[str, str] = {}
        """Each field, with the name of the element that it fills."""
        for match in _FIELD.finditer(text):
            tag = _TAG_BEFORE.search(text[max(match.start() - 300, 0) : match.start()])
            self.fields.setdefault(match[1], tag[1] if tag else "")
        if not 0 < len(self.fields) <= FIELDS:
            raise InvalidInputError(f"A template needs from 1 to {FIELDS} fields, such as <name>${{user_name}}</name>.")

    def filled(self, user: str, values: Mapping[str, str]) -> str:
        body = _FIELD.sub(lambda match: _escaped(values.get(match[1], "")), self._text)
        return f'<memoryspace user_id="{_escaped(user)}">{body}</memoryspace>'


def _escaped(text: str) -> str:
    return escape(_NOT_XML.sub("", text), {'"': "&quot;", "'": "&apos;"})

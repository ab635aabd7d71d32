"""Small exports of other programs, laid out as they write them."""

import io
import json
import zipfile
from pathlib import Path

MARCH = 1741514400  # 2025-03-09


def saved(name, content, encoding="utf-8"):
    """Text and bytes as they are, and anything else as JSON."""
    data = content if isinstance(content, str | bytes) else json.dumps(content)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode(encoding))
    return name


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return data.getvalue()


def said(role, text, **more):
    return {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}, **more}


def chatgpt_chat(name, *messages, at=MARCH, **more):
    """A text stands for what the user said."""
    nodes = {
        f"{name}{number}": {"parent": f"{name}{number - 1}", "message": said("user", m) if isinstance(m, str) else m}
        for number, m in enumerate(messages)
    }
    return {"title": name, "id": name, "create_time": at, "mapping": nodes, "current_node": [*nodes][-1], **more}

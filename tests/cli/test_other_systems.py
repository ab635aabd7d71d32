"""What must not depend on the system's defaults, which differ on Windows."""

import mimetypes
from pathlib import Path

from command import ltm_process
from endpoint import adds
from starlette.testclient import TestClient

from ltm.server.app import create_app
from ltm.server.auth import Auth

# Files default to ASCII, and the standard streams to Windows-1252.
NO_UTF_8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}


def test_text_is_utf_8_whatever_the_locale_says(endpoint):
    endpoint.script = adds("User lives in Łódź", chat="Dzień dobry, 世界")
    Path("list.txt").write_text("User likes 寿司\n", encoding="utf-8")
    ltm_process("import", "list.txt", env=NO_UTF_8)
    assert ltm_process("chat", stdin="I live in Łódź\n", env=NO_UTF_8).stdout == "Dzień dobry, 世界\n"
    assert ltm_process("export", env=NO_UTF_8).stdout == "User likes 寿司|\nUser lives in Łódź|\n"


def test_the_pages_files_have_their_types_whatever_the_systems_table_says(memory, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    client = TestClient(create_app(memory, Auth("token", None, None, 1)))
    kinds = [client.get(path).headers["content-type"] for path in ("/page/main.js", "/page/base.css", "/")]
    assert [kind.partition(";")[0] for kind in kinds] == ["text/javascript", "text/css", "text/html"]
    assert client.get("/page/..%2Fapp.py").status_code == 404

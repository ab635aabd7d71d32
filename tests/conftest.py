import json
import os
import subprocess
import sys

import pytest
from endpoint import Endpoint, manager
from hypothesis import HealthCheck, settings

from ltm import Memory

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path):
    """No test sees the developer's settings or memory, and only a marked one can load the embedded model."""
    for name in list(os.environ):
        if name.startswith(("LTM_", "OPENAI_")) and name != "LTM_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("LTM_HOME", str(tmp_path / "home"))
    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setenv("LTM_MODEL", "no-model-in-this-test")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def endpoint(monkeypatch):
    server = Endpoint()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("LTM_MODEL", "pebble-7b")
    yield server
    server.close()


@pytest.fixture
def notices():
    return []


@pytest.fixture
def memory(request, notices):
    if "endpoint" in request.fixturenames:
        request.getfixturevalue("endpoint")
    with Memory(notify=notices.append) as opened:
        yield opened


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def texts(memory, **options):
    return [fact.text for fact in memory.facts(**options)]


def ltm(*arguments, stdin="", env=None, status=0, timeout=120):
    """Run the command in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-m", "ltm", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def ltm_json(*arguments, **options):
    return json.loads(ltm(*arguments, "--json", **options).stdout)


def all_bytes(folder):
    return b"\n".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory):
    from serving import Server

    with Server(tmp_path_factory.mktemp("server"), "--verbose", OPENAI_API_KEY="sk-upstream-secret") as running:
        yield running


@pytest.fixture
def server(_shared_server):
    _shared_server.endpoint.script = manager("NOTHING")
    _shared_server.endpoint.requests.clear()
    return _shared_server


@pytest.fixture
def ines(server):
    from serving import eventually

    user = server.new_user()
    yield user
    queue = f"/v1/users/{user.name}/queue"
    eventually(lambda: all(job["state"] != "waiting" for job in server.admin.get(queue).json()["jobs"]))

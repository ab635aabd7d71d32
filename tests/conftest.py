import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from cluster import Cluster, is_installed, run_sql
from endpoint import Endpoint, manager
from hypothesis import HealthCheck, settings

from ltm import Memory

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_generate_tests(metafunc):
    is_marked = metafunc.definition.get_closest_marker
    if is_marked("contract") and not is_marked("folder_only"):
        metafunc.parametrize("store", ["folder", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def cluster():
    if not is_installed():
        skip_outside_ci("PostgreSQL with pgvector is not on the PATH")
    with Cluster(fsync="off") as running:
        yield running


@pytest.fixture
def store(request):
    """The URL of a new database, or nothing for a folder."""
    return request.getfixturevalue("cluster").new_database() if getattr(request, "param", "") == "postgres" else ""


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path, store):
    """No test sees the developer's settings or memory, and only a marked one can load the embedded model."""
    for name in list(os.environ):
        if name.startswith(("LTM_", "OPENAI_")) and name != "LTM_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("LTM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LTM_STORE", store)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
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
    """Every file, and every row of the test's database if it has one."""
    kept = []
    for path in filter(Path.is_file, sorted(folder.rglob("*"))):
        with suppress(FileNotFoundError):  # a running server's journal comes and goes
            kept.append(path.read_bytes())
    return b"\n".join(kept + [row.encode() for row in all_rows(os.environ["LTM_STORE"])])


def assert_no_trace(home, *words):
    left = all_bytes(home).lower()
    assert [word for word in words if word.lower().encode() in left] == []


def spoken(memory):
    return [(m.speaker, m.text) for each in memory.conversations() for m in memory.messages(each.session)]


def all_rows(url):
    tables = url and run_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'ltm' ORDER BY 1")
    selects = [f"SELECT t::text FROM ltm.{name} t" for (name,) in tables if name != "migrations"]
    return sorted(row for (row,) in run_sql(url, " UNION ALL ".join(selects))) if selects else []


@pytest.fixture(scope="session")
def _shared_servers():
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture
def server(_shared_servers, tmp_path_factory, monkeypatch, store):
    from serving import Server

    running, stack = _shared_servers
    if bool(store) not in running:
        folder = tmp_path_factory.mktemp("server")
        running[bool(store)] = stack.enter_context(Server(folder, "--verbose", OPENAI_API_KEY="sk-upstream-secret"))
    shared = running[bool(store)]
    monkeypatch.setenv("LTM_STORE", shared.env["LTM_STORE"])
    shared.endpoint.script = manager("NOTHING")
    shared.endpoint.requests.clear()
    return shared


@pytest.fixture
def ines(server):
    from serving import eventually

    user = server.new_user()
    yield user
    queue = f"/v1/users/{user.name}/queue"
    eventually(lambda: all(job["state"] != "waiting" for job in server.admin.get(queue).json()["jobs"]))

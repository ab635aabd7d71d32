import gc
import os
import ssl
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from cluster import Cluster, is_installed
from endpoint import Endpoint, manager
from hypothesis import HealthCheck, settings

from ltm import Memory

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# Each HTTP client would read the system's certificates anew, which takes longer than most tests.
ssl.create_default_context = cache(ssl.create_default_context)


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk through all the libraries again


def pytest_generate_tests(metafunc):
    is_marked = metafunc.definition.get_closest_marker
    if is_marked("contract") and not is_marked("folder_only"):
        metafunc.parametrize("store", ["folder", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True)


@pytest.fixture(scope="session")
def cluster():
    assert is_installed(), "PostgreSQL with pgvector is not on the PATH"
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
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setenv("LTM_MODEL", "no-model-in-this-test")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def sockets(monkeypatch):
    """For the hook. A socket's path must be short, and deleting it ends the resident process."""
    with tempfile.TemporaryDirectory(prefix="ltm-", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


@pytest.fixture
def endpoint(monkeypatch):
    server = Endpoint()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("LTM_MODEL", "pebble-7b")
    yield server
    server.close()
    server.assert_no_fault()


@pytest.fixture
def notices():
    return []


@pytest.fixture
def memory(request, notices):
    if "endpoint" in request.fixturenames:
        request.getfixturevalue("endpoint")
    with Memory(notify=notices.append) as opened:
        yield opened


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
    yield shared
    shared.endpoint.assert_no_fault()


@pytest.fixture
def ines(server):
    from serving import eventually

    user = server.new_user()
    yield user
    queue = f"/v1/users/{user.name}/queue"
    eventually(lambda: all(job["state"] != "waiting" for job in server.admin.get(queue).json()["jobs"]))

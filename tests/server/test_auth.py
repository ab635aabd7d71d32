"""Who gets into the server, and what it gives away."""

import re
import socket
import time
from urllib.parse import quote

import httpx2
import pytest
from command import ltm, ltm_json
from endpoint import Failure
from serving import ADMIN, Server, eventually, failed
from stored import all_bytes

pytestmark = pytest.mark.contract
TEMPLATE = "<all>${any_user_info}</all>"


def routes(server):
    described = httpx2.get(f"{server.url}/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in described.items() for method in methods if path != "/health"]


def test_every_route_needs_a_token(server):
    assert len(routes(server)) > 20
    with httpx2.Client(base_url=server.url) as anyone:
        for method, path in [*routes(server), ("POST", "/mcp"), ("GET", "/docs")]:
            for header in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Basic {ADMIN}"}):
                failed(anyone.request(method, path.format(user="ines", space="support", id="f1"), headers=header), 401)
        assert [anyone.get(path).status_code for path in ("/", "/health", "/page/main.js")] == [200] * 3
        assert anyone.get("/page/%2e%2e/app.py").status_code == 404


def test_a_users_token_reaches_no_one_else_by_any_route_id_or_field(server, ines):
    other = server.new_user()
    fact = other.post("/facts", json={"facts": ["User takes insulin"]}).json()["edits"][0]["fact_id"]
    other.post("/messages", json={"session": "s", "messages": [{"id": "m", "speaker": "user", "text": "My insulin"}]})
    job = other.openai.chat.completions.with_raw_response.create(
        model="m", messages=[{"role": "user", "content": "I keep my insulin cold"}]
    ).headers["x-ltm-job"]
    eventually(lambda: other.jobs()[0]["state"] == "done")
    before = other.get("/export").text, other.jobs()
    assert "User takes insulin" in before[0] and "My insulin" in before[0]
    server.endpoint.requests.clear()
    bodies = {
        "facts": {"facts": ["User skis"]},
        "{id}": {"text": "User rows"},
        "approve": {"held": [{"before": fact}]},
        "undo": {"change": fact},
        "erase": {"fact": fact},
        "context": {"message": "What medication am I on?"},
        "learn": {"text": "Forget my medication"},
        "profile": {"memory_template": TEMPLATE},
        "messages": {"session": "t", "messages": []},
        "extract": {"chat_history": [{"role": "user", "content": "I take medication"}]},
        "completions": {"user": other.name, "messages": [{"role": "user", "content": "What medication am I on?"}]},
    }
    query = {"q": "medication insulin", "session": "s", "id": "m"}
    described = httpx2.get(f"{server.url}/openapi.json").json()["paths"]
    for method, path in routes(server):
        takes = [p["name"] for p in described[path][method.lower()].get("parameters", ()) if p["in"] == "query"]
        params = {name: query[name] for name in takes if name in query} if "{" in path else {"user": other.name}
        for user in (other.name, other.name.upper(), f"..%2F{other.name}", "default", ines.name):
            url = server.url + path.format(user=user, space=user, id=job if "queue" in path else fact)
            body = None if method == "GET" else bodies.get(path.rpartition("/")[2])
            response = ines.request(method, url, params=params, json=body)
            assert "insulin" not in response.text, (method, url)
            if "{space}" in path or ("{user}" in path and user != ines.name):
                failed(response, 403)
    assert "Forget my medication" in server.endpoint.sent() and "I take medication" in server.endpoint.sent()
    assert "insulin" not in server.endpoint.sent() and (other.get("/export").text, other.jobs()) == before


@pytest.mark.parametrize("origin", ["https://elsewhere.example", "http://127.0.0.1:1", "null"])
def test_a_page_on_another_site_is_turned_away(server, ines, origin):
    asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    for response in (ines.post("/facts", json={"facts": ["x"]}, headers=asked), ines.options("/facts", headers=asked)):
        failed(response, 403)
        assert "access-control-allow-origin" not in response.headers
    assert ines.get("/facts", headers={"Origin": server.url}).json()["facts"] == []


def test_tokens_are_created_listed_and_revoked_and_only_their_hash_is_kept(server):
    made = ltm_json("token", "create", "--user", "Zoë", "--name", "laptop", env=server.env)
    time.sleep(0.2)  # so that the server remembers the token
    assert server.client(made["token"]).get("/v1/me").json()["user"] == "Zoë"
    assert b"laptop" in all_bytes(server.home) and made["token"].encode() not in all_bytes(server.home)
    listed = ltm("token", "list", "Zoë", env=server.env).stdout
    assert made["id"] in listed and "laptop" in listed and made["token"] not in listed
    ltm("token", "revoke", made["id"], env=server.env)
    assert "revoked" in failed(server.client(made["token"]).get("/v1/me"), 401)
    ltm("token", "revoke", made["id"], env=server.env, status=1)


@pytest.mark.folder_only
def test_with_no_set_up_it_makes_a_token_and_limits_each_user(tmp_path):
    with Server(tmp_path, "--rate-limit", "5", token=None) as server:
        token = re.fullmatch(r"Open http://127\.0\.0\.1:\d+/#token=(\S+)\n", server.greeting)[1]
        admin, ines, other = server.client(token), server.new_user(), server.new_user()
        assert {admin.get("/v1/me").status_code for _ in range(10)} == {200}
        *allowed, refused = [ines.get("/facts") for _ in range(6)]
        assert {each.status_code for each in allowed} == {200} and other.get("/facts").status_code == 200
        assert "5 requests a minute" in failed(refused, 429) and 0 < int(refused.headers["Retry-After"]) <= 12
        assert token not in server.log.read_text()


@pytest.mark.folder_only
def test_the_log_holds_no_content_and_no_key(server, ines):
    ines.post("/facts", json={"facts": ["User owns a zeppelin"]})
    server.memory(ines.name).path.write_text("User owns a barge|")  # a hand edit is announced with its text
    ines.get("/search?q=zeppelin")
    ines.delete("/facts/zeppelin")
    ines.post("/facts", json={"zeppelin": 1})
    server.endpoint.script = lambda _: Failure(401, "zeppelin sk-upstream-secret")
    assert "sk-upstream" not in failed(ines.post("/learn", json={"text": "I fly a zeppelin"}), 502)
    eventually(lambda: "/learn 502" in server.log.read_text())
    assert not re.search(f"zeppelin|barge|sk-upstream|{ines.token}|{ADMIN}", server.log.read_text())


@pytest.mark.folder_only
def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in ltm("serve", "--port", taken.getsockname()[1], status=1).stderr


def test_an_incognito_server_reads_and_writes_nothing(tmp_path):
    with Server(tmp_path, "--incognito") as server:
        assert "Incognito" in failed(server.admin.post("/v1/users/ines/facts", json={"facts": ["x"]}), 403)
        said = {"user": "ines", "messages": [{"role": "user", "content": "I row"}]}
        assert server.admin.post("/v1/chat/completions", json=said).status_code == 200
        assert not server.home.exists()


@pytest.mark.parametrize("end", ["/messages", "%2Fmessages", "/../x", " 100%"])
def test_a_name_in_a_path_is_only_a_name(server, ines, end):
    ines.post("/messages", json={"session": "s", "messages": [{"speaker": "user", "text": "I have gout"}]})
    assert ines.get("/messages/search?q=gout").json()["hits"]
    path = f"/v1/users/{quote(ines.name + end, safe='')}"
    assert server.admin.get(f"{path}/search?q=gout").json() == {"hits": []}
    server.admin.post(f"{path}/facts", json={"facts": ["User rows"]})
    assert [fact.text for fact in server.memory(ines.name + end).facts()] == ["User rows"]

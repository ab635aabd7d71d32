"""The manual's recipe for Open WebUI: two users in a browser, and the embedded model."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from repository import ROOT
from serving import ADMIN, Server, eventually
from stored import spoken, texts

from ltm import Memory

pytestmark = pytest.mark.clients
# So that it asks no other host for models or updates.
OFFLINE = "OFFLINE_MODE=true ENABLE_OLLAMA_API=false RAG_EMBEDDING_ENGINE=openai ANONYMIZED_TELEMETRY=false"
PASSWORD = "a-test-password"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "server", "--local") as running:
        yield running


@pytest.fixture
def web_ui(server, tmp_path):
    (recipe,) = re.findall(r"^```sh\n([^`]*)open-webui serve\n```", (ROOT / "docs/integrations.md").read_text(), re.M)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = recipe.replace("http://127.0.0.1:8765", server.url)
    command += f"exec env {OFFLINE} open-webui serve --host 127.0.0.1 --port {port}"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DATA_DIR": str(tmp_path), "LTM_TOKEN": ADMIN}

    def is_up():
        assert process.poll() is None
        with suppress(httpx2.TransportError):
            return client.get("/health").is_success

    with subprocess.Popen(["bash", "-c", command], env=env) as process:
        try:
            client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)
            eventually(is_up, 240)
            yield client
        finally:
            process.kill()


def ask(browser, url, name, said):
    """In a new chat. Returns the reply."""
    page = browser.new_context(base_url=url).new_page()
    page.set_default_timeout(180_000)
    page.goto("/auth")
    page.fill("input[type=email]", f"{name}@example.org")
    page.fill("input[type=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.fill("#chat-input", said)
    page.click("#send-message-button")
    page.wait_for_selector(".copy-response-button")
    page.screenshot(path=f"{name}.png")
    return page.inner_text("#response-content-container")


def test_each_user_has_a_memory_of_their_own(server, web_ui):
    from playwright.sync_api import sync_playwright

    def account(name):
        return {"name": name, "email": f"{name}@example.org", "password": PASSWORD, "role": "user"}

    admin = {"Authorization": f"Bearer {web_ui.post('/api/v1/auths/signup', json=account('admin')).json()['token']}"}
    dogs = {"ines": "Biscuit", "tom": "Waffles"}
    ids = {name: web_ui.post("/api/v1/auths/add", json=account(name), headers=admin).json()["id"] for name in dogs}
    with sync_playwright() as playwright:
        browser, url = playwright.chromium.launch(executable_path=shutil.which("chromium")), str(web_ui.base_url)
        for name, dog in dogs.items():
            ask(browser, url, name, f"My dog is called {dog}.")
            eventually(server.memory(ids[name]).facts, 120)
        replies = {name: ask(browser, url, name, "What is my dog called?") for name in dogs}
    for name, dog in dogs.items():
        (fact,) = texts(server.memory(ids[name]))
        assert dog in fact and [each for each in dogs.values() if each in replies[name]] == [dog]
        assert len(server.memory(ids[name]).queue().jobs()) == 2  # none for a title, tags or follow-up questions

    Path("all-chats.json").write_bytes(web_ui.get("/api/v1/chats/all/db", headers=admin).content)
    memory = Memory(embeddings="off")
    assert memory.import_file("all-chats.json", from_user=ids["tom"]).skipped == {"another user's": 2}
    assert [text for speaker, text in spoken(memory) if speaker == "user"] == [
        "My dog is called Waffles.",
        "What is my dog called?",
    ]
    assert "Waffles" in spoken(memory)[-1][1]

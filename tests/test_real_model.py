"""End to end on the embedded model."""

from pathlib import Path

import pytest
from conftest import ltm, texts
from serving import Server, eventually

pytestmark = pytest.mark.real_model
REPLAYS = sorted((Path(__file__).parent.parent / "LTM_Test" / "replays").glob("*.yaml"))
FIRST_RUN_SECONDS = 3600


def test_an_allergy_is_remembered_by_a_new_process_with_no_network(memory):
    ltm("chat", stdin="I am deathly allergic to shellfish\n", timeout=FIRST_RUN_SECONDS)
    assert any("shellfish" in fact for fact in texts(memory))
    second = ltm("chat", stdin="What should I avoid at a seafood restaurant?\n", env={"HF_HUB_OFFLINE": "1"})
    assert "shellfish" in second.stdout.lower() and "ltm:" not in second.stderr


def test_the_shipped_replays_pass():
    assert "3 passed, 0 failed" in ltm("replay", *REPLAYS, timeout=FIRST_RUN_SECONDS).stdout


def test_the_proxy_gives_an_openai_client_a_memory(tmp_path):
    with Server(tmp_path / "server", "--local") as server:
        ines = server.new_user()

        def ask(text, **options):
            messages = [{"role": "user", "content": text}]
            return ines.openai.chat.completions.create(model="any", messages=messages, timeout=3600, **options)

        assert ask("I am deathly allergic to shellfish").choices[0].message.content
        eventually(lambda: any("shellfish" in fact for fact in ines.texts()), 300)
        chunks = ask("What am I allergic to?", stream=True)
        assert "shellfish" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices).lower()

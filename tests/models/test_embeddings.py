"""Other embedding models, a change of model, and doing without one."""

import re
import shutil
import zlib

import pytest
from command import ltm, ltm_json
from endpoint import Failure

from ltm import InvalidInputError, Memory
from ltm.models.embeddings.encoders import ENGLISH

FACTS = ["User keeps bees", "User owns a kayak", "User plays the cello"]
SYNONYMS = {"honey": "bees", "paddling": "kayak", "music": "cello"}


def model(width=384, salt=""):
    """Counts words, and knows three synonyms, so that a hit by meaning can be told from one by keyword."""

    def embed(texts):
        rows = [[0.0] * width for _ in texts]
        for row, text in zip(rows, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                row[zlib.crc32((salt + SYNONYMS.get(word, word))[::-1].encode()) % width] += 1
        return rows

    return embed


def best(memory, query):
    return [hit.text for hit in memory.search(query, k=1)]


@pytest.fixture
def served(endpoint, notices):
    endpoint.embed = model()
    memory = Memory(embeddings="embedder-1", embeddings_url=endpoint.url, notify=notices.append)
    memory.add(FACTS)
    return memory


def test_a_function_embeds_each_text_once_also_across_restarts():
    seen = []

    def embed(texts):
        seen.extend(texts)
        return model()(texts)

    Memory().add(FACTS)
    for _ in range(2):
        assert best(Memory(embeddings=embed), "honey") == ["User keeps bees"]
    assert seen.count("keeps bees") == 1


@pytest.mark.parametrize("changed", [model(1024), model(salt="another")], ids=["other size", "same size"])
@pytest.mark.parametrize("restart", [False, True])
def test_a_change_of_model_is_noticed_and_the_index_is_rebuilt(endpoint, served, notices, changed, restart):
    assert best(served, "honey") == ["User keeps bees"]
    endpoint.embed = changed
    memory = Memory(embeddings="embedder-1", embeddings_url=endpoint.url) if restart else served
    memory.add("User bakes bread")
    memory.forget("cello")
    assert [best(memory, query) for query in ("honey", "paddling", "music")] == [[FACTS[0]], [FACTS[1]], []]
    assert notices == []


def test_a_failure_halfway_through_a_rebuild_falls_back_to_words_and_mixes_nothing(endpoint, served, notices):
    served.add([f"User owns stamp number {number}" for number in range(100)] + ["User sells honey"])
    assert best(served, "paddling") == ["User owns a kayak"]
    new = model(salt="another")
    endpoint.embed = lambda texts: Failure(500, {"error": "on fire"}) if "sells honey" in texts else new(texts)
    assert (best(served, "paddling"), best(served, "kayak")) == ([], ["User owns a kayak"])
    assert len(notices) == 1 and "words alone" in notices[0] and "on fire" in notices[0]
    endpoint.embed = new
    assert best(served, "paddling") == ["User owns a kayak"] and len(served.facts()) == 104


def test_a_text_that_is_too_long_for_the_endpoint_is_shortened(endpoint, served, notices):
    refusal = Failure(400, {"error": {"message": "input too long"}})
    endpoint.embed = lambda texts: refusal if max(map(len, texts)) > 120 else model()(texts)
    served.add("honey " * 1000)
    assert served.search("bees", k=2)[0].score > 0.5 and len(served.search("bees")) == 2
    assert any(len(text) > 120 for request in endpoint.embedded for text in request["input"])
    assert notices == []


def test_the_chats_key_goes_only_to_the_chats_server(endpoint):
    endpoint.embed = model()
    Memory().add(FACTS)
    for base_url, expected in ((endpoint.url, True), ("http://chat.invalid/v1", False)):
        options = {"api_key": "sk-chat-key", "base_url": base_url, "embeddings_url": endpoint.url}
        Memory(embeddings="embedder-1", **options).search("honey")
        assert ("sk-chat-key" in endpoint.headers[-1]["Authorization"]) == expected


@pytest.mark.parametrize("broken", [lambda texts: 1 / 0, lambda texts: [[1.0]], lambda texts: [[None]] * len(texts)])
def test_a_broken_function_leaves_search_by_words(broken, notices):
    memory = Memory(embeddings=broken, notify=notices.append)
    memory.add(FACTS)
    assert best(memory, "bees") == ["User keeps bees"]
    assert len(notices) == 1 and "Embedding with the function" in notices[0]


def test_with_no_model_and_no_network_keywords_work_and_a_warning_says_so(tmp_path):
    ltm("add", *FACTS)
    offline = {"LTM_CACHE": str(tmp_path / "empty"), "HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    done = ltm("search", "bee", env=offline | {"HF_HUB_CACHE": str(tmp_path / "none")})
    assert "User keeps bees" in done.stdout and "kayak" not in done.stdout
    assert done.stderr.count("words alone") == 1


def test_a_model_in_a_folder(tmp_path, memory, notices):
    memory.add(FACTS)
    files = memory.models._hub.fetch(ENGLISH.repo, ENGLISH.files, ENGLISH.purpose)
    (tmp_path / "own").mkdir()
    shutil.copy(files["tokenizer.json"], tmp_path / "own")
    assert best(Memory(embeddings="own", notify=notices.append), "honey") == []
    assert "needs a tokenizer.json and one of" in notices[-1]
    shutil.copy(files["onnx/model_quantized.onnx"], tmp_path / "own" / "model.onnx")
    assert ltm_json("search", "honey", "--embeddings", "own")[0]["text"] == "User keeps bees"


@pytest.mark.parametrize("options", [{"embeddings": "./nowhere"}, {"embeddings_url": "http://localhost:1/v1"}])
def test_a_wrong_setting_is_refused_by_name(options):
    with pytest.raises(InvalidInputError, match="LTM_EMBEDDINGS"):
        Memory(**options)


@pytest.mark.parametrize("damage", [b"", b"not a database" * 500])
def test_a_lost_or_damaged_index_is_rebuilt(home, damage):
    Memory().add(FACTS)
    best(Memory(embeddings=model()), "honey")
    (home / "index.db").write_bytes(damage)
    for _ in range(2):
        assert best(Memory(embeddings=model()), "honey") == ["User keeps bees"]
    assert (home / "index.db").read_bytes().startswith(b"SQLite")


def test_a_vector_is_not_written_after_its_text_was_erased(home):
    def embed(texts):
        if "keeps bees" in texts:
            Memory().erase_all()
        return model()(texts)

    Memory().add(FACTS)
    Memory(embeddings=embed).search("honey")
    assert Memory().facts() == [] and not (home / "index.db").exists()


def test_neither_erased_text_nor_a_secret_is_sent_to_the_endpoint(endpoint, served):
    served.add("User's cat is called Zyxwaldo")
    endpoint.embed = lambda texts: Failure(400, {"error": "not now"})
    served.search("cat")
    assert endpoint.embedded
    served.erase("Zyxwaldo")
    endpoint.embed = model()
    assert best(served, "honey") == ["User keeps bees"]
    served.search("my password is Zebra9981x")
    assert "my password is" in str(endpoint.embedded)
    assert "Zyxwaldo" not in str(endpoint.embedded) and "Zebra" not in str(endpoint.embedded)

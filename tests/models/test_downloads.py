"""Model downloads, against a hub of our own on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import numpy as np
import pytest
from command import ltm_forked
from endpoint import in_steps
from stored import texts

WEIGHTS = b"not a model " * 200_000


class _Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _is_limited(self):
        """Notes the request, and answers 429 if it is among the first of its kind."""
        self.server.seen.append((self.command, self.path, self.headers.get("Authorization")))
        if sum(seen[:2] == (self.command, self.path) for seen in self.server.seen) > self.server.limited:
            return False
        self.send_response(429)
        self.send_header("RateLimit", f'"resolvers";r=0;t={self.server.pause}')
        self.send_header("Content-Length", "0")
        self.end_headers()
        return True

    def do_HEAD(self):
        if self._is_limited():
            return
        if (file := self._checkpoint_file()) is not None:
            self._head(200, len(file), file)
        else:
            self._head(200 if self.server.has in self.path else self.server.refusal, len(WEIGHTS))

    def do_GET(self):
        if self._is_limited():
            return
        if (file := self._checkpoint_file()) is not None:
            self._head(200, len(file), file)
            self.wfile.write(file)
            return
        if self.path.startswith("/api/"):
            names = ["mmproj-Q4_K_M.gguf", "tiny-Q2_K.gguf", "tiny-Q4_K_M.gguf"]
            body = json.dumps({"id": "owner/tiny", "siblings": [{"rfilename": name} for name in names]}).encode()
            self._head(200 if "owner/tiny" in self.path else 404, len(body))
            self.wfile.write(body)
            return
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.server.asked.append((self.path.rpartition("/")[2], start))
        self._head(206, len(WEIGHTS) - start)
        self.wfile.write(self.server.serves[start:])

    def _checkpoint_file(self):
        return self.server.checkpoint.get(self.path.rpartition("/")[2]) if "SmolLM3" in self.path else None

    def _head(self, status, size, content=WEIGHTS):
        self.send_response(status)
        self.send_header("Content-Length", str(size))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hub)
    server.asked, server.serves, server.checkpoint = [], WEIGHTS, {}
    server.seen, server.limited, server.pause = [], 0, 1
    server.has, server.refusal = "owner/tiny", 404
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("LTM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_says_its_size_survives_an_interruption_and_happens_once(hub, tmp_path):
    hub.serves = WEIGHTS[:1_000_000]
    first = ltm_forked("chat", "--model", "owner/tiny", status=1).stderr
    assert "owner/tiny (2 MB)" in first and "Run again" in first
    hub.serves, hub.asked = WEIGHTS, []
    assert "%" in ltm_forked("chat", "--model", "owner/tiny").stderr
    assert hub.asked == [("tiny-Q4_K_M.gguf", 1_000_000)]
    assert next((tmp_path / "cache").rglob("*.gguf")).read_bytes() == WEIGHTS
    offline = ltm_forked("chat", "--model", "owner/tiny", stdin="Hi\n", env={"HF_HUB_OFFLINE": "1"}, status=1).stderr
    assert "not a GGUF file" in offline and "Downloading" not in offline


def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.serves = WEIGHTS[::-1]
    assert "damaged" in ltm_forked("chat", "--model", "owner/tiny:Q2_K", status=1).stderr
    assert hub.asked == [("tiny-Q2_K.gguf", 0)]
    assert not list((tmp_path / "cache").rglob("*.gguf*"))


def test_a_rate_limit_is_waited_out_unless_it_lasts_long(hub):
    hub.limited, hub.pause = 1, 200
    assert "Run again in 200 s" in ltm_forked("chat", "--model", "owner/tiny", status=1).stderr
    hub.seen, hub.pause = [], 1
    assert ltm_forked("chat", "--model", "owner/tiny").stderr.count("Trying again in 1 s") >= 3


@pytest.mark.parametrize(("disabled", "sent"), [("1", None), ("0", "Bearer hf_mine")])
def test_the_token_is_sent_unless_that_is_turned_off(hub, disabled, sent):
    ltm_forked("chat", "--model", "owner/tiny", env={"HF_TOKEN": "hf_mine", "HF_HUB_DISABLE_IMPLICIT_TOKEN": disabled})
    assert {authorization for _, _, authorization in hub.seen} == {sent}


def test_the_first_run_takes_the_publishers_ready_file_at_a_pinned_revision(hub):
    hub.has = "Instruct-GGUF/resolve/2d4a76a30b4af41ecd395c35725ac11688d4cfe4/"
    first = ltm_forked("chat", env={"LTM_MODEL": ""}).stderr
    assert "First run" in first and "(1.1 GB)" in first
    assert hub.asked == [("smollm2-1.7b-instruct-q4_k_m.gguf", 0)]
    hub.seen.clear()
    assert "First run" not in ltm_forked("chat", env={"LTM_MODEL": ""}).stderr
    assert not any("SmolLM2" in path for _, path, _ in hub.seen)


@pytest.mark.parametrize("status", [403, 404])
def test_a_mirror_without_the_ready_file_is_asked_for_the_pinned_checkpoint(hub, status):
    hub.refusal = status
    assert "converted" in ltm_forked("chat", env={"LTM_MODEL": ""}, status=1).stderr
    assert "Instruct/resolve/31b70e2e869a7173562077fd711b654946d38674/" in hub.seen[-1][1]


def safetensors(name, weights):
    header = {name: {"dtype": "F32", "shape": weights.shape, "data_offsets": [0, weights.nbytes]}}
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + weights.tobytes()


def test_a_checkpoint_in_parts_becomes_one_file_and_the_parts_are_deleted(hub, tmp_path):
    embedding, layer = np.random.default_rng(0).uniform(-1, 1, (2, 3, 32)).astype("<f4")
    sizes = ["num_hidden_layers", "num_attention_heads", "num_key_value_heads", "bos_token_id", "eos_token_id"]
    config = dict.fromkeys(sizes, 1) | dict.fromkeys(["hidden_size", "intermediate_size"], 32)
    config |= {"model_type": "smollm3", "vocab_size": 3, "max_position_embeddings": 64}
    config |= {"rope_theta": 1e4, "rms_norm_eps": 1e-6}
    tokenizer = {
        "model": {"vocab": {"a": 0, "b": 1}, "merges": [["a", "b"]]},
        "added_tokens": [{"content": "<end>", "id": 2, "special": True}],
    }
    hub.checkpoint = {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "chat_template.jinja": b"{{ messages }}",
        "model-00001-of-00002.safetensors": safetensors("model.embed_tokens.weight", embedding),
        "model-00002-of-00002.safetensors": safetensors("model.layers.0.mlp.up_proj.weight", layer),
    }
    assert "Converting" in ltm_forked("chat", "--model", "HuggingFaceTB/SmolLM3-3B:Q8_0").stderr
    converted = gguf.GGUFReader(next((tmp_path / "cache").rglob("*.gguf")))
    tensors = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in converted.tensors}
    assert np.allclose(tensors["token_embd.weight"], embedding, atol=0.01)
    assert np.allclose(tensors["blk.0.ffn_up.weight"], layer, atol=0.01)
    assert converted.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "<end>"]
    assert converted.fields["tokenizer.chat_template"].contents() == "{{ messages }}"
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("owner/absent", "HTTP 404"), ("models/absent.gguf", "GGUF file that exists"), ("gpt-5", "OPENAI_API_KEY")],
)
def test_a_wrong_model_name_is_explained(hub, name, cause):
    assert cause in ltm_forked("chat", "--model", name, status=1).stderr


def test_a_damaged_gguf_file_is_an_error_and_no_crash(hub):
    Path("broken.gguf").write_bytes(b"GGUF" + b"\1" * 100)
    assert "broken.gguf" in ltm_forked("learn", "I keep bees", "--model", "broken.gguf", status=1).stderr


def test_without_the_encoders_words_still_work_and_a_warning_says_so(hub, endpoint, memory):
    memory.add(others := [f"User has stamp {number}" for number in range(20)])
    memory.add(["User lives in Ghent", "User rows", "User knits"])
    endpoint.script = in_steps(lambda asked: re.search(r"(\d+) User lives", str(asked["messages"][1]))[1] + "-")
    assert "words alone" in ltm_forked("learn", "I live in Porto now", "--strategy", "steps").stderr
    assert texts(memory) == [*others, "User rows", "User knits"]

"""ltm and its peers behind one interface. Each runs in a process of its own, and the peers in their own environment."""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import sys
import venv
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

Said = dict[str, Any]
"""A message, with `id`, `speaker`, `text`, `at` and `session`."""

PEERS = ("chroma", "mem0")
NAMES = {"ltm": "ltm", "chroma": "AutoGen's Chroma memory", "mem0": "mem0"}
_HERE = Path(__file__).parent
_NO_TELEMETRY = {"ANONYMIZED_TELEMETRY": "False", "MEM0_TELEMETRY": "False", "HF_HUB_OFFLINE": "1"}


class System(Protocol):
    def add(self, facts: Sequence[str]) -> None: ...

    def search(self, query: str, k: int) -> list[str]:
        """The facts' texts."""

    def record(self, messages: Sequence[Said]) -> None: ...

    def search_messages(self, query: str, k: int) -> list[str]:
        """The messages' ids."""


class Ltm:
    def __init__(self, folder: Path) -> None:
        from ltm import Memory

        self.memory = Memory(folder, folder.name, store=os.environ.get("BENCHMARK_STORE", ""), notify=lambda _: None)
        self.now: datetime | None = None

    def add(self, facts: Sequence[str]) -> None:
        self.memory.add(facts)

    def search(self, query: str, k: int) -> list[str]:
        return [hit.text for hit in self.memory.search(query, k=k)]

    def record(self, messages: Sequence[Said]) -> None:
        for session in dict.fromkeys(message["session"] for message in messages):
            self.memory.record([message for message in messages if message["session"] == session], session=session)

    def search_messages(self, query: str, k: int) -> list[str]:
        return [hit.id for hit in self.memory.search_messages(query, k=k, at=self.now)]


class _SameModel:
    """The file that ltm embeds with, on one thread, which is the fastest way to run it on a short text."""

    def __init__(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        model, tokens = json.loads(os.environ["BENCHMARK_MODEL"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options)
        tokenizer = Tokenizer.from_file(tokens)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=256), None
        self._tokenizer = tokenizer.compile()

    def vector(self, text: str) -> Any:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(0)
        return mean / np.linalg.norm(mean)

    def embed(self, text: str, action: str | None = None) -> Any:
        return self.vector(text).tolist()


class Chroma:
    def __init__(self, folder: Path) -> None:
        from autogen_ext.memory import chromadb as chroma
        from chromadb import EmbeddingFunction

        model = _SameModel()
        methods = {"__init__": lambda _: None, "__call__": lambda _, input: [model.vector(text) for text in input]}
        embedding = chroma.CustomEmbeddingFunctionConfig(function=type("Embedding", (EmbeddingFunction,), methods))
        self._config = chroma.PersistentChromaDBVectorMemoryConfig(
            persistence_path=str(folder), embedding_function_config=embedding
        )
        self._memory = chroma.ChromaDBVectorMemory(self._config)
        self._run = asyncio.new_event_loop().run_until_complete

    def add(self, facts: Sequence[str]) -> None:
        self._fill([(fact, fact) for fact in facts])

    def search(self, query: str, k: int) -> list[str]:
        self._config.k = k
        return [found.metadata["label"] for found in self._run(self._memory.query(query)).results]

    def record(self, messages: Sequence[Said]) -> None:
        self._fill([(f"{message['speaker']}: {message['text']}", message["id"]) for message in messages])

    search_messages = search

    def _fill(self, labelled: Sequence[tuple[str, str]]) -> None:
        """Only single adds are timed, so all after the first go straight to the collection."""
        self._keep(*labelled[0])
        for start in range(1, len(labelled), 2_000):
            texts, labels = zip(*labelled[start : start + 2_000], strict=True)
            metadata = [{"label": label, "mime_type": "text/plain"} for label in labels]
            self._memory._collection.add([str(uuid4()) for _ in texts], documents=list(texts), metadatas=metadata)

    def _keep(self, text: str, label: str) -> None:
        from autogen_core.memory import MemoryContent, MemoryMimeType

        self._run(
            self._memory.add(MemoryContent(content=text, mime_type=MemoryMimeType.TEXT, metadata={"label": label}))
        )


class Mem0:
    """Its plain install, storing each text as given (`infer=False`), so that it calls no chat model."""

    def __init__(self, folder: Path) -> None:
        os.environ["MEM0_DIR"] = str(folder)
        logging.disable(logging.WARNING)
        from mem0 import Memory

        never_called = {"config": {"api_key": "unused"}}
        store = {"path": str(folder / "vectors"), "embedding_model_dims": 384, "on_disk": True}
        self._memory = Memory.from_config(
            {
                "llm": never_called,
                "embedder": never_called,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = _SameModel()

    def add(self, facts: Sequence[str]) -> None:
        for fact in facts:
            self._keep(fact, fact)

    def search(self, query: str, k: int) -> list[str]:
        found = self._memory.search(query, top_k=k, filters={"user_id": "user"})
        return [hit["metadata"]["label"] for hit in found["results"]]

    def record(self, messages: Sequence[Said]) -> None:
        for message in messages:
            self._keep(f"{message['speaker']}: {message['text']}", message["id"])

    search_messages = search

    def _keep(self, text: str, label: str) -> None:
        self._memory.add(text, user_id="user", infer=False, metadata={"label": label})


SYSTEMS: dict[str, Callable[[Path], System]] = {"ltm": Ltm, "chroma": Chroma, "mem0": Mem0}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers", action="store_true", help="also run the peers; installs them in build/peers once")
    parser.add_argument("--system", choices=SYSTEMS, help=argparse.SUPPRESS)


class Worker:
    """This script, run again for one system. It prints lines of JSON."""

    def __init__(self, system: str, *arguments: str) -> None:
        python, extra = (sys.executable, {}) if system == "ltm" else (_peers_python(), _peers_variables())
        settings = [name for name in os.environ if name.startswith(("LTM_", "OPENAI_")) and name != "LTM_CACHE"]
        self._process = subprocess.Popen(
            [python, *sys.argv, "--system", system, *arguments],
            env={name: value for name, value in os.environ.items() if name not in settings} | extra,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def read(self) -> Any:
        for line in self._process.stdout or ():
            if line.startswith("{"):
                return json.loads(line)
        raise SystemExit(f"{self._process.args!r} failed.")

    def ask(self) -> Any:
        print(file=self._process.stdin, flush=True)
        return self.read()

    def close(self) -> None:
        self._process.communicate()


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def _peers_python() -> str:
    folder = _HERE.parent / "build" / "peers"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / ".installed").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", _HERE / "peers.txt"], check=True)
        (folder / ".installed").touch()
    return str(python)


def _peers_variables() -> dict[str, str]:
    from ltm.models.download.hub import Hub
    from ltm.models.embeddings.encoders import ENGLISH
    from ltm.models.progress import Reporter
    from ltm.settings import load_settings

    files = Hub(load_settings({}).cache, Reporter(print)).fetch(ENGLISH.repo, ENGLISH.files, ENGLISH.purpose)
    paths = [str(files[name]) for name in ("onnx/model_quantized.onnx", "tokenizer.json")]
    return _NO_TELEMETRY | {"BENCHMARK_MODEL": json.dumps(paths)}

"""Imports: the time and memory that a large export takes, and how well filler is told from facts.

python benchmarks/importing.py size [--megabytes 50 500] [--embeddings off]
python benchmarks/importing.py filler
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from ltm import Memory

HELD_OUT = Path(__file__).with_name("cases") / "filler_held_out.tsv"
CHATS = Path(__file__).parent.parent / "training" / "examples" / "chat"
_CODE = (
    "\n\n```python\nfor row in rows[1:]:\n    totals[row.key] = totals.get(row.key, 0) + row.size_mb * 1024\n```\n\n"
)


def size(megabytes: list[int], embeddings: str) -> None:
    for wanted in megabytes:
        with tempfile.TemporaryDirectory() as folder:
            text_bytes = write_export(export := Path(folder, "export.zip"), wanted * 10**6)
            common = ["--home", f"{folder}/home", "--json", "--embeddings", embeddings]
            print(f"{wanted} MB, of which {text_bytes / 10**6:.0f} MB are text")
            for run, arguments in {
                "preview": ["import", str(export), "--dry-run"],
                "import": ["import", str(export)],
                "again": ["import", str(export)],
                "search": ["search", "--messages", "prawn recipe"],
                "undo": ["undo"],
            }.items():
                started = time.perf_counter()
                with subprocess.Popen(
                    [sys.executable, "-m", "ltm", *arguments, *common], stdout=subprocess.PIPE
                ) as child:
                    assert child.stdout
                    result, peak = json.load(child.stdout), os.wait4(child.pid, 0)[2].ru_maxrss / 1000
                messages = len(result) if run == "search" else result["messages"]
                print(
                    f"  {run:8}{messages:9,} messages {time.perf_counter() - started:6.0f} s {peak:6.0f} MB", flush=True
                )


def write_export(path: Path, wanted_bytes: int) -> int:
    """Laid out as ChatGPT's, with sentences from the chat's training examples. Returns how much of it is text."""
    chosen, written, text_bytes = random.Random(0), 0, 0
    rows = [json.loads(line) for file in sorted(CHATS.glob("*/*.jsonl")) for line in file.read_text().splitlines()]
    says, replies = ([row[name] for row in rows if isinstance(row.get(name), str)] for name in ("say", "reply"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("conversations.json", "w") as file:
        while written < wanted_bytes:
            turns = []
            for _ in range(chosen.randint(1, 12)):
                answer = (_CODE if chosen.random() < 0.2 else "\n\n").join(
                    " ".join(chosen.sample(replies, 6)) for _ in "ab"
                )
                turns += [("user", " ".join(chosen.sample(says, 3))), ("assistant", answer)]
            text_bytes += sum(len(text) for _, text in turns)
            written += file.write((b"," if written else b"[") + json.dumps(_conversation(turns, chosen)).encode())
        file.write(b"]")
    return text_bytes


def _conversation(turns: list[tuple[str, str]], chosen: random.Random) -> dict[str, Any]:
    keys = [str(uuid.UUID(int=chosen.getrandbits(128))) for _ in range(len(turns) + 1)]
    at, nodes = chosen.uniform(1.68e9, 1.78e9), {keys[0]: {"id": keys[0], "message": None, "parent": None}}
    for number, (role, text) in enumerate(turns, 1):
        cited = [{"url": f"https://example.org/{key}", "title": text[:80], "snippet": text[:250]} for key in keys[:4]]
        message = {
            "id": keys[number],
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": at + 30 * number,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"request_id": keys[0], "search_results": cited if role == "assistant" else []},
            "recipient": "all",
        }
        nodes[keys[number]] = {"id": keys[number], "message": message, "parent": keys[number - 1]}  # type: ignore[dict-item]
    return {"id": keys[0], "title": turns[0][1][:30], "create_time": at, "mapping": nodes, "current_node": keys[-1]}


def filler() -> None:
    """Each line is imported in a note of its own, once as a paragraph and once as an item."""
    cases = [line.split("\t") for line in HELD_OUT.read_text().splitlines()]
    every, skipped = Counter(label for label, _ in cases), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder, Memory(folder, store="", embeddings="off") as memory:
        for label, text in cases:
            for form, layout in (
                ("paragraph", "# Notes\n\n{}\n\n- Walnuts\n"),
                ("item", "# Notes\n\n- {}\n  - Walnuts\n" if text.endswith(":") else "# Notes\n\n- {}\n"),
            ):
                (note := Path(folder, "note.md")).write_text(layout.format(text))
                skipped[label, form] += bool(memory.import_file(note, dry_run=True).skipped)
    for label, count in sorted(every.items()):
        print(
            f"{label:12} of {count:3}, skipped:",
            *(f"as {form} {skipped[label, form]:3}" for form in ("paragraph", "item")),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("size", "filler"))
    parser.add_argument("--megabytes", type=int, nargs="+", default=[50, 500])
    parser.add_argument("--embeddings", default="english", help="`off` leaves out the indexing")
    options = parser.parse_args()
    size(options.megabytes, options.embeddings) if options.what == "size" else filler()

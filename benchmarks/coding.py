"""The hook for Claude Code: how long it takes to answer, and where what a prompt tells ends up.

python benchmarks/coding.py speed
python benchmarks/coding.py routing [--learn]
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path

import datasets

from ltm import Memory
from ltm.coding import learner
from ltm.coding.event import Event
from ltm.coding.resident import queue_prompt
from ltm.coding.routing import routed

HELD_OUT = Path(__file__).with_name("cases") / "coding_held_out.tsv"
SIZES = (20, 500, 10_000)
PROMPTS = ("why does the login test fail on CI?", "add a retry to the upload client", "what should I cook tonight?")
RUNS = 21
_PLACES = {(False, False): "nowhere", (True, False): "person", (False, True): "project", (True, True): "both"}


def speed() -> None:
    facts = datasets.made_up_facts(SIZES[-1])
    script = shutil.which("ltm", path=sysconfig.get_path("scripts")) or "ltm"
    for size in SIZES:
        with tempfile.TemporaryDirectory() as home, Memory(home, store="") as memory:
            for start in range(0, size, 20):
                memory.add(facts[start : start + 20])
            memory.index_now()
            for name in ("SessionStart", "UserPromptSubmit"):
                times = []
                sockets = tempfile.TemporaryDirectory()  # deleting it ends the resident process
                for prompt in islice(cycle(PROMPTS), RUNS):
                    event = json.dumps({"hook_event_name": name, "cwd": home, "prompt": prompt}).encode()
                    started = time.perf_counter()
                    command = [script, "hook", "claude-code", "--home", home]
                    done = subprocess.run(
                        command, input=event, capture_output=True, check=True, env=os.environ | {"TMPDIR": sockets.name}
                    )
                    times.append(time.perf_counter() - started)
                    assert b"Nothing was recalled" not in done.stdout and not done.stderr, done
                    time.sleep(3 if len(times) == 1 else 1)  # for the work that it leaves behind
                sockets.cleanup()
                cold, warm = times[0], times[1:]
                print(
                    f"{len(memory.facts()):6} facts  {name:16}  cold {cold:.2f} s  "
                    f"warm: median {statistics.median(warm):.2f} s, most {max(warm):.2f} s"
                )


def routing(*, learns: bool) -> None:
    found: Counter[tuple[str, str]] = Counter()
    for label, prompt in (line.split("\t") for line in HELD_OUT.read_text().splitlines()):
        with tempfile.TemporaryDirectory() as home, Memory(home, store="") as memory:
            person, project = map(bool, routed(prompt, memory.models.encoder))
            if learns:
                space = "repository"
                queue_prompt(memory, Event("UserPromptSubmit", home, prompt, "", ""), space, datetime.now())
                learner.learn(memory, space)
                person, project = bool(memory.facts()), bool(memory.with_spaces({space: "read"}).space(space).facts())
        found[label, _PLACES[person, project]] += 1
    for label in ("person", "project", "task"):
        print(f"{label:8}", *(f"{place} {found[label, place]:3}" for place in _PLACES.values()), sep="  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("speed", "routing"))
    parser.add_argument("--learn", action="store_true", help="run the manager too, and count where facts were saved")
    options = parser.parse_args()
    speed() if options.what == "speed" else routing(learns=options.learn)

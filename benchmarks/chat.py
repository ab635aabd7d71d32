"""How quickly the chat starts and answers on the embedded model, alone and beside busy processes.

    python benchmarks/chat.py [--beside PYTHON] [--runs N]

It drives the real chat in a pseudo-terminal. Run it with the models on disk and nothing else running. PYTHON is an
interpreter that has another version of ltm installed. The two take turns.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pexpect
import systems

FACTS = [
    f"User{fact}"
    for fact in (
        "'s name is Ines| is 41 years old| lives in Ghent| works as a radiographer| is allergic to shellfish"
        "| keeps bees| plays the cello| speaks Portuguese| dislikes cilantro| runs every Saturday morning"
        "|'s sister is called Maren| has a dog named Rex|'s favourite film is Alien| is afraid of heights"
        "| collects vinyl records| prefers window seats|'s birthday is 14 March| uses Linux at work"
        "| is learning Korean| drives a Skoda"
    ).split("|")
]
MESSAGES = [
    "What should I avoid at a seafood restaurant?",
    "What's the capital of Australia?",
    "I started taking pottery classes",
    "What's my sister's name?",
    "Suggest a film for tonight",
    "I moved to Porto last month",
    "Where do I live?",
    "Thanks, that helps",
    "Ich habe zwei Kinder.",
    "What's a good birthday present for me?",
    "How long should I boil an egg?",
]
UNDER_LOAD = "Explain in two sentences why the sky is blue."
# Any word that is drawn, leaving out the letters of escape sequences.
A_WORD = re.compile(r"(?<![\[\d;?])[A-Za-z]{2}")
SPINNER = "\x1b[?25l\x1b[2m⠋"
Times = Iterator[tuple[str, float]]


@contextmanager
def chatting(python: str, *flags: str) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([python, "-m", "ltm", "add", *FACTS, "--home", home], check=True, capture_output=True, cwd=home)
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        command = ["-m", "ltm", "chat", "--local", "--home", home, *flags]
        chat = pexpect.spawn(python, command, env=environment, cwd=home, encoding="utf-8", timeout=900)
        chat.delaybeforesend = None
        chat.expect("you>")
        yield chat
        chat.sendeof()
        chat.expect(pexpect.EOF)
        chat.close()


def say(chat: Any, message: str) -> tuple[float, float]:
    """The seconds to the reply's first word, and to its end."""
    chat.send(message + "\r")
    sent = time.perf_counter()
    while True:
        chat.expect_exact(SPINNER)  # what precedes the reply's spinner is the prompt and memory's lines
        chat.expect(A_WORD)
        if not re.match("remembering|· ", chat.after + chat.buffer) and "·" not in chat.before:
            break
    first = time.perf_counter() - sent
    chat.expect("you>")
    return first, time.perf_counter() - sent


def converse(python: str, pause: int) -> Times:
    with chatting(python) as chat:
        for number, message in enumerate(MESSAGES):
            time.sleep(pause)
            yield (
                f"{'later replies begin' if number else 'first reply begins'}, {pause} s to type",
                say(chat, message)[0],
            )


def under_load(python: str, loads: list[int]) -> Times:
    """The same reply each time, since each is the first of a conversation."""
    with chatting(python, "--incognito") as chat:
        say(chat, "Hi")
        for load in loads:
            chat.send("/new\r")
            time.sleep(2)
            chat.expect("(?s).*you>")
            say(chat, "Hi")
            busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(load)]
            try:
                yield f"a whole reply, beside {load} busy", say(chat, UNDER_LOAD)[1]
            finally:
                for process in busy:
                    process.kill()
                    process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--loads", type=int, nargs="*", default=[0, 1, 10], help="how many busy processes")
    options = parser.parse_args()
    pythons = [sys.executable, *filter(None, [options.beside])]
    times: defaultdict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in pythons])
    for _ in range(options.runs):
        for column, python in enumerate(pythons):
            for name, seconds in (*converse(python, 5), *converse(python, 0), *under_load(python, options.loads)):
                times[name][column].append(seconds)
    rows = [[name, *(f"{statistics.median(each):.1f}" for each in columns)] for name, columns in times.items()]
    systems.print_table(["median, s", "ltm", *["the other"] * bool(options.beside)], rows)


if __name__ == "__main__":
    main()

"""How quickly the chat starts and answers on the embedded model, and how much memory it takes.

    python benchmarks/chat.py [flags for ltm chat]

It drives the real chat in a pseudo-terminal. Run it with the models on disk and nothing else running.
"""

import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time

import pexpect

from ltm import Memory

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
# Any word that is drawn, leaving out the letters of escape sequences.
A_WORD = re.compile(r"(?<![\[\d;?])[A-Za-z]{2}")


def converse(home: str, flags: list[str], pause: float) -> tuple[float, list[float]]:
    """The time to the prompt, and to each reply's first word when the user takes `pause` seconds to type."""
    Memory(home).add(FACTS)
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    started = time.perf_counter()
    command = ["-m", "ltm", "chat", "--local", "--home", home, *flags]
    chat = pexpect.spawn(sys.executable, command, env=environment, encoding="utf-8", timeout=600)
    chat.delaybeforesend = None
    chat.expect("you>")
    to_prompt, waits = time.perf_counter() - started, []
    for message in MESSAGES:
        time.sleep(pause)
        chat.send(message + "\r")
        sent = time.perf_counter()
        chat.expect_exact("\x1b[?25l\x1b[2m⠋")  # the reply's spinner; what precedes it is the prompt and memory's lines
        while True:
            chat.expect(A_WORD)
            if not re.match("remembering|· ", chat.after + chat.buffer) and "·" not in chat.before:
                break
            chat.expect_exact("\x1b[?25l\x1b[2m⠋")
        waits.append(time.perf_counter() - sent)
        chat.expect("you>")
    chat.sendeof()
    chat.expect(pexpect.EOF)
    chat.close()
    return to_prompt, waits


def median_seconds(*arguments: str) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(11))


def main() -> None:
    for pause in (5, 0):
        with tempfile.TemporaryDirectory() as home:
            to_prompt, waits = converse(home, sys.argv[1:], pause)
            listing = median_seconds("-m", "ltm", "list", "--home", home)
        print(f"{pause} s to type: prompt after {to_prompt:.2f} s; first word after a median of", end=" ")
        print(f"{statistics.median(waits):.1f} s ({', '.join(f'{wait:.1f}' for wait in waits)})")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 1e9:.2f} GB")
    importing = median_seconds("-c", "import autogen_agentchat.agents")
    print(f"ltm list: {listing:.3f} s, {listing / importing:.0%} of importing AutoGen's agents ({importing:.3f} s)")


if __name__ == "__main__":
    main()

"""How well a request to forget is told from a figure of speech, by whether it hides an earlier message.

python benchmarks/forgetting.py
"""

import tempfile
from collections import Counter
from pathlib import Path

from ltm import Memory
from ltm.memory_store.language.cues import each_forget

HELD_OUT = Path(__file__).with_name("cases") / "forgetting_held_out.tsv"


def hides(text: str) -> bool:
    """The earlier message repeats the words after "forget", and is searched for by a word that no case has."""
    earlier = f"Quokka, I must tell you about {each_forget(text)[0].named}"
    with tempfile.TemporaryDirectory() as folder, Memory(folder, store="", embeddings="off") as memory:
        memory.record([{"speaker": "user", "text": earlier}], session="earlier")
        assert memory.search_messages("quokka")
        memory.record([{"speaker": "user", "text": text}], session="later")
        return not memory.search_messages("quokka")


def main() -> None:
    cases = [line.split("\t") for line in HELD_OUT.read_text(encoding="utf-8").splitlines()]
    every, hiding = Counter(label for label, _ in cases), Counter(label for label, text in cases if hides(text))
    for label, count in every.items():
        print(f"{label:8} of {count:3}, hide the earlier message: {hiding[label]:3}")


if __name__ == "__main__":
    main()

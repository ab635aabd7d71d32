"""Erases one fact of each case, and looks in every file for what revealed it and for what only looked alike."""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from erasure_cases import Case, read_cases

from ltm import Memory
from ltm.memory_store.language.secrets import mask_secrets
from ltm.memory_store.messages.input_history import InputHistory
from ltm.memory_store.records import USER, Proposal

_STAYING = {"-": "look-alikes stay", "o": "what reveals another fact stays", ".": "unrelated messages stay"}


def live(memory: Memory, case: Case) -> None:
    """Write what a chat would have: messages, input history, and the fact with the words that it came from."""
    store, source, said = memory._wiring.store, [], None
    for number, lines in enumerate(case.conversations):
        kept = memory.record([{"speaker": line.speaker, "text": line.text} for line in lines], f"chat-{number}")
        for line, message in zip(lines, kept, strict=False):
            if line.speaker == USER:
                InputHistory(store.storage).append(line.text)
            if line.mark == "S":
                source, said = [message.key], message.text
    memory.add([*case.others, *case.earlier[:1]])
    store.apply([Proposal(next(iter(case.earlier), None), case.fact)], "turn", said, sources=source)
    memory.search_messages(case.fact)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="?", default=Path(__file__).parent / "cases/erasure_held_out.txt")
    parser.add_argument("--show", action="store_true", help="print what goes wrong; not for the held-out set")
    options = parser.parse_args()
    right, total, seconds = Counter[str](), Counter[str](), []
    cases = read_cases(options.cases)
    for number, case in enumerate(cases):
        # People tell of more than one private matter.
        others = [line for step in (1, 7) for line in cases[number - step].standing_alone() if line.reveals]
        case = replace(case, conversations=[*case.conversations, *([line._replace(mark="o")] for line in others)])
        with tempfile.TemporaryDirectory() as home, Memory(home, store="", notify=lambda _: None) as memory:
            live(memory, case)
            started = time.perf_counter()
            erased = memory.erase(case.fact)
            seconds.append(time.perf_counter() - started)
            on_disk = b"".join(path.read_bytes() for path in Path(home).rglob("*") if path.is_file())
            kept = {message.text for each in memory.conversations() for message in memory.messages(each.session)}
        alone = case.standing_alone()
        for line in (line for lines in case.conversations for line in lines):
            text = mask_secrets(line.text)
            is_gone = text.encode() not in on_disk
            results = {_STAYING.get(line.mark, ""): text in kept}
            if line.reveals:
                results = {"what reveals it is gone": is_gone}
                results["  or is named in the preview"] = is_gone or text in erased.word_still_in
                results |= (
                    {"  of that, what only meaning can find": is_gone} if line.mark == "+" and line in alone else {}
                )
            total.update(results.keys())
            right.update(name for name, is_right in results.items() if is_right)
            if options.show and not all(results.values()):
                print(f"{case.fact}\n    {line.mark} {line.text}")
    for name in total:
        print(f"{name}: {right[name]} of {total[name]} ({right[name] / total[name]:.1%})")
    print(f"{len(seconds)} cases, a median of {statistics.median(seconds):.2f} s an erasure")


if __name__ == "__main__":
    main()

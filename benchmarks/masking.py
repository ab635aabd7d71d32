"""How many secrets are masked, how many look-alikes are spared, and how the time grows with the text."""

import argparse
import random
import re
import time
from pathlib import Path

from secret_cases import Case, read_cases

from ltm.memory_store.language.secrets import MASK, mask_secrets

_LONG_TEXTS = {"password= lines": "password=Otter{0}x\n", "prose": "We walked {0} km along the river, and had tea. "}


def is_right(case: Case) -> bool:
    """No word or group of a secret may be left; a look-alike must be left whole."""
    masked = mask_secrets(case.text)
    if not case.secrets:
        return masked == case.text
    harmless = case.text
    for start, end in reversed(case.secrets):
        harmless = f"{harmless[:start]} {harmless[end:]}"
    pieces = [piece for start, end in case.secrets for piece in re.findall(r"[^\W_]{2,}", case.text[start:end])]
    return MASK in masked and all(masked.replace(MASK, " ").count(piece) <= harmless.count(piece) for piece in pieces)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="?", default=Path(__file__).parent / "cases/secrets_held_out.txt")
    parser.add_argument("--show", action="store_true", help="print the cases that go wrong; not for the held-out set")
    options = parser.parse_args()
    cases = read_cases(options.cases, random.Random(0))
    for name, has_secret in (("masked", True), ("spared", False)):
        kind = [case for case in cases if bool(case.secrets) == has_secret]
        wrong = [case for case in kind if not is_right(case)]
        for case in wrong if options.show else ():
            print(f"  {mask_secrets(case.text)[:200]!r}")
        print(f"{name}: {len(kind) - len(wrong)} of {len(kind)} ({1 - len(wrong) / len(kind):.1%})")
    for name, line in _LONG_TEXTS.items():
        for count in (500, 2_000, 8_000):
            text, started = "".join(map(line.format, range(count))), time.perf_counter()
            mask_secrets(text)
            print(f"{count:,} {name}, {len(text):,} characters: {time.perf_counter() - started:.3f} s")


if __name__ == "__main__":
    main()

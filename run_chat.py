"""Starts the chat, with its memory in the LTM_Test folder beside this file."""

import sys
from pathlib import Path

from ltm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["chat", *sys.argv[1:]], default_home=Path(__file__).resolve().parent / "LTM_Test"))

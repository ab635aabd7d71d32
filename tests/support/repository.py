"""The repository's own files."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
REPLAYS = sorted((ROOT / "LTM_Test" / "replays").glob("*.yaml"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)

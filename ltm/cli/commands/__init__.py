"""What each command does: one call to `Memory`, shown as text or as JSON."""

from argparse import Namespace
from collections.abc import Callable

from ltm.cli.commands import doctor, facts, files, learning, serving, talk

RUN: dict[str, Callable[[Namespace], int]] = {
    name.removeprefix("run_"): function
    for module in (doctor, facts, files, learning, serving, talk)
    for name, function in vars(module).items()
    if name.startswith("run_")
}

"""What each command does: one call to `Memory`, shown as text or as JSON. `ltm NAME` runs the function `run_NAME`."""

from argparse import Namespace
from collections.abc import Callable

from ltm.cli.commands import coding, conversations, doctor, facts, learning, owners, queue, server, transfer

RUN: dict[str, Callable[[Namespace], int]] = {
    name.removeprefix("run_"): function
    for module in (coding, conversations, doctor, facts, learning, owners, queue, server, transfer)
    for name, function in vars(module).items()
    if name.startswith("run_")
}

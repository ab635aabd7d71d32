"""The command that checks an installation."""

from argparse import Namespace

from ltm.cli.options import given_settings, print_json
from ltm.cli.output import Row, counted, one_line, print_rows

_STYLES = {"ok": "", "warning": "yellow", "failed": "red"}


def run_doctor(options: Namespace) -> int:
    from ltm.doctor import checks

    found, section = [], ""
    for check in checks(given_settings(options)):  # each is shown when it is known, since a model may be slow
        found.append(check)
        heading, section = [Row(check.section, "bold")] * (check.section != section), check.section
        mark = check.origin or check.status
        line = f"{check.name:24} {check.detail}  ({mark})" if check.origin else f"{mark:8} {check.name}: {check.detail}"
        print_rows([] if options.json else [*heading, Row(f"  {one_line(line)}", _STYLES[check.status])])
    failures = sum(check.status == "failed" for check in found)
    if options.json:
        print_json({"status": "failed" if failures else "ok", "checks": found})
    else:
        print_rows([Row(f"{counted(failures, 'check')} failed." if failures else "No check failed.", "bold")])
    return int(failures > 0)

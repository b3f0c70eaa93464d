"""Where a command's words go. With `--json`, standard output holds one object and nothing else."""

import io
import json
import sys
from collections.abc import Iterable

from rich.console import Console

from allocheck.reports.text import plain, printable_lines

_WIDTH_IN_LOGS = 100


class Output:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self.further_keys: dict[str, object] = {}  # which `result` puts after the command's own
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        self.status = _console(stderr=True)
        self.console = self.status if as_json else _console(stderr=False)

    def say(self, text: str = "", style: str = "") -> None:
        self.console.print(plain(text, style), soft_wrap=True)

    def warn(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.say(line, "yellow")

    def notify(self, text: str) -> None:
        """Progress, which always goes to standard error."""
        self.status.print(plain(text), soft_wrap=True)

    def result(self, findings: list[dict[str, object]], **more: object) -> None:
        if self._as_json:
            print(json.dumps({"findings": findings, **more, **self.further_keys}, indent=2))

    def fail(self, message: str) -> None:
        print("allocheck:", printable_lines(message), file=sys.stderr)
        self.result([], error=message)


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return console if console.is_terminal else Console(stderr=stderr, width=_WIDTH_IN_LOGS)

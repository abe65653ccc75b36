import inspect
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from hypothesis import settings

from symgrad.cli.program import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Before 8.2, Click mixes standard error into standard output unless it is told not to.
_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


class Printed(NamedTuple):
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the program in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*args, status=0):
        result = CliRunner(**_APART).invoke(main, list(map(str, args)), catch_exceptions=False)
        printed = Printed(result.stdout, result.stderr)
        assert result.exit_code == status, printed.output
        return printed

    return invoke

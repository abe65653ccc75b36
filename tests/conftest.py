import inspect
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from hypothesis import settings

from symgrad.cli.program import main
from symgrad.runtime import budgets, limits, work
from tests.support.clock import Clock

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


@pytest.fixture(autouse=True, scope="session")
def _patience():
    """On a busy machine the default budget would end runs that an idle one finishes.

    It lasts an hour here. The counted work that it allows stays the same.
    """
    new_run = budgets._new_run

    def patient_run():
        run = new_run()
        is_default = run.limit.seconds == limits.DEFAULT_SECONDS
        return run._replace(deadline=run.deadline + 3600) if is_default else run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budgets, "_new_run", patient_run)
        yield


@pytest.fixture
def clock(monkeypatch):
    """The budgets' clock, which stands still until the test moves it."""
    stopped = Clock()
    monkeypatch.setattr(work, "now", stopped.now)
    return stopped

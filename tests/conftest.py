import os

import pytest
from typer.testing import CliRunner

from dupelab.cli import app

pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def dupelab_command(tmp_path, monkeypatch):
    """Run a command in this process, in a folder of its own, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def pytest_sessionfinish(session):
    """In CI everything is installed, so a skipped test is a broken set-up."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("DUPELAB_FAIL_ON_SKIP"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tosavec.cli.main import main


@pytest.fixture(autouse=True)
def _beside_the_implementations(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)


@pytest.fixture
def sweep(tmp_path):
    """Gives the exit code, the output, and the first finding."""

    def invoke(*words):
        report = tmp_path / "sweep.json"
        report.unlink(missing_ok=True)
        words = ["sweep", "-j", 1, "--json", report, *words]
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        found = json.loads(report.read_text())["sweeps"][0] if report.exists() else None
        return done.exit_code, done.output, found

    return invoke

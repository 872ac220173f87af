"""The command line, called in this process."""

from click.testing import CliRunner

from tosavec.cli.main import main


def tosavec(*words, code=0):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output

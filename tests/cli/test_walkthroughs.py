"""The walk-throughs, as a reader follows them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGES = sorted(Path(__file__).parents[2].glob("docs/walkthroughs/*.md"))
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)


def as_pattern(shown):
    """A line of three dots stands for any lines, and three dots in a line for any text."""
    lines = (re.escape(line).replace(r"\.\.\.", ".*") for line in shown.splitlines())
    return "".join(r"(?:.*\n)*?" if line == ".*" else rf" *{line}\n" for line in lines)


def follow(command, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    said = f"$ {command}\n{done.stdout}{done.stderr}"
    assert done.returncode in ((0, 1) if shown else (0,)), said
    assert not shown or re.fullmatch(as_pattern(shown), done.stdout), said


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_command_prints_what_the_page_shows(page, tmp_path):
    followed = 0
    for file, language, text in BLOCK.findall(page.read_text()):
        if language != "console":
            (tmp_path / file).write_text(text)
            continue
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            follow(command, shown, tmp_path)
            followed += 1
    assert followed >= 5

"""C programs for the tests of examples/. They are skipped where there is no compiler."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tosavec.lowering.plain.files import INCLUDE_FOLDER

ROOT = Path(__file__).parents[2]
STRICT = ("-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE_FOLDER}")
FAIL, PASS, UNDECIDED = "fail", "pass", "undecided"


def compiled(source, path, *options, language="c"):
    """The path of the program."""
    compiler, standard = ("cc", "c99") if language == "c" else ("c++", "c++11")
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    words = [compiler, f"-std={standard}", *STRICT, *options, "-x", language, "-", "-o", path]
    subprocess.run(words, input=source, text=True, cwd=path.parent, check=True)
    return path

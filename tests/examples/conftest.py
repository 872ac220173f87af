"""The C checker, called from Python."""

import ctypes

import pytest

from tests.examples.compiler import FAIL, PASS, UNDECIDED, compiled
from tosavec.generator.output.plain import write_plain_forms

REPLAY = """
#include "tosavec.h"
int verdict(const char *folder, char **buffers) {
    tv_test test;
    tv_node whole = tv_open_folder(&test, folder);
    tv_tensor *outputs = tv_new_outputs(whole);
    for (int i = 0; i < tv_int(whole, "outputs"); i++) {
        outputs[i] = *tv_tensor_of(tv_part(whole, "output", i));
        outputs[i].data = buffers[i];
    }
    int verdict = tv_check_outputs(whole, outputs) ? 0 : 1 + !!tv_find(whole, "undecided");
    tv_close(&test);
    return verdict;
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("checker") / "replay.so"
    return ctypes.CDLL(compiled(REPLAY, path, "-shared", "-fPIC"))


@pytest.fixture
def bench(library, tmp_path):
    """Writes a test, and gives a function from its outputs to the checker's verdict."""

    def verdict(outputs):
        buffers = (ctypes.c_char_p * len(outputs))(*(output.tobytes() for output in outputs))
        return (FAIL, PASS, UNDECIDED)[library.verdict(bytes(tmp_path), buffers)]

    def written(test):
        write_plain_forms(test, tmp_path, ["hex"])
        return verdict

    return written

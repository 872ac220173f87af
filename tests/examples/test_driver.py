"""C models on tosavec.h: as a command, as a server, and grading themselves."""

import re
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.examples.compiler import ROOT, compiled
from tests.graphs import BOOL, I8, as_test, block, data, empty, node
from tosavec.lowering.plain import write_plain

MY_NPU = """
#include <stdio.h>
#include "my_npu.h"
void npu_boot(void) { FILE *log = fopen("boots", "a"); fputs("boot\\n", log); fclose(log); }
void npu_relu(const int8_t *in, int8_t *out, int64_t count, int low, int high) {
    for (int i = 0; i < count; i++) out[i] = in[i] < low ? low : in[i] > high ? high : in[i];
}
void npu_conv(const int8_t *in, const int64_t *is, const int8_t *weight, const int64_t *ws,
              const int32_t *bias, int64_t bias_count, int in_zp, int weight_zp, const int64_t *pad,
              const int64_t *stride, const int64_t *dilation, int32_t *out, const int64_t *os) {
    for (int oy = 0; oy < os[1]; oy++) for (int ox = 0; ox < os[2]; ox++)
    for (int oc = 0; oc < os[3]; oc++, out++) {
        *out = bias[oc % bias_count];
        for (int ky = 0; ky < ws[1]; ky++) for (int kx = 0; kx < ws[2]; kx++) {
            int y = oy * stride[0] - pad[0] + ky * dilation[0];
            int x = ox * stride[1] - pad[2] + kx * dilation[1];
            for (int c = 0; c < is[3] && y >= 0 && y < is[1] && x >= 0 && x < is[2]; c++)
                *out += (in[(y * is[2] + x) * is[3] + c] - in_zp)
                        * (weight[((oc * ws[1] + ky) * ws[2] + kx) * ws[3] + c] - weight_zp);
        }
    }
}
"""

# It only moves data, and runs branches. With FORGETS it ignores every write to a variable.
MOVER = """
#include "tosavec.h"
static void copy(tv_tensor *to, tv_tensor *from, size_t to_at, size_t from_at, size_t count) {
    memcpy((char *)to->data + to_at * to->bytes, (char *)from->data + from_at * to->bytes,
           count * to->bytes);
}
#define T(role) tv_operand(node, #role)
#define MOVE(to, from) copy(to, from, 0, 0, to->size)
static int run(tv_node node) {
    printf("a log with no end of line");
    if (tv_is(node, "op", "VARIABLE_READ")) MOVE(T(output1), T(variable));
    else if (tv_is(node, "op", "VARIABLE_WRITE")) { if (!FORGETS) MOVE(T(variable), T(input1)); }
    else if (tv_is(node, "op", "IDENTITY")) MOVE(T(output), T(input1));
    else if (tv_is(node, "op", "SLICE"))
        copy(T(output), T(input1), 0, T(input1)->size - T(output)->size, T(output)->size);
    else if (tv_is(node, "op", "CONCAT")) {
        copy(T(output), T(input1_0), 0, 0, T(input1_0)->size);
        copy(T(output), T(input1_1), T(input1_0)->size, 0, T(input1_1)->size);
    } else if (tv_is(node, "op", "COND_IF")) {
        tv_node block = tv_block(node, *(char *)T(condition)->data ? "then_graph" : "else_graph");
        MOVE(tv_operand(block, "input0"), T(input_list_0));
        int code = tv_run_nodes(block, run);
        MOVE(T(output_list_0), tv_operand(block, "output0"));
        return code;
    } else return tv_refuse(node, TV_UNSUPPORTED, "it only moves data\\nand nothing else");
    return TV_OK;
}
int main(int argc, char **argv) { return tv_main(argc, argv, run); }
"""
INVOKED = ("--op", "variable_write", "-k", "*invoked*", "-j", 1)
ROUTES = {"--server": "{plain}", "--command": "{plain} {out}"}


@pytest.fixture(scope="module")
def movers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("movers")
    return [compiled(MOVER, folder / f"mover{n}", f"-DFORGETS={n}") for n in (0, 1)]


def check(program, *folders):
    done = subprocess.run([program, "--check", *folders], capture_output=True, text=True)
    return done.returncode, done.stdout


def test_the_model_in_the_docs_connects_in_under_30_lines_and_starts_once(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "benches.md").read_text()
    header, limits, connect = re.findall(r"```(?:c|json)\n(.*?)```", page, re.DOTALL)[:3]
    assert (limits + connect).count("\n") < 30
    monkeypatch.chdir(tmp_path)
    for name, text in (("my_npu.h", header), ("limits.json", limits), ("connect.c", connect)):
        (tmp_path / name).write_text(text)
    compiled(MY_NPU, tmp_path / "npu", "connect.c")
    flags = ("--limits", "limits.json", "--test-type", "positive", "--tier", "smoke", "-j", 1)
    assert re.search(r"\b([2-9]|\d\d+) pass", tosavec("run", *flags, "--server", "./npu {plain}"))
    assert (tmp_path / "boots").read_text() == "boot\n"


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_that_forgets_its_variables_fails(movers, route):
    keeps, forgets = (f"{mover} {ROUTES[route]}" for mover in movers)
    tosavec("run", *INVOKED, route, keeps)
    assert "FAIL" in tosavec("run", *INVOKED, route, forgets, code=1)


def test_it_fails_its_own_check_too(movers, tmp_path):
    tosavec("generate", tmp_path, *INVOKED, "--emit", "hex")
    (keeps, _), (forgets, printed) = (check(mover, *tmp_path.glob("*/*/*")) for mover in movers)
    assert (keeps, forgets) == (0, 1)
    assert "set0.output0." not in printed  # the first invocation is right


def test_a_refusal_s_reason_reaches_the_report_as_one_line(movers):
    flags = ("--op", "clz", "--tier", "smoke", "-j", 1)
    printed = tosavec("run", *flags, "--server", f"{movers[0]} {{plain}}", code=1)
    assert "it only moves data" in printed
    assert "nothing else" not in printed


def test_a_server_that_lacks_the_plain_form_says_how_to_ask_for_it(movers):
    assert "put {plain} in --server" in tosavec("run", *INVOKED, "--server", movers[0], code=1)


def test_a_check_of_nothing_or_of_unsupported_tests_is_no_pass(movers, tmp_path):
    tosavec("generate", tmp_path, "--op", "clz", "--tier", "smoke", "--emit", "hex", "-j", 1)
    assert check(movers[0])[0] == 3
    code, printed = check(movers[0], *tmp_path.glob("*/*/*"))
    assert (code, printed.splitlines()[-1]) == (3, "0 pass, 0 fail, 0 undecided, 2 unsupported")


def test_a_file_that_is_cut_short_is_no_pass(movers, tmp_path):
    tosavec("generate", tmp_path, *INVOKED, "--emit", "hex")
    file = next(tmp_path.rglob("set0.output0.reference.hex"))
    file.write_bytes(file.read_bytes()[:-2])
    assert check(movers[0], file.parent)[0] == 1


@pytest.mark.parametrize("condition", [False, True])
def test_a_model_runs_a_branch_by_its_attribute(movers, tmp_path, condition):
    tensors = {"x": empty(I8, 1), "y": empty(I8, 1)}
    choice = node("COND_IF", "c x", "y", then_graph="given", else_graph="nine")
    main = block("main", "c x", "y", choice, c=empty(BOOL), **tensors)
    given = block("given", "x", "y", node("IDENTITY", "x", "y"), **tensors)
    nine = block("nine", "x", "y", node("IDENTITY", "k", "y"), k=data(I8, [9]), **tensors)
    test = as_test(main, given, nine, c=np.array(condition), x=np.int8([4]))
    write_plain(test, tmp_path)
    subprocess.run([movers[0], tmp_path, tmp_path], check=True)
    (result,) = tmp_path.glob("*.bin")
    assert list(result.read_bytes()) == [4 if condition else 9]


def test_the_headers_compile_as_cpp(tmp_path):
    program = compiled(MOVER, tmp_path / "mover", "-DFORGETS=0", language="c++")
    assert check(program)[0] == 3


def test_the_headers_are_package_data_that_the_command_finds():
    folder = Path(tosavec("include-dir").strip())
    assert (folder / "tosavec.h").is_file()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    globs = project["tool"]["setuptools"]["package-data"]["tosavec.lowering.plain"]
    assert {file for glob in globs for file in folder.parent.glob(glob)} == set(folder.iterdir())

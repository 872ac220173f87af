"""`generate`, `list`, `materialize` and `show`."""

import json

import numpy as np
import pytest

from tests.cli.commands import files, tosavec
from tosavec.generator.output import suite

SOME = ("--op", "add,resize,rescale,const,cond_if,variable,table", "--tier", "smoke")


@pytest.mark.parametrize("extra", [(), ("--expected", "--emit", "mlir,c,hex")])
def test_a_materialized_suite_is_the_eager_one(tmp_path, extra):
    tosavec("generate", tmp_path / "eager", *SOME, *extra, "-j", 2)
    tosavec("generate", tmp_path / "lazy", *SOME, *extra, "--lazy", "-j", 1)
    assert not list((tmp_path / "lazy").rglob("*.npy"))
    tosavec("materialize", tmp_path / "lazy")
    assert files(tmp_path / "lazy") == files(tmp_path / "eager")


def test_a_lazy_test_has_no_constant_data_but_runs(tmp_path):
    tosavec("generate", tmp_path, "--op", "const", "--target-shape", "300,300", "--lazy")
    assert max(map(len, files(tmp_path).values())) < 5000
    assert "11 pass" in tosavec("run", tmp_path)


def test_the_selection_changes_no_byte(tmp_path):
    tosavec("generate", tmp_path / "all", *SOME)
    tosavec("generate", tmp_path / "part", "--op", "resize", "--dtype", "fp16", "--tier", "smoke")
    part = files(tmp_path / "part")
    del part["suite.json"]
    assert part
    assert part.items() <= files(tmp_path / "all").items()


def test_list_names_the_folders_and_shards_share_them_out(tmp_path):
    tosavec("generate", tmp_path, *SOME, "--lazy")
    names = tosavec("list", *SOME).split()
    assert sorted(path.parent.name for path in tmp_path.rglob("desc.json")) == names
    shards = [tosavec("list", *SOME, "--shard", f"{i}/3").split() for i in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == names
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_generating_again_removes_stale_tests_and_keeps_other_files(tmp_path):
    tosavec("generate", tmp_path, "--op", "abs", "--tier", "smoke", "--expected", "--emit", "c,hex")
    mine = next(tmp_path.rglob("desc.json")).with_name("result-0.npy")
    mine.write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    tosavec("generate", tmp_path, "--op", "clz", "--tier", "smoke")
    others = {name: data for name, data in files(tmp_path).items() if "/clz/" not in name}
    assert set(others) == {"suite.json", "notes.txt", str(mine.relative_to(tmp_path))}
    assert mine.read_text() == "mine"


def test_every_invocation_has_allowed_values_and_they_go_with_the_test(tmp_path):
    flags = ("--op", "variable_write", "-k", "*_i8_count1_invoked3_*", "--emit", "hex,mlir")
    tosavec("generate", tmp_path, *flags, "--expected")
    (folder,) = tmp_path.glob("*/*/*")
    row = np.load(folder / "input-0.npy")
    first, third = (np.load(folder / "expected" / n / "result-0.npy") for n in ("", "invocation-3"))
    assert np.array_equal(third, np.concatenate([first[2:], row, row]))
    in_hex = (folder / "set0.output2.reference.hex").read_text()
    assert bytes.fromhex(in_hex) == third.tobytes()
    tosavec("generate", tmp_path, "--op", "clz", "--tier", "smoke")
    assert not (tmp_path / "variable").exists()


def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path):
    name = tosavec("list", "--op", "clz", "--tier", "smoke").split()[0]
    for path in (tmp_path / "a/ew_unary/clz" / name / "desc.json", tmp_path / "b/suite.json"):
        path.parent.mkdir(parents=True)
        path.write_text("{}")
    for folder in (tmp_path / "a", tmp_path / "b"):
        before = files(folder)
        assert ".json" in tosavec("generate", folder, "--op", "clz", "--tier", "smoke", code=2)
        assert files(folder) == before


def test_an_interrupted_run_leaves_no_complete_suite(tmp_path, monkeypatch):
    tosavec("generate", tmp_path, "--op", "abs", "--tier", "smoke")
    write_test, written = suite.write_test, []

    def interrupted(test, folder):
        if written:
            raise KeyboardInterrupt
        written.append(write_test(test, folder))

    with monkeypatch.context() as patch:
        patch.setattr(suite, "write_test", interrupted)
        tosavec("generate", tmp_path, "--op", "exp", "--tier", "smoke", "-j", 1, code=1)
    assert not (tmp_path / "suite.json").exists()
    assert "not finished" in tosavec("run", tmp_path, code=2)
    tosavec("generate", tmp_path, "--op", "clz", "--tier", "smoke")
    assert {path.name for path in tmp_path.glob("*/*")} == {"clz"}


def test_a_profile_alone_means_no_extension():
    def names(*flags):
        return set(
            tosavec(
                "list", "--op", "add", "--tier", "smoke", "--test-type", "positive", *flags
            ).split()
        )

    def types(*flags):
        return {name.split("_")[2] for name in names(*flags)}

    assert types() == {"i32", "f16", "bf16", "f32"}
    assert types("--profile", "TOSA-PRO-INT") == {"i32"}
    assert (
        types("--profile", "tosa-pro-fp") == types("--extension", "none") == {"i32", "f16", "f32"}
    )
    assert types("--extension", "tosa-ext-bf16", "--dtype", "BF16,fp16") == {"f16", "bf16"}


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (("--op", "conv2"), "CONV2D"),
        (("--dtype", "f32"), "fp32"),
        (("-k", "clz_3x5x7"), "clz_3x5x7_i32"),
        (("--op", "clz", "--dtype", "fp32"), "no test matches"),
        (("--shard", "0/2"), "I from 1"),
    ],
)
def test_a_selection_of_nothing_is_an_error_with_a_hint(flags, hint):
    assert hint in tosavec("list", "--tier", "smoke", *flags, code=2)


def test_a_one_off_resize_is_bounded_by_its_largest_input(tmp_path):
    flags = "--op resize --target-dtype fp32 --target-shape 1,1103,1,2 --fp-values-range -max,max"
    tosavec("generate", tmp_path, *flags.split())
    for path in tmp_path.rglob("desc.json"):
        x = np.load(path.with_name("input-0.npy"))
        compliance = json.loads(path.read_text())["meta"]["compliance"]["tensors"]["result-0"]
        assert x.shape == (1, 1103, 1, 2)
        assert compliance["mode"] == "MAX_RELATIVE"
        assert compliance["max_relative_info"] == {
            "max": abs(x).max(),
            "scale": 0.006,
            "ulp_bound": 20,
        }
    assert json.loads((tmp_path / "suite.json").read_text())["builtin_ops_info"] is False


def test_expected_files_hold_the_reference_and_a_flushed_set(tmp_path):
    flags = "--op ceil --target-dtype fp32 --target-shape 64 --data special --expected"
    tosavec("generate", tmp_path, *flags.split())
    (folder,) = tmp_path.rglob("expected")
    x = np.load(folder.with_name("input-0.npy"))
    tiny = (x > 0) & (x < 2.0**-126)
    assert np.array_equal(np.load(folder / "result-0.npy"), np.ceil(x), equal_nan=True)
    assert set(np.load(folder / "result-0.high.npy")[tiny]) == {1}
    assert set(np.load(folder / "result-0.low.npy")[tiny]) == {1 - 2**-24}  # half an ulp of 1.0
    assert set(np.load(folder / "result-0.flushed.high.npy")[tiny]) == {0}
    assert set(np.load(folder / "result-0.flags.npy")[np.isnan(x)]) == {3}


def test_verify_changes_no_file_and_one_bad_test_stops_no_other(tmp_path):
    tosavec("generate", tmp_path / "suite", "--op", "abs", "--tier", "smoke")
    tosavec("run", tmp_path / "suite", "--results", tmp_path / "results")
    verify = ("verify", tmp_path / "suite", "--results", tmp_path / "results")
    assert "5 pass" in tosavec(*verify)
    damaged = next(tmp_path.glob("suite/*/*/*f16*/test.tosa"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    before = files(tmp_path)
    output = tosavec(*verify, code=1)
    assert "4 pass, 1 error" in output
    assert f"{damaged}: the flatbuffer is truncated" in output
    assert files(tmp_path) == before


def test_show_gives_graph_data_and_tolerance(tmp_path):
    tosavec(
        "generate", tmp_path, "--op", "rsqrt", "--target-dtype", "fp16", "--target-shape", "2,3"
    )
    shown = tosavec("show", next(tmp_path.rglob("desc.json")).parent)
    for part in ("input input-0: fp16[2, 3] = [", "= RSQRT(input-0)", "tolerance: ULP (ulp 2)"):
        assert part in shown
    negative = tosavec("list", "--op", "clamp", "-k", "*MaxSmallerMin*").split()[0]
    assert "must be refused: CLAMP needs that max_val" in tosavec("show", negative)


def test_new_inputs_are_never_written_beside_old_outputs(tmp_path):
    words = "generate", tmp_path, "--op", "clz", "--tier", "smoke"
    tosavec(*words)
    output = next(tmp_path.rglob("input-0.npy")).with_name("result-0.npy")
    output.write_bytes(b"mine")
    inputs = output.with_name("input-0.npy").read_bytes()
    assert "move the outputs away" in tosavec(*words, "--seed", "1", code=2)
    assert output.with_name("input-0.npy").read_bytes() == inputs
    assert output.read_bytes() == b"mine"


def test_too_many_multiplications_stop_generate(tmp_path):
    huge = "--op", "matmul", "--target-shape", "1,8000,8000", "--arguments", "w=8000"
    assert "multiplications; the limit is" in tosavec("generate", tmp_path, *huge, code=2)

"""What a sweep finds and reports, and the requests that it refuses."""

import pytest

from tests.explore.sweeping import NOT, backend, rescale
from tosavec.explore.sweep import subjects
from tosavec.explore.sweep.chunks import Chunk, ChunkWork
from tosavec.explore.sweep.subjects import sweep_of
from tosavec.operators import OPERATORS
from tosavec.runner.backends import BackendSpec
from tosavec.verify import grade

SETTINGS = {
    "CLAMP": {"min_val": "0", "max_val": "6"},
    "RESCALE": {
        "scale32": "true",
        "rounding_mode": "double_round",
        "multiplier": "3",
        "shift": "33",
    },
}


def test_failing_ranges_and_the_worst_input(sweep):
    code, output, found = sweep(*NOT, *backend("Inverter", deed="err"))
    assert (code, found["status"], found["wrong"]) == (1, "fail", 17)
    ranges = [(span["low"], span["high"], span["wrong"]) for span in found["ranges"]]
    assert ranges == [(["5"], ["20"], 16), (["1000"], ["1000"], 1)]
    assert "worst: 5 [0x0005] -> got -3, expected -6: 3 ulp" in output


def test_a_correctly_rounded_cast_uses_half_an_ulp(sweep):
    # fp16 holds every integer up to 2048, and from 16384 on, every 16th: -32760 is a tie.
    code, _, found = sweep("--op", "cast", "--dtype", "int16", "--to", "fp16")
    worst = found["worst_ulps"]
    assert (code, worst["inputs"], worst["ulps"], worst["share"]) == (0, ["-32760"], 0.5, 1.0)


def test_cast_takes_all_of_its_output_types(sweep):
    code, output, _ = sweep("--op", "cast", "--dtype", "bool")
    assert code == 0
    assert all(f"PASS CAST bool to int{bits} " in output for bits in (8, 16, 32))


def test_a_name_says_the_output_type_only_where_there_is_a_choice():
    assert str(*subjects(["RESCALE"], ["int8"], ["int8"], SETTINGS["RESCALE"])).startswith(
        "RESCALE int8 to int8 "
    )
    assert str(*subjects(["MUL"], ["int8"])) == "MUL int8"


@pytest.mark.parametrize(
    ("op", "dtype", "fault"),
    [
        ("tanh", "fp16", "tanh_saturates_at_5"),
        ("exp", "fp16", "fp16_function_through_bf16"),
        ("abs", "bf16", "abs_keeps_negative_zero"),
        ("log", "fp16", "log_of_zero_is_nan"),
        ("log", "fp16", "subnormal_inputs_flushed"),
        ("exp", "bf16", "subnormal_results_flushed"),
    ],
)
def test_it_counts_what_the_verifier_counts(sweep, op, dtype, fault):
    whole = sweep_of(*subjects([op.upper()], [dtype]))
    test, _ = whole.load(whole.space.indices)
    verdict = grade(test, BackendSpec(options=(("fault", fault),)).create().run(test))
    code, _, found = sweep("--op", op, "--dtype", dtype, "--fault", fault, "--chunk", 30000)
    assert found["wrong"] == sum(failure.wrong for failure in verdict.failures)
    assert code == (0 if verdict.passed else 1)


@pytest.mark.parametrize(
    ("low", "high", "status", "subnormals"),
    [(1, 1, "pass", "kept"), (-1, 1, "pass", "flushed"), (-255 * 2.0**-24, 1, "fail", "kept")],
)
def test_all_subnormal_inputs_flush_or_none(sweep, low, high, status, subnormals):
    # Each chunk of the third is consistent by itself: the 256 inputs nearest to -0 are one.
    flags = "--op", "floor", "--dtype", "fp16", "--chunk", 256
    _, _, found = sweep(*flags, *backend("Floor", low=low, high=high))
    assert (found["status"], found["subnormals"]) == (status, subnormals)
    assert found["wrong"] == (255 if status == "fail" else 0)


def test_rescale_finds_each_tie_that_rounds_the_wrong_way(sweep):
    flags = rescale("int16", "int32", shift=31)
    assert sweep(*flags)[0] == 0
    code, _, found = sweep(*flags, "--fault", "rescale_ties_away_from_zero")
    assert (code, found["wrong"]) == (1, 16384)  # the odd negative inputs


@pytest.mark.parametrize("mode", ["single_round", "inexact_round"])
def test_rescale_grades_an_unsigned_output(sweep, mode):
    unsigned = {"output_unsigned": "true", "output_zp": 200, "rounding_mode": mode}
    flags = rescale("int8", "int8", shift=31, **unsigned)
    code, _, found = sweep(*flags)
    assert (code, found["checked"]) == (0, 256)
    assert sweep(*flags, "--command", "cp {dir}/input-0.npy {out}/result-0.npy")[0] == 1
    assert sweep(*flags, "--backend", "sweepers:Widener")[0] == 0


def test_table_is_read_at_every_index(sweep):
    flags = "--op", "table", "--dtype", "int8", "--attribute"
    copy = "--command", "cp {dir}/input-0.npy {out}/result-0.npy"
    identity = " ".join(map(str, range(-128, 128)))
    assert sweep(*flags, f"table={identity}", *copy)[0] == 0
    code, _, found = sweep(*flags, f"table={identity.replace(' 77 ', ' 0 ')}", *copy)
    assert (code, found["wrong"], found["ranges"][0]["low"]) == (1, 1, ["77"])


def test_a_wrong_bool_is_reported(sweep):
    copy = "cp {dir}/input-0.npy {out}/result-0.npy"
    code, output, found = sweep("--op", "logical_and", "--dtype", "bool", "--command", copy)
    assert (code, found["wrong"]) == (1, 1)
    assert "input1 true, input2 false: 1 wrong" in output


@pytest.mark.parametrize("fault", ["", "subnormal_inputs_and_results_flushed"])
def test_every_sweep_passes_a_legal_implementation(monkeypatch, fault):
    # One binade for each type, or the many small ones would take a minute.
    monkeypatch.setattr("tosavec.explore.sweep.space.binade_starts", lambda t: [0, 1 << t.bits])
    swept = [o for o in OPERATORS.values() if o.elementwise and o.name != "SELECT"]
    backend = BackendSpec(options=(("fault", fault),))
    for operator in swept:
        arity = sum(not arg.constant for arg in operator.inputs)
        given = SETTINGS.get(operator.name, {})
        types = {next(iter(row.types.values())) for row in operator.rows}
        for dtype in (t for t in types if t.bits * arity <= 32):
            shard = 1, (1 << dtype.bits * arity) // 20000 | 1
            work = ChunkWork(backend, subjects([operator.name], [dtype], (), given, shard))
            for answer in work([Chunk(number, 0) for number in range(len(work.subjects))]):
                ((kept, flushed),) = answer.tallies.values()
                assert not (flushed if fault else kept).wrong, (operator.name, dtype)


def test_attributes_reach_the_graph(sweep):
    flags = "--op", "negate", "--dtype", "int8", "--fault", "negate_adds_input_zero_point"
    assert sweep(*flags)[0] == 0
    assert sweep(*flags, "--attribute", "input1_zp=5")[0] == 1


def test_the_page_plots_each_binade_and_keeps_text_as_text(sweep, tmp_path):
    sweep(*NOT, *backend("Inverter", deed="err"), "--html", tmp_path / "wrong.html")
    page = (tmp_path / "wrong.html").read_text()
    assert page.count('<rect class="wrong"') == 4  # from 4, 8, 16 and 512
    assert "<title>4 to 7: 3 wrong of 4; 3 ulp</title>" in page
    assert "http" not in page.replace("http-equiv", "")
    sweep(*NOT, *backend("Inverter", deed="lack"), "--html", tmp_path / "lacking.html")
    assert "no &lt;b&gt;such&lt;/b&gt; unit" in (tmp_path / "lacking.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--op conv2d --dtype fp32", "CONV2D cannot be swept"),
        ("--op table --dtype int8", "table: the sweep needs this"),
        ("--op table --dtype int8 --attribute table=1,2", "the table has 256 entries"),
        (" ".join(rescale("int8", "int8", shift=1)), "each shift is within 2 to 62"),
        ("--op const --dtype fp32", "CONST cannot be swept"),
        ("--op add --dtype fp32", "choose from fp16, bf16"),
        ("--op epx --dtype fp32", "did you mean EXP"),
        ("--op exp --dtype fp16,int8", "--dtype int8 gives no sweep"),
        ("--op cast --dtype fp16 --to bf16", "CAST has no sweep to bf16"),
        ("--op clamp --dtype int8", "min_val: CLAMP needs this"),
        ("--op clamp --dtype int8 --attribute min_val=2 --attribute max_val=1", "at least min_val"),
        ("--op exp --dtype fp16 --attribute round=true", "has no attributes"),
        ("--op mul --dtype int8 --attribute shift=1", "only int32 has a shift"),
        ("--op negate --dtype int8 --attribute input1_zp", "is not NAME=VALUE"),
        ("--op logical_not --dtype bool --shard 3/3", "the shard is empty"),
        ("--op exp --dtype fp32 --chunk 16", "--chunk must be at least 16384"),
        ("--op exp --dtype fp16 --backend nonesuch", "unknown backend"),
    ],
)
def test_bad_usage_exits_2(sweep, flags, message):
    code, output, _ = sweep(*flags.split())
    assert code == 2
    assert message in output

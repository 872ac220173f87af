"""`audit --limits` tells real holes from faults that the device cannot have."""

from tests.audit.test_audit import audit, catchers, only
from tests.generator.limits.devices import EXAMPLE, limits


def subjects(notes):
    return {note["subject"] for note in notes}


def test_the_example_lets_off_what_its_limits_rule_out_and_catches_the_rest(tmp_path):
    """These need a batch, a kernel wider than 8, a stride past 256 or 65,536 along one axis."""
    ruled_out = {
        "first_batch_repeated",
        "cascaded_max_pool_loses_even_column",
        "sliding_maximum_never_evicted",
        "pool_kernel_limited_to_256",
        "pool_stride_in_8_bits",
        "dimension_in_16_bits",
    }
    within = {"element_count_in_16_bits", "pool_line_buffer_holds_2048", "dimension_in_8_bits"}
    words = [word for name in ruled_out | within for word in ("--fault", name)]
    done, found = audit(tmp_path, "--limits", EXAMPLE, "--op", "max_pool2d", *words)
    assert done.exit_code == 0, done.output
    assert subjects(found["beyond_limits"]) == ruled_out
    assert {fault["name"] for fault in found["faults"]} == within
    assert "it shows where n of MAX_POOL2D is" in done.output


def test_a_fault_that_a_weak_suite_misses_is_not_let_off(tmp_path):
    profile = only("intdiv", target_shape=[[99]], int_values_range=[-9, 9])
    file = limits(tmp_path, ops=["intdiv"])
    done, found = audit(tmp_path, "--limits", file, "--fault", "intdiv_*", profile=profile)
    assert done.exit_code == 1
    assert catchers(found, "intdiv_through_fp32") == [None]
    assert "intdiv_through_fp32" in subjects(found["witnesses"])
    assert not found["beyond_limits"]


def test_a_type_row_is_let_off_only_if_no_test_of_it_fits(tmp_path):
    file = limits(tmp_path, dtypes=["int8", "int32", "fp32"], arguments={"mode": ["NEAREST"]})
    profile = only("resize", target_dtype=["fp32"], target_shape=[[1, 4, 4, 2]])
    words = ("--limits", file, "--op", "resize", "--fault", "first_batch_repeated")
    _, found = audit(tmp_path, *words, profile=profile)
    (untested,), (beyond,) = found["untested_rows"], found["beyond_limits"]
    assert untested["detail"].startswith("in_t=int8 out_t=int8")
    assert beyond["detail"].startswith("in_t=int8 out_t=int32")
    assert beyond["detail"].endswith("no test fits, as mode of RESIZE is BILINEAR")


def test_a_sum_that_limits_make_longer_still_refuses_wrong_results(tmp_path):
    profile = only("reduce_sum", target_shape=[[2, 255]], arguments={"axis": [0]}, data=["random"])
    file = limits(tmp_path, dtypes=["fp16"], arguments={"axis": [-1]})
    words = ("--limits", file, "--op", "reduce_sum", "--fault", "axis_tail_past_16_skipped")
    _, found = audit(tmp_path, *words, profile=profile)
    assert not found["lenient"]


def test_a_rewrite_counts_if_the_device_has_its_operators(tmp_path):
    lines = ["add(add(input([9]), input([9])), input([9]))"]
    profile = {"patterns": {"sum": {"types": ["int32"], "graph": lines}}}
    words = ("--limits", EXAMPLE, "--kind", "graph", "--no-variants")
    done, found = audit(tmp_path, *words, profile=profile)
    assert done.exit_code == 1
    assert "fused_rescale_rounds_once" in {rewrite["name"] for rewrite in found["rewrites"]}

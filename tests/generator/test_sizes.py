"""Output sizes, further operands' shapes and the output's type, as a profile gives them."""

import pytest

from tests.generator.profiles import entry, names, planned, refusal


def shapes(folder, op, **options):
    """Of each test: the data inputs' shapes, and the output's."""
    options = {"target_dtype": ["int8"], "data": ["random"], **options}
    found = []
    for case in planned(folder, {op: entry(options)}).cases:
        main = case.graph.main
        found.append(tuple(main.tensors[name].shape for name in (*main.inputs, *main.outputs)))
    return found


WINDOWS = ["conv2d", "depthwise_conv2d", "transpose_conv2d", "avg_pool2d", "max_pool2d", "resize"]


@pytest.mark.parametrize("op", WINDOWS)
@pytest.mark.parametrize("given", [{}, {"target_shape": [[1, 4, 4, 2]]}])
def test_the_output_has_the_size_that_is_asked_for(tmp_path, op, given):
    made = shapes(tmp_path, op, arguments={"oh": [1, 17], "ow": [2, 33]}, **given)
    assert {one[-1][1:3] for one in made} == {(1, 2), (1, 33), (17, 2), (17, 33)}


def test_the_input_follows_from_the_output(tmp_path):
    arguments = {"od": [2], "oh": [17], "ow": [33], "layer": ["down3"]}
    made = shapes(tmp_path, "conv3d", arguments=arguments, target_shape=[[1, 1, 1, 1, 2]])
    assert {one[0] for one in made} == {(1, 4, 34, 66, 2)}


def test_one_size_is_not_given_twice(tmp_path):
    profile = {"conv2d": entry({"arguments": {"ih": [3], "oh": [3]}})}
    assert "ih and oh decide the same size" in refusal(tmp_path, profile)


def test_a_second_shape_goes_with_the_shapes_that_it_suits(tmp_path):
    arguments = {"shape2": [[1, 5], [4, 1, 1], [7, 7]]}
    made = shapes(tmp_path, "bitwise_or", target_shape=[[3, 1], [4, 2, 6]], arguments=arguments)
    assert made == [((3, 1), (1, 5), (3, 5)), ((4, 2, 6), (4, 1, 1), (4, 2, 6))]


def test_a_random_shape_takes_the_sizes_of_the_others(tmp_path):
    arguments = {"shape2": [[20, 1]], "shape3": [[1, 30]]}
    assert shapes(tmp_path, "select", arguments=arguments) == [
        ((20, 30), (20, 1), (1, 30), (20, 30))
    ]


def test_concat_joins_along_the_axis_where_the_shapes_differ(tmp_path):
    made = shapes(tmp_path, "concat", target_shape=[[2, 3]], arguments={"shape2": [[2, 40]]})
    assert made == [((2, 3), (2, 40), (2, 43))]


def test_the_type_of_the_output_can_be_chosen(tmp_path):
    item = {"target_dtype": ["int8"], "output_dtype": ["fp16"], "target_shape": [[3]]}
    assert names(tmp_path, {"cast": entry(item)}) == ["cast_3_i8_outf16_random"]
    assert "MATMUL gives no fp16 from int8; it gives int32" in refusal(
        tmp_path, {"matmul": entry({**item, "target_shape": [[1, 2, 3]]})}
    )

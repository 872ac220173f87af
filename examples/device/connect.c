#include "npu.h"
#include "tosavec.h"

static npu_tensor convert(tv_tensor *t) { return (npu_tensor){t->type, t->rank, t->shape, t->data}; }
#define T(role) convert(tv_operand(node, #role))
#define LIST(key) (npu_list){tv_count(node, #key), tv_ints(node, #key)}
#define INT(key) tv_int(node, #key)
#define IS(op) tv_is(node, "op", #op)

static int run(tv_node node) {
    if (tv_find(node, "extra_0.tensor")) return tv_refuse(node, TV_ILLEGAL, "too many operands");
    if (tv_find(node, "nan_mode") && tv_is(node, "nan_mode", "UNKNOWN")) return TV_ILLEGAL;
    if (IS(ADD)) return npu_add(T(input1), T(input2), T(output));
    if (IS(CLAMP)) return npu_clamp(T(input), T(output), INT(min_val), INT(max_val));
    if (IS(MAX_POOL2D)) return npu_max_pool2d(T(input), T(output), LIST(kernel), LIST(stride), LIST(pad));
    if (IS(CONV2D))
        return npu_conv2d(T(input), T(weight), T(bias), T(input_zp), T(weight_zp), T(output),
                          LIST(pad), LIST(stride), LIST(dilation), tv_text(node, "acc_type"));
    if (IS(RESCALE))
        return npu_rescale(T(input), T(multiplier), T(shift), T(input_zp), T(output_zp), T(output),
                           tv_text(node, "rounding_mode"), INT(scale32), INT(per_channel),
                           INT(input_unsigned), INT(output_unsigned));
    return tv_refuse(node, TV_UNSUPPORTED, tv_text(node, "op"));
}

int main(int argc, char **argv) {
    npu_start();
    return tv_main(argc, argv, run);
}

/* Compile with -DPLANTED_BUG for a convolution that pads with 0, and not with the zero point. */
#define _POSIX_C_SOURCE 200809L
#include "npu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REFUSE_UNLESS(condition) \
    do { if (!(condition)) return NPU_ILLEGAL; } while (0)

enum { MAX_RANK = 6, MAX_WINDOW = 8192 }; /* TOSA's level 8K */

void npu_start(void) {
    const char *seconds = getenv("NPU_START_SECONDS");
    if (seconds) sleep((unsigned)atoi(seconds));
}

/* 0 for a type that the device lacks. */
static int bits(npu_tensor t) {
    if (!strcmp(t.type, "int8")) return 8;
    if (!strcmp(t.type, "int16")) return 16;
    return strcmp(t.type, "int32") ? 0 : 32;
}

/* Whether it has a type that the device lacks. A missing operand has none at all. */
static int is_foreign(npu_tensor t) { return *t.type && !bits(t); }

static int64_t size(npu_tensor t) {
    int64_t count = 1;
    for (int axis = 0; axis < t.rank; axis++) count *= t.shape[axis];
    return count;
}

static int64_t get(npu_tensor t, int64_t index) {
    if (bits(t) == 8) return ((int8_t *)t.data)[index];
    return bits(t) == 16 ? ((int16_t *)t.data)[index] : ((int32_t *)t.data)[index];
}

static int64_t get_as(npu_tensor t, int64_t index, int is_unsigned) {
    return is_unsigned ? get(t, index) & ((INT64_C(1) << bits(t)) - 1) : get(t, index);
}

static void put(npu_tensor t, int64_t index, int64_t value) {
    if (bits(t) == 8) ((uint8_t *)t.data)[index] = (uint8_t)value;
    else if (bits(t) == 16) ((uint16_t *)t.data)[index] = (uint16_t)value;
    else ((uint32_t *)t.data)[index] = (uint32_t)value;
}

static int64_t clip(int64_t value, int64_t low, int64_t high) {
    if (value < low) return low;
    return value > high ? high : value;
}

static int is_vector(npu_tensor t, int width, int64_t length) {
    return bits(t) == width && t.rank == 1 && t.shape[0] == length;
}

static int same_shape(npu_tensor a, npu_tensor b) {
    int is_alike = a.rank == b.rank && !memcmp(a.shape, b.shape, a.rank * sizeof *a.shape);
    return is_alike && a.rank <= MAX_RANK;
}

/* ---- Elementwise ---- */

/* Where an element of the output comes from, in an input that may be broadcast. */
static int64_t broadcast_index(npu_tensor input, npu_tensor output, int64_t index) {
    int64_t place = 0, step = 1;
    for (int axis = output.rank - 1; axis >= 0; axis--) {
        if (input.shape[axis] > 1) place += index % output.shape[axis] * step;
        index /= output.shape[axis];
        step *= input.shape[axis];
    }
    return place;
}

npu_status npu_add(npu_tensor a, npu_tensor b, npu_tensor output) {
    if (is_foreign(a) && is_foreign(b) && is_foreign(output)) return NPU_UNSUPPORTED;
    REFUSE_UNLESS(bits(a) == 32 && bits(b) == 32 && bits(output) == 32);
    REFUSE_UNLESS(a.rank == output.rank && b.rank == output.rank && output.rank <= MAX_RANK);
    for (int axis = 0; axis < output.rank; axis++) {
        int64_t m = a.shape[axis], n = b.shape[axis];
        REFUSE_UNLESS((m == n || m == 1 || n == 1) && output.shape[axis] == (m == 1 ? n : m));
    }
    for (int64_t i = 0; i < size(output); i++)
        put(output, i, get(a, broadcast_index(a, output, i)) + get(b, broadcast_index(b, output, i)));
    return NPU_OK;
}

npu_status npu_clamp(npu_tensor input, npu_tensor output, int64_t low, int64_t high) {
    if (is_foreign(input) && is_foreign(output)) return NPU_UNSUPPORTED;
    REFUSE_UNLESS((bits(input) == 8 || bits(input) == 16) && bits(output) == bits(input));
    REFUSE_UNLESS(same_shape(input, output) && low <= high);
    for (int64_t i = 0; i < size(output); i++) put(output, i, clip(get(input, i), low, high));
    return NPU_OK;
}

static int is_legal_zero_point(npu_tensor zp, npu_tensor data, int is_unsigned) {
    if (!is_vector(zp, bits(data), 1)) return 0;
    int64_t value = get_as(zp, 0, is_unsigned);
    return bits(zp) == 8 || value == 0 || (bits(zp) == 16 && is_unsigned && value == 32768);
}

npu_status npu_rescale(npu_tensor input, npu_tensor multiplier, npu_tensor shift,
                       npu_tensor input_zp, npu_tensor output_zp, npu_tensor output,
                       const char *rounding, int scale32, int per_channel, int input_unsigned,
                       int output_unsigned) {
    if (!strcmp(input.type, "int48")) return NPU_UNSUPPORTED;
    int is_double = !strcmp(rounding, "DOUBLE_ROUND");
    int is_single = !strcmp(rounding, "SINGLE_ROUND") || !strcmp(rounding, "INEXACT_ROUND");
    int is_narrow = bits(input) < 32 && bits(output) < 32;
    REFUSE_UNLESS(bits(input) && bits(output) && same_shape(input, output));
    REFUSE_UNLESS(is_single || (is_double && scale32));
    REFUSE_UNLESS(input_unsigned + output_unsigned <= is_narrow && input.rank >= per_channel);
    int64_t channels = per_channel ? input.shape[input.rank - 1] : 1;
    REFUSE_UNLESS(is_vector(multiplier, scale32 ? 32 : 16, channels));
    REFUSE_UNLESS(is_vector(shift, 8, channels));
    REFUSE_UNLESS(is_legal_zero_point(input_zp, input, input_unsigned));
    REFUSE_UNLESS(is_legal_zero_point(output_zp, output, output_unsigned));

    int64_t values = INT64_C(1) << bits(output), lowest = output_unsigned ? 0 : -values / 2;
    for (int64_t i = 0; i < size(output); i++) {
        int64_t value = get_as(input, i, input_unsigned) - get_as(input_zp, 0, input_unsigned);
        int64_t places = get(shift, i % channels), half = INT64_C(1) << (places - 1);
        if (is_double && places > 31) half += value < 0 ? -(1 << 30) : 1 << 30;
        value = (value * get(multiplier, i % channels) + half) >> places;
        value += get_as(output_zp, 0, output_unsigned);
        put(output, i, clip(value, lowest, lowest + values - 1));
    }
    return NPU_OK;
}

/* ---- Windows, on tensors in NHWC order ---- */

/* Whether a window of that extent, slid along the height and the width, gives that output. */
static int is_legal_window(npu_tensor input, npu_tensor output, const int64_t extent[2],
                           npu_list stride, npu_list pad) {
    if (input.rank != 4 || output.rank != 4 || stride.length != 2 || pad.length != 4) return 0;
    for (int axis = 0; axis < 2; axis++) {
        int64_t before = pad.at[2 * axis], after = pad.at[2 * axis + 1], step = stride.at[axis];
        int64_t distance = before + input.shape[axis + 1] + after - extent[axis];
        if (before < 0 || after < 0 || step < 1) return 0;
        if (before > MAX_WINDOW || after > MAX_WINDOW || step > MAX_WINDOW) return 0;
        if (distance != (output.shape[axis + 1] - 1) * step) return 0;
    }
    return input.shape[0] == output.shape[0];
}

/* The index of a pixel's first channel, or -1 in the padding. */
static int64_t pixel(npu_tensor t, int64_t n, int64_t y, int64_t x) {
    if (y < 0 || y >= t.shape[1] || x < 0 || x >= t.shape[2]) return -1;
    return ((n * t.shape[1] + y) * t.shape[2] + x) * t.shape[3];
}

/* An output element's batch and channel, and the corner of its window in the input. */
typedef struct { int64_t n, y, x, c; } window;

static window window_of(npu_tensor output, int64_t index, npu_list stride, npu_list pad) {
    int64_t column = index / output.shape[3], row = column / output.shape[2];
    window w = {row / output.shape[1], row % output.shape[1] * stride.at[0] - pad.at[0],
                column % output.shape[2] * stride.at[1] - pad.at[2], index % output.shape[3]};
    return w;
}

npu_status npu_max_pool2d(npu_tensor input, npu_tensor output, npu_list kernel, npu_list stride,
                          npu_list pad) {
    if (is_foreign(input) && is_foreign(output)) return NPU_UNSUPPORTED;
    REFUSE_UNLESS((bits(input) == 8 || bits(input) == 16) && bits(output) == bits(input));
    REFUSE_UNLESS(kernel.length == 2 && is_legal_window(input, output, kernel.at, stride, pad));
    REFUSE_UNLESS(input.shape[3] == output.shape[3]);
    for (int side = 0; side < 4; side++)
        REFUSE_UNLESS(pad.at[side] < kernel.at[side / 2] && kernel.at[side / 2] <= MAX_WINDOW);

    for (int64_t i = 0; i < size(output); i++) {
        window w = window_of(output, i, stride, pad);
        int64_t largest = INT64_MIN;
        for (int64_t ky = 0; ky < kernel.at[0]; ky++)
            for (int64_t kx = 0; kx < kernel.at[1]; kx++) {
                int64_t at = pixel(input, w.n, w.y + ky, w.x + kx);
                if (at >= 0 && get(input, at + w.c) > largest) largest = get(input, at + w.c);
            }
        put(output, i, largest);
    }
    return NPU_OK;
}

npu_status npu_conv2d(npu_tensor input, npu_tensor weight, npu_tensor bias, npu_tensor input_zp,
                      npu_tensor weight_zp, npu_tensor output, npu_list pad, npu_list stride,
                      npu_list dilation, const char *acc_type) {
    if (is_foreign(output) || !strcmp(weight.type, "int4")) return NPU_UNSUPPORTED;
    REFUSE_UNLESS(bits(input) == 8 && bits(weight) == 8 && bits(output) == 32);
    REFUSE_UNLESS(!strcmp(acc_type, "int32") && weight.rank == 4 && dilation.length == 2);
    REFUSE_UNLESS(is_vector(input_zp, 8, 1) && is_vector(weight_zp, 8, 1));
    int64_t extent[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t taps = weight.shape[axis + 1], gap = dilation.at[axis];
        REFUSE_UNLESS(gap >= 1 && taps * gap <= MAX_WINDOW);
        extent[axis] = (taps - 1) * gap + 1;
    }
    REFUSE_UNLESS(is_legal_window(input, output, extent, stride, pad));
    REFUSE_UNLESS(weight.shape[0] == output.shape[3] && weight.shape[3] == input.shape[3]);
    REFUSE_UNLESS(is_vector(bias, 32, 1) || is_vector(bias, 32, output.shape[3]));

    const int8_t *values = input.data, *weights = weight.data;
    int64_t input_zero = get(input_zp, 0), weight_zero = get(weight_zp, 0);
#ifdef PLANTED_BUG
    int64_t padding = 0;
#else
    int64_t padding = input_zero;
#endif
    for (int64_t i = 0; i < size(output); i++) {
        window w = window_of(output, i, stride, pad);
        int64_t sum = get(bias, w.c % bias.shape[0]);
        for (int64_t ky = 0; ky < weight.shape[1]; ky++)
            for (int64_t kx = 0; kx < weight.shape[2]; kx++) {
                int64_t y = w.y + ky * dilation.at[0], x = w.x + kx * dilation.at[1];
                int64_t at = pixel(input, w.n, y, x), tap = pixel(weight, w.c, ky, kx);
                for (int64_t c = 0; c < input.shape[3]; c++) {
                    int64_t value = at < 0 ? padding : values[at + c];
                    sum += (value - input_zero) * (weights[tap + c] - weight_zero);
                }
            }
        put(output, i, sum);
    }
    return NPU_OK;
}

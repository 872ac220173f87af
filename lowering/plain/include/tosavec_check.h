/* Checks outputs against a test's allowed values. It compares bits, so that it needs no
 * floating point, and so that flush-to-zero and -ffast-math cannot change a verdict. */
#ifndef TOSAVEC_CHECK_H
#define TOSAVEC_CHECK_H

#include "tosavec_read.h"

enum { TV_NAN_REQUIRED = 1, TV_NAN = 2, TV_PLUS_ZERO = 4, TV_MINUS_ZERO = 8, TV_ONLY_ENDS = 16 };

typedef struct {
    int bytes;
    uint64_t sign;    /* of a float: its sign bit */
    uint64_t largest; /* of a float: the largest magnitude that is not NaN. Of an integer: 0 */
} tv_type;

/* A float's place among all values of its type. */
static inline int64_t tv_ordered(uint64_t bits, uint64_t sign) {
    return bits & sign ? -(int64_t)(bits - sign) : (int64_t)bits;
}

/* Whether one element passes. The three values are bit patterns. */
static inline int tv_passes(tv_type type, uint64_t got, uint64_t low, uint64_t high, int flags) {
    uint64_t sign = type.sign, mask = UINT64_MAX >> (64 - 8 * type.bytes);
    int is_end = got == low || got == high;
    if (!type.largest) { /* distances from `low` are the same, signed or unsigned */
        if (flags & TV_ONLY_ENDS) return is_end;
        return ((got - low) & mask) <= ((high - low) & mask);
    }
    if ((got & ~sign) > type.largest) return (flags & TV_NAN) != 0;
    if (flags & TV_NAN_REQUIRED) return 0;
    if (!(got & ~sign)) return (flags & (got ? TV_MINUS_ZERO : TV_PLUS_ZERO)) != 0;
    if (flags & TV_ONLY_ENDS) return is_end;
    int64_t place = tv_ordered(got, sign);
    return tv_ordered(low, sign) <= place && place <= tv_ordered(high, sign);
}

/* The allowed values whose keys have one prefix, such as "set0.output0.". */
typedef struct {
    tv_node keys;
    tv_type type;
    const void *lows, *highs;
    const uint8_t *flags; /* or NULL */
} tv_limits;

static inline tv_limits tv_limits_of(tv_node keys, int bytes, size_t size) {
    tv_limits limits = {keys, {bytes, 0, 0}, NULL, NULL, NULL};
    if (tv_find(keys, "largest")) {
        limits.type.sign = (uint64_t)tv_int(keys, "sign");
        limits.type.largest = (uint64_t)tv_int(keys, "largest");
    }
    limits.lows = tv_array(keys, "low", bytes, size);
    limits.highs = tv_array(keys, "high", bytes, size);
    limits.flags = (const uint8_t *)tv_array(keys, "flags", 1, size);
    if (!limits.lows || !limits.highs) tv_die("the allowed values are missing", keys.prefix);
    return limits;
}

/* NULL if the bits pass as element `i`, or else what is wrong. */
static inline const char *tv_check_element(const tv_limits *limits, size_t i, uint64_t bits) {
    unsigned long long low = tv_get(limits->lows, limits->type.bytes, i);
    unsigned long long high = tv_get(limits->highs, limits->type.bytes, i);
    int flag = limits->flags ? limits->flags[i] : 0;
    if (tv_passes(limits->type, bits, low, high, flag)) return NULL;
    return tv_format(limits->keys.test, "element %lu is 0x%llx, but %slow is 0x%llx and high is "
                     "0x%llx, with flags %d", (unsigned long)i, (unsigned long long)bits,
                     limits->keys.prefix, low, high, flag);
}

/* The same for every element. `allowed` is as "set0.output0.". */
static inline const char *tv_check_tensor(tv_node allowed, const tv_tensor *got) {
    tv_limits limits = tv_limits_of(allowed, got->bytes, got->size);
    int is_bool = !strcmp(got->type, "bool");
    const char *problem = NULL;
    for (size_t i = 0; i < got->size && !problem; i++) {
        uint64_t bits = tv_get(got->data, got->bytes, i);
        problem = tv_check_element(&limits, i, is_bool ? bits != 0 : bits);
    }
    return problem;
}

/* ---- Block-scaled outputs ---- */

enum { TV_BLOCK = 32, TV_SCALE_OF_ONE = 127, TV_NAN_SCALE = 255 };

static inline tv_node tv_named_part(tv_node node, const char *name) {
    node.prefix = tv_format(node.test, "%s%s.", node.prefix, name);
    return node;
}

/* The copy of its block's scale that an element has beside it. */
static inline uint64_t tv_scale_at(const tv_tensor *blocks, size_t i) {
    return tv_get(blocks->data, 2, i) >> 8;
}

static inline const char *tv_check_copies(tv_node allowed, const tv_tensor *blocks) {
    for (size_t i = 0; i < blocks->size; i++)
        if (tv_scale_at(blocks, i) != tv_scale_at(blocks, i - i % TV_BLOCK))
            return tv_format(allowed.test, "element %lu has another scale than the rest of its "
                             "block, for %s", (unsigned long)i, allowed.prefix);
    return NULL;
}

/* Each scale, and then its block's elements under that scale. `scales` is NULL where the
 * elements have them in their high bytes. */
static inline const char *tv_check_steps(tv_node allowed, const tv_tensor *got,
                                         const tv_tensor *scales) {
    tv_limits of_scales = tv_limits_of(tv_named_part(allowed, "scale"), 1, got->size / TV_BLOCK);
    size_t count = (size_t)tv_int(allowed, "steps");
    tv_limits *steps = (tv_limits *)tv_alloc(allowed.test, count, sizeof *steps);
    for (size_t step = 0; step < count; step++)
        steps[step] = tv_limits_of(tv_part(allowed, "step", (int)step), 1, got->size);
    const char *problem = NULL;
    for (size_t i = 0; i < got->size && !problem; i++) {
        size_t block = i / TV_BLOCK;
        uint64_t scale = scales ? tv_get(scales->data, 1, block) : tv_scale_at(got, i);
        uint64_t step = scale - tv_get(of_scales.lows, 1, block);
        uint64_t element = tv_get(got->data, got->bytes, i) & 0xff;
        problem = tv_check_element(&of_scales, block, scale);
        if (!problem) problem = tv_check_element(&steps[step < count ? step : 0], i, element);
    }
    return problem;
}

/* Each element times its scale, as the bits of an fp64, where a scale adds to the exponent. */
static inline const char *tv_check_values(tv_node allowed, const tv_tensor *got) {
    const uint64_t sign = (uint64_t)1 << 63, infinity = (uint64_t)0x7ff << 52;
    tv_limits limits = tv_limits_of(tv_named_part(allowed, "value"), 8, got->size);
    limits.type.sign = sign;
    limits.type.largest = infinity;
    size_t codes = (size_t)tv_int(limits.keys, "codes");
    const void *table = tv_array(limits.keys, "table", 8, codes);
    const char *problem = NULL;
    for (size_t i = 0; i < got->size && !problem; i++) {
        uint64_t element = tv_get(got->data, 2, i) & 0xff, scale = tv_scale_at(got, i);
        if (element >= codes)
            return tv_format(allowed.test, "element %lu has more bits than %s", (unsigned long)i,
                             got->type);
        uint64_t bits = tv_get(table, 8, (size_t)element), magnitude = bits & ~sign;
        if (scale == TV_NAN_SCALE) bits = infinity + 1;
        else if (magnitude && magnitude < infinity) bits += (scale - TV_SCALE_OF_ONE) << 52;
        problem = tv_check_element(&limits, i, bits);
    }
    return problem;
}

/* ---- A whole test ---- */

/* Output number `i`, of any type. */
static inline const char *tv_check_output(tv_node allowed, const tv_tensor *outputs, int i) {
    const tv_tensor *got = &outputs[i];
    int has_steps = tv_find(allowed, "steps") != NULL;
    if (tv_find(allowed, "scale.output"))
        return tv_check_steps(allowed, got, &outputs[tv_int(allowed, "scale.output")]);
    if (!has_steps && !tv_find(allowed, "value.codes")) return tv_check_tensor(allowed, got);
    const char *problem = tv_check_copies(allowed, got);
    if (problem) return problem;
    return has_steps ? tv_check_steps(allowed, got, NULL) : tv_check_values(allowed, got);
}

/* The outputs from `start` to before `end`, by one set of allowed values. */
static inline const char *tv_check_set(tv_node whole, int set, const tv_tensor *outputs, int start,
                                       int end) {
    for (int i = start; i < end; i++) {
        tv_node allowed = tv_part(tv_part(whole, "set", set), "output", i);
        const char *problem = tv_check_output(allowed, outputs, i);
        if (problem) return problem;
    }
    return NULL;
}

/* They must all meet the same set. If none will do, this is what the first one finds. */
static inline const char *tv_check_sets(tv_node whole, const tv_tensor *outputs, int start,
                                        int end) {
    const char *first = NULL;
    for (int set = 0; set < tv_int(whole, "sets"); set++) {
        const char *problem = tv_check_set(whole, set, outputs, start, end);
        if (!problem) return NULL;
        if (!first) first = problem;
    }
    return first;
}

/* All of a test's outputs. Each call of a bundle may meet another set. */
static inline const char *tv_check_outputs(tv_node whole, const tv_tensor *outputs) {
    if (!tv_find(whole, "call_outputs"))
        return tv_check_sets(whole, outputs, 0, (int)tv_int(whole, "outputs"));
    const int64_t *counts = tv_ints(whole, "call_outputs");
    const char *problem = NULL;
    for (int call = 0, start = 0; call < tv_count(whole, "call_outputs") && !problem; call++) {
        problem = tv_check_sets(whole, outputs, start, start + (int)counts[call]);
        start += (int)counts[call];
    }
    return problem;
}

#endif

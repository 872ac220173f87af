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

/* NULL if every element passes, or else what is wrong. `allowed` is as "set0.output0.". */
static inline const char *tv_check_tensor(tv_node allowed, const tv_tensor *got) {
    tv_type type = {got->bytes, 0, 0};
    if (tv_find(allowed, "largest")) {
        type.sign = (uint64_t)tv_int(allowed, "sign");
        type.largest = (uint64_t)tv_int(allowed, "largest");
    }
    const void *lows = tv_array(allowed, "low", type.bytes, got->size);
    const void *highs = tv_array(allowed, "high", type.bytes, got->size);
    const uint8_t *flags = (const uint8_t *)tv_array(allowed, "flags", 1, got->size);
    int is_bool = !strcmp(got->type, "bool");
    if (!lows || !highs) tv_die("the allowed values are missing", allowed.prefix);
    for (size_t i = 0; i < got->size; i++) {
        unsigned long long bits = tv_get(got->data, type.bytes, i);
        unsigned long long low = tv_get(lows, type.bytes, i), high = tv_get(highs, type.bytes, i);
        int flag = flags ? flags[i] : 0;
        if (!tv_passes(type, is_bool ? bits != 0 : bits, low, high, flag))
            return tv_format(allowed.test, "element %lu is 0x%llx, but %slow is 0x%llx and high is "
                             "0x%llx, with flags %d", (unsigned long)i, bits, allowed.prefix, low,
                             high, flag);
    }
    return NULL;
}

/* The same for all of a test's outputs, by one set of allowed values. */
static inline const char *tv_check_set(tv_node whole, int set, const tv_tensor *outputs) {
    for (int i = 0; i < tv_int(whole, "outputs"); i++) {
        tv_node allowed = tv_part(tv_part(whole, "set", set), "output", i);
        const char *problem = tv_check_tensor(allowed, &outputs[i]);
        if (problem) return problem;
    }
    return NULL;
}

/* The outputs must all meet the same set. If none will do, this is what the first one finds. */
static inline const char *tv_check_outputs(tv_node whole, const tv_tensor *outputs) {
    const char *first = NULL;
    for (int set = 0; set < tv_int(whole, "sets"); set++) {
        const char *problem = tv_check_set(whole, set, outputs);
        if (!problem) return NULL;
        if (!first) first = problem;
    }
    return first;
}

#endif

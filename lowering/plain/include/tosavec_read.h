/* Reads a test's plain form, from its folder or from its plain.h. It needs only C99's library. */
#ifndef TOSAVEC_READ_H
#define TOSAVEC_READ_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef TOSAVEC_LINE
#define TOSAVEC_LINE
struct tosavec_line { const char *key, *value; const void *data; };
#endif

enum { TV_FORMAT = 1, TV_LEAST_LIST = 8 };

typedef struct {
    const char *type; /* such as "int8"; "" for an operand that an illegal graph lacks */
    int rank;
    const int64_t *shape;
    size_t size; /* in elements */
    int bytes;   /* of one element */
    void *data;  /* in C order and the machine's byte order */
} tv_tensor;

typedef struct {
    const char *folder; /* NULL for a header */
    struct tosavec_line *lines; /* sorted by key */
    size_t count;
    tv_tensor **tensors; /* by number, each made when it is first asked for */
    void **owned;        /* what tv_close frees */
    size_t owned_count;
    const char *message; /* why the model refused it */
    int invocation;      /* the one that is running, from 1 */
} tv_test;

/* The keys that share a prefix, such as "node0.". With no prefix it is the whole test. */
typedef struct {
    tv_test *test;
    const char *prefix;
} tv_node;

static inline void tv_die(const char *problem, const char *subject) {
    fprintf(stderr, "%s: %s\n", subject, problem);
    exit(1);
}

/* Zeros that last until the test is closed. */
static inline void *tv_alloc(tv_test *test, size_t count, size_t size) {
    void *block = calloc(count + 1, size);
    void **owned = (void **)realloc(test->owned, (test->owned_count + 1) * sizeof *owned);
    if (!block || !owned) tv_die("out of memory", "tosavec_read.h");
    test->owned = owned;
    return owned[test->owned_count++] = block;
}

static inline void tv_close(tv_test *test) {
    for (size_t i = 0; i < test->owned_count; i++) free(test->owned[i]);
    free(test->owned);
}

static inline char *tv_format(tv_test *test, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = (char *)tv_alloc(test, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

/* ---- Keys ---- */

static inline int tv_compare_keys(const void *a, const void *b) {
    return strcmp(((const struct tosavec_line *)a)->key, ((const struct tosavec_line *)b)->key);
}

/* NULL if there is no such key. */
static inline const struct tosavec_line *tv_find(tv_node node, const char *key) {
    char whole[256];
    struct tosavec_line wanted = {whole, NULL, NULL};
    snprintf(whole, sizeof whole, "%s%s", node.prefix, key);
    return (const struct tosavec_line *)bsearch(&wanted, node.test->lines, node.test->count,
                                                sizeof wanted, tv_compare_keys);
}

/* A missing key is a mistake in the program, and ends it. */
static inline const char *tv_text(tv_node node, const char *key) {
    const struct tosavec_line *line = tv_find(node, key);
    if (!line) tv_die("no such key", tv_format(node.test, "%s%s", node.prefix, key));
    return line->value;
}

static inline int tv_is(tv_node node, const char *key, const char *value) {
    return !strcmp(tv_text(node, key), value);
}

static inline int64_t tv_int(tv_node node, const char *key) {
    return strtoll(tv_text(node, key), NULL, 10);
}

static inline double tv_float(tv_node node, const char *key) {
    return strtod(tv_text(node, key), NULL);
}

/* How many words the value has. */
static inline int tv_count(tv_node node, const char *key) {
    const char *text = tv_text(node, key);
    int count = *text != 0;
    for (; *text; text++) count += *text == ' ';
    return count;
}

/* Zeros follow the list, so that one that is too short, in an illegal graph, is safe to read. */
static inline const int64_t *tv_ints(tv_node node, const char *key) {
    char *text = (char *)tv_text(node, key);
    int count = tv_count(node, key);
    int64_t *values = (int64_t *)tv_alloc(node.test, (size_t)count + TV_LEAST_LIST, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = strtoll(text, &text, 10);
    return values;
}

/* The numbered keys of that kind, as in tv_part(test, "node", 0). */
static inline tv_node tv_part(tv_node node, const char *kind, int number) {
    node.prefix = tv_format(node.test, "%s%s%d.", node.prefix, kind, number);
    return node;
}

/* ---- Tensors ---- */

static inline uint64_t tv_get(const void *data, int bytes, size_t index) {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    const char *place = (const char *)data + index * (size_t)bytes;
    switch (bytes) {
    case 1: memcpy(&u8, place, 1); return u8;
    case 2: memcpy(&u16, place, 2); return u16;
    case 4: memcpy(&u32, place, 4); return u32;
    default: memcpy(&u64, place, 8); return u64;
    }
}

static inline void tv_put(void *data, int bytes, size_t index, uint64_t bits) {
    switch (bytes) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)bits; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)bits; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)data)[index] = bits;
    }
}

/* An element of an integer tensor of any width, such as a zero point. */
static inline int64_t tv_value(const tv_tensor *tensor, size_t index) {
    uint64_t sign = (uint64_t)1 << (8 * tensor->bytes - 1);
    return (int64_t)((tv_get(tensor->data, tensor->bytes, index) ^ sign) - sign);
}

static inline char *tv_read_file(tv_test *test, const char *name) {
    const char *path = tv_format(test, "%s/%s", test->folder, name);
    FILE *file = fopen(path, "rb");
    long size = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
    if (size < 0) tv_die("cannot be read; generate the test with `--emit hex`", path);
    char *text = (char *)tv_alloc(test, (size_t)size, 1);
    rewind(file);
    if (fread(text, 1, (size_t)size, file) != (size_t)size) tv_die("cannot be read", path);
    fclose(file);
    return text;
}

/* A copy of the values of a key such as "weight.data". NULL if there is no such key. */
static inline void *tv_array(tv_node node, const char *key, int bytes, size_t size) {
    const struct tosavec_line *line = tv_find(node, key);
    if (!line) return NULL;
    void *data = tv_alloc(node.test, size, (size_t)bytes);
    if (line->data) return memcpy(data, line->data, size * (size_t)bytes);
    char *text = tv_read_file(node.test, line->value), *end;
    for (size_t i = 0; i < size; i++, text = end) {
        tv_put(data, bytes, i, strtoull(text, &end, 16));
        if (end == text || !*end) tv_die("the file is damaged or cut short", line->value);
    }
    return data;
}

static inline tv_tensor *tv_new_tensor(tv_node keys) {
    tv_tensor *tensor = (tv_tensor *)tv_alloc(keys.test, 1, sizeof *tensor);
    tensor->type = tv_text(keys, "type");
    tensor->bytes = (int)tv_int(keys, "bytes");
    tensor->rank = tv_count(keys, "shape");
    tensor->shape = tv_ints(keys, "shape");
    tensor->size = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->size *= tensor->shape[axis] < 0 ? 0 : (size_t)tensor->shape[axis];
    tensor->data = tv_array(keys, "data", tensor->bytes, tensor->size);
    if (!tensor->data) { /* not zeros, which would pass for an element that was never written */
        tensor->data = tv_alloc(keys.test, tensor->size, (size_t)tensor->bytes);
        memset(tensor->data, 0xa5, tensor->size * (size_t)tensor->bytes);
    }
    return tensor;
}

/* The tensor that these keys describe. All nodes that use it get the same one. */
static inline tv_tensor *tv_tensor_of(tv_node keys) {
    static int64_t zeros[TV_LEAST_LIST];
    static tv_tensor none = {"", 0, zeros, 0, 1, zeros};
    if (!tv_find(keys, "type")) return &none;
    tv_tensor **known = keys.test->tensors + (size_t)tv_int(keys, "tensor") % keys.test->count;
    if (!*known) *known = tv_new_tensor(keys);
    return *known;
}

/* A node's input or output by its role, such as "weight". */
static inline tv_tensor *tv_operand(tv_node node, const char *role) {
    node.prefix = tv_format(node.test, "%s%s.", node.prefix, role);
    return tv_tensor_of(node);
}

/* ---- Opening a test ---- */

static inline tv_node tv_index_lines(tv_test *test) {
    tv_node whole = {test, ""};
    qsort(test->lines, test->count, sizeof *test->lines, tv_compare_keys);
    test->tensors = (tv_tensor **)tv_alloc(test, test->count, sizeof *test->tensors);
    if (tv_int(whole, "format") != TV_FORMAT)
        tv_die("it needs a newer tosavec_read.h", tv_text(whole, "name"));
    return whole;
}

static inline tv_node tv_open_folder(tv_test *test, const char *folder) {
    memset(test, 0, sizeof *test);
    test->folder = folder;
    char *text = tv_read_file(test, "plain.txt");
    for (const char *at = text; *at; at++) test->count += *at == '\n';
    test->lines = (struct tosavec_line *)tv_alloc(test, test->count, sizeof *test->lines);
    for (size_t i = 0; i < test->count; i++) {
        char *next = strchr(text, '\n') + 1;
        text[strcspn(text, "\r\n")] = 0;
        char *value = text + strcspn(text, " ");
        if (*value) *value++ = 0;
        test->lines[i].key = text;
        test->lines[i].value = value;
        text = next;
    }
    return tv_index_lines(test);
}

/* `lines` is TOSAVEC(lines), after a plain.h. */
static inline tv_node tv_open_header(tv_test *test, const struct tosavec_line *lines) {
    memset(test, 0, sizeof *test);
    while (lines[test->count].key) test->count++;
    test->lines = (struct tosavec_line *)tv_alloc(test, test->count, sizeof *lines);
    memcpy(test->lines, lines, test->count * sizeof *lines);
    return tv_index_lines(test);
}

#endif

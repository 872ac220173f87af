/* Drives a C model: as tosavec's command, as its server, or on tests that grade themselves. */
#ifndef TOSAVEC_H
#define TOSAVEC_H

#include "tosavec_check.h"

enum { TV_OK = 0, TV_CRASHED = 1, TV_ILLEGAL = 2, TV_UNSUPPORTED = 3 };

/* Runs one node: reads its inputs, fills its outputs, and returns one of those codes. */
typedef int tv_model(tv_node node);

/* For a model that says why: `return tv_refuse(node, TV_ILLEGAL, "the stride is 0");` */
static inline int tv_refuse(tv_node node, int code, const char *why) {
    char *line = tv_format(node.test, "%s", why);
    line[strcspn(line, "\r\n")] = 0;
    node.test->message = line;
    return code;
}

static inline int tv_run_nodes(tv_node block, tv_model *model) {
    for (int i = 0; i < tv_int(block, "nodes"); i++) {
        int code = model(tv_part(block, "node", i));
        if (code != TV_OK) return code;
    }
    return TV_OK;
}

/* The block that an attribute such as "then_graph" names. Its prefix is NULL if there is none. */
static inline tv_node tv_block(tv_node node, const char *key) {
    int number = (int)tv_int(node, key);
    node.prefix = number < 0 ? NULL : number ? tv_format(node.test, "block%d.", number) : "";
    return node;
}

static inline tv_tensor *tv_new_outputs(tv_node whole) {
    return (tv_tensor *)tv_alloc(whole.test, (size_t)tv_int(whole, "outputs"), sizeof(tv_tensor));
}

/* Runs every invocation of a test, and copies the outputs of each into `outputs`. */
static inline int tv_run_test(tv_node whole, tv_model *model, tv_tensor *outputs) {
    int invocations = (int)tv_int(whole, "invocations");
    int each = (int)tv_int(whole, "outputs") / invocations;
    for (int done = 0; done < invocations; done++) {
        whole.test->invocation = done + 1;
        int code = tv_run_nodes(whole, model);
        if (code != TV_OK || tv_int(whole, "illegal")) return code;
        for (int i = done * each; i < (done + 1) * each; i++) {
            tv_tensor copy = *tv_tensor_of(tv_part(whole, "output", i));
            size_t size = copy.size * (size_t)copy.bytes;
            copy.data = memcpy(tv_alloc(whole.test, size, 1), copy.data, size);
            outputs[i] = copy;
        }
    }
    return TV_OK;
}

/* ---- For tosavec to grade ---- */

static inline void tv_write_output(tv_node output, const tv_tensor *tensor, const char *out) {
    char *path = tv_format(output.test, "%s/%s", out, tv_text(output, "result"));
    for (char *at = path + strlen(out); (at = strchr(at, '%')) && at[1] && at[2]; at++) {
        char digits[] = {at[1], at[2], 0};
        *at = (char)strtol(digits, NULL, 16);
        memmove(at + 1, at + 3, strlen(at + 3) + 1);
    }
    size_t width = (size_t)tensor->bytes, size = tensor->size * width;
    uint8_t *little_endian = (uint8_t *)tv_alloc(output.test, size, 1);
    for (size_t i = 0; i < size; i++)
        little_endian[i] = (uint8_t)(tv_get(tensor->data, tensor->bytes, i / width) >> i % width * 8);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(little_endian, 1, size, file) != size || fclose(file))
        tv_die("cannot be written", path);
}

/* A server's answer. The model's own log may have left a line open. */
static inline int tv_answer(int code, const char *message) {
    printf("\ntosavec: %d %s\n", code, message ? message : "");
    fflush(stdout);
    return code;
}

static inline int tv_has_plain_form(const char *folder) {
    char path[FILENAME_MAX];
    int fits = snprintf(path, sizeof path, "%s/plain.txt", folder) < (int)sizeof path;
    FILE *file = fits ? fopen(path, "rb") : NULL;
    return file && !fclose(file);
}

/* Runs the test in `folder`, writes its outputs into `out`, and answers. */
static inline int tv_run_folder(const char *folder, const char *out, tv_model *model) {
    if (!tv_has_plain_form(folder))
        return tv_answer(TV_CRASHED, "no plain.txt: put {plain} in --server or --command");
    tv_test test;
    tv_node whole = tv_open_folder(&test, folder);
    tv_tensor *outputs = tv_new_outputs(whole);
    int code = tv_run_test(whole, model, outputs);
    if (code == TV_OK && !tv_int(whole, "illegal"))
        for (int i = 0; i < tv_int(whole, "outputs"); i++)
            tv_write_output(tv_part(whole, "output", i), &outputs[i], out);
    tv_answer(code, test.message);
    tv_close(&test);
    return code;
}

static inline int tv_serve(tv_model *model) {
    static char line[16384];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        char *tab = strchr(line, '\t');
        if (!tab) tv_die("expected a test's folder, a tab and an output folder", line);
        *tab = 0;
        tv_run_folder(line, tab + 1, model);
    }
    return 0;
}

/* ---- With no Python: tests from `tosavec generate --emit c,hex` ---- */

typedef struct { int passed, failed, undecided, unsupported; } tv_tally;

/* Runs and grades an open test, prints its verdict, and closes it. */
static inline void tv_grade(tv_node whole, tv_model *model, tv_tally *tally) {
    tv_tensor *outputs = tv_new_outputs(whole);
    int code = tv_run_test(whole, model, outputs), is_illegal = (int)tv_int(whole, "illegal");
    const char *name = tv_text(whole, "name"), *problem = NULL;
    const char *message = whole.test->message ? whole.test->message : "";
    if (code == TV_OK)
        problem = is_illegal ? "the model ran an illegal graph" : tv_check_outputs(whole, outputs);
    else if (code != TV_ILLEGAL || !is_illegal)
        problem = tv_format(whole.test, "the model gave code %d %s", code, message);
    if (code == TV_UNSUPPORTED) {
        printf("UNSUPPORTED %s %s\n", name, message);
        tally->unsupported++;
    } else if (problem) {
        printf("FAIL %s %s\n", name, problem);
        tally->failed++;
    } else if (tv_find(whole, "undecided")) {
        printf("UNDECIDED %s %s\n", name, tv_text(whole, "undecided"));
        tally->undecided++;
    } else {
        printf("PASS %s\n", name);
        tally->passed++;
    }
    tv_close(whole.test);
}

static inline void tv_grade_header(const struct tosavec_line *lines, tv_model *model,
                                   tv_tally *tally) {
    tv_test test;
    tv_grade(tv_open_header(&test, lines), model, tally);
}

/* The exit code: 0 if there were tests and all passed, 1 if one failed, and otherwise 3. */
static inline int tv_summary(tv_tally tally) {
    printf("%d pass, %d fail, %d undecided, %d unsupported\n", tally.passed, tally.failed,
           tally.undecided, tally.unsupported);
    if (tally.failed) return 1;
    return tally.passed && !tally.undecided && !tally.unsupported ? 0 : 3;
}

/* ---- A main for all of these ---- */

static inline int tv_main(int argc, char **argv, tv_model *model) {
    tv_tally tally = {0, 0, 0, 0};
#ifdef TOSAVEC_TESTS /* a file with a line for each test: { #include "plain.h" TOSAVEC_GRADE } */
#define TOSAVEC_GRADE tv_grade_header(TOSAVEC(lines), model, &tally);
#include TOSAVEC_TESTS
    return tv_summary(tally);
#endif
    if (argc == 1) return tv_serve(model);
    if (!strcmp(argv[1], "--check")) {
        tv_test test;
        for (int i = 2; i < argc; i++) tv_grade(tv_open_folder(&test, argv[i]), model, &tally);
        return tv_summary(tally);
    }
    if (argc != 3) tv_die("takes no arguments (a server), TEST OUT ({plain} {out}), or --check TEST...", argv[0]);
    return tv_run_folder(argv[1], argv[2], model);
}

#endif

# Builds the C model and the Verilog bench, and runs each on generated tests: it must pass as it
# is, and fail with its planted bug. Needs a C99 compiler, Icarus Verilog and tosavec.
TOSAVEC ?= tosavec
OUT ?= ../out/examples
CFLAGS ?= -O1
# The headers of this checkout. `tosavec include-dir` prints where installed ones are.
INCLUDE := ../lowering/plain/include
STRICT := -std=c99 -pedantic -Wall -Wextra -Werror -I$(INCLUDE)

LIMITS := --limits device/limits.json
HEADERS := $(wildcard $(INCLUDE)/*.h) device/npu.h
# Runs a command, and succeeds only if that reports a wrong output.
caught = $(1) > $(OUT)/$@.log 2>&1; test $$? = 1 && grep -m 1 'FAIL ' $(OUT)/$@.log

.PHONY: all command server headers folders verilog $(OUT)/suite $(OUT)/rescales
.SECONDARY:

all: command server headers folders verilog

# tosavec starts the model for each test.
command: $(OUT)/npu $(OUT)/npu-bug
	$(TOSAVEC) run $(LIMITS) --tier smoke --command '$(OUT)/npu {plain} {out}'
	$(call caught,$(TOSAVEC) run $(LIMITS) --tier smoke --command '$(OUT)/npu-bug {plain} {out}')

# tosavec starts it once, so a slow start does not matter.
server: $(OUT)/npu $(OUT)/npu-bug
	NPU_START_SECONDS=2 $(TOSAVEC) run $(LIMITS) --server '$(OUT)/npu {plain}'
	$(call caught,$(TOSAVEC) run $(LIMITS) --tier smoke --server '$(OUT)/npu-bug {plain}')

# The tests are compiled into the program, which needs no file and no Python to grade itself.
headers: $(OUT)/compiled-npu $(OUT)/compiled-npu-bug
	$(OUT)/compiled-npu > $(OUT)/$@.log; code=$$?; tail -1 $(OUT)/$@.log; exit $$code
	$(call caught,$(OUT)/compiled-npu-bug)

# The program reads the tests' folders, and grades itself.
folders: $(OUT)/npu $(OUT)/npu-bug $(OUT)/suite
	$(OUT)/npu --check $(OUT)/suite/*/*/* > $(OUT)/$@.log; code=$$?; tail -1 $(OUT)/$@.log; exit $$code
	$(call caught,$(OUT)/npu-bug --check $(OUT)/suite/*/*/*)

simulate = (for test in $(OUT)/rescales/*/*/*; do vvp $(OUT)/$(1) +test=$$test || exit 1; done)
verilog: $(OUT)/bench $(OUT)/bench-bug $(OUT)/rescales
	$(call simulate,bench)
	$(call caught,$(call simulate,bench-bug))

$(OUT)/suite:
	$(TOSAVEC) generate $@ $(LIMITS) --tier smoke --test-type positive --emit c,hex

$(OUT)/rescales:
	$(TOSAVEC) generate $@ $(LIMITS) --op rescale -k 'rescale_*_i32_outi8_*_ties' --test-type positive --emit hex

$(OUT)/tests.inc: $(OUT)/suite
	for header in $(abspath $<)/*/*/*/plain.h; do \
	    printf '{\n#include "%s"\nTOSAVEC_GRADE\n}\n' $$header; \
	done > $@

$(OUT)/npu-bug.o $(OUT)/bench-bug: BUG := -DPLANTED_BUG

$(OUT)/npu.o $(OUT)/npu-bug.o: device/npu.c $(HEADERS) | $(OUT)
	$(CC) $(STRICT) $(CFLAGS) $(BUG) -c $< -o $@

$(OUT)/connect.o: device/connect.c $(HEADERS) | $(OUT)
	$(CC) $(STRICT) $(CFLAGS) -c $< -o $@

$(OUT)/compiled.o: device/connect.c $(HEADERS) $(OUT)/tests.inc
	$(CC) $(STRICT) $(CFLAGS) -DTOSAVEC_TESTS='"$(abspath $(OUT))/tests.inc"' -c $< -o $@

$(OUT)/npu $(OUT)/npu-bug: %: %.o $(OUT)/connect.o
	$(CC) $(CFLAGS) $^ -o $@

$(OUT)/compiled-%: $(OUT)/%.o $(OUT)/compiled.o
	$(CC) $(CFLAGS) $^ -o $@

$(OUT)/bench $(OUT)/bench-bug: verilog/bench.v verilog/rescale.v | $(OUT)
	iverilog -g2005 -Wall $(BUG) -o $@ $^

$(OUT):
	mkdir -p $@

# `make accuracy` compares each unwinding method with the true stack in every build, and prints
# tables. judge does that for one ELF; inspect prints what the decoder and the audit make of one.
# It then holds the bounds of `stack --static` against the depths that runs reach, which `depths`
# measures. `make accuracy-bounds` does only that. ROWS picks builds by a part of their names.

JUDGE_FLAGS := -Itools/simboard $(call package_flags,unicorn)
UNWIND_TOOLS := judge depths inspect

.PHONY: accuracy accuracy-bounds

accuracy:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) $(BUILD)/judge
	PYTHONPATH=tests $(PYTHON) tools/accuracy/matrix.py
	$(MAKE) -s accuracy-bounds

accuracy-bounds:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) all $(BUILD)/depths
	FPPROF=$(BUILD)/fpprof PYTHONPATH=tests $(PYTHON) tools/accuracy/bounds.py $(ROWS)

TEST_PROGRAMS += $(UNWIND_TOOLS:%=$(BUILD)/checked/%)
bench-programs: $(BUILD)/judge

$(BUILD)/obj/tools/accuracy/% $(BUILD)/checked/tools/accuracy/% $(BUILD)/tidy/tools/accuracy/%: \
    private PRODUCT_FLAGS += $(JUDGE_FLAGS)

# An archive, so that only what a tool uses is linked: the board has some of the same names.
$(BUILD)/libfpprof.a: $(call without_main,$(OBJECTS))
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/judge $(BUILD)/depths: $(BUILD)/%: $(BUILD)/obj/tools/accuracy/%.o \
    $(BUILD)/obj/tools/accuracy/board.o $(BUILD)/libfpprof.a $(BUILD)/libsimcpu.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PRODUCT_LIBS) $(SIMCPU_LIBS)

$(BUILD)/checked/judge $(BUILD)/checked/depths: $(BUILD)/checked/%: \
    $(BUILD)/checked/tools/accuracy/%.o \
    $(BUILD)/checked/tools/accuracy/board.o $(BUILD)/checked/libfpprof.a $(BUILD)/libsimcpu.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS) $(SIMCPU_LIBS)

$(BUILD)/checked/inspect: $(BUILD)/checked/tools/accuracy/inspect.o $(BUILD)/checked/libfpprof.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS)

-include $(wildcard $(BUILD)/obj/tools/accuracy/*.d $(BUILD)/checked/tools/accuracy/*.d)

# `make accuracy` compares each unwinding method with the true stack in every build, and prints
# tables. judge does that for one ELF; inspect prints what the decoder and the audit make of one.

JUDGE_FLAGS := -Itools/simboard $(call package_flags,unicorn)
UNWIND_TOOLS := judge inspect

.PHONY: accuracy

accuracy:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) $(BUILD)/judge
	PYTHONPATH=tests $(PYTHON) tools/accuracy/matrix.py

TEST_PROGRAMS += $(UNWIND_TOOLS:%=$(BUILD)/checked/%)
bench-programs: $(BUILD)/judge

$(BUILD)/obj/tools/accuracy/% $(BUILD)/checked/tools/accuracy/% $(BUILD)/tidy/tools/accuracy/%: \
    private PRODUCT_FLAGS += $(JUDGE_FLAGS)

$(BUILD)/judge: $(BUILD)/obj/tools/accuracy/judge.o $(BUILD)/obj/tools/accuracy/board.o \
    $(call without_main,$(OBJECTS)) $(BUILD)/libsimcpu.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PRODUCT_LIBS) $(SIMCPU_LIBS)

$(BUILD)/checked/judge: $(BUILD)/checked/tools/accuracy/judge.o \
    $(BUILD)/checked/tools/accuracy/board.o $(BUILD)/checked/libfpprof.a $(BUILD)/libsimcpu.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS) $(SIMCPU_LIBS)

$(BUILD)/checked/inspect: $(BUILD)/checked/tools/accuracy/inspect.o $(BUILD)/checked/libfpprof.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS)

-include $(wildcard $(BUILD)/obj/tools/accuracy/*.d $(BUILD)/checked/tools/accuracy/*.d)

# `make bench` runs each benchmark here; `make bench BENCH=halts` runs one. ROWS goes to
# it as arguments.

BENCH := $(basename $(notdir $(shell grep -l '^if __name__' tools/bench/*.py 2>/dev/null)))

.PHONY: bench bench-programs

# Without FPPROF, the tests' harness would run the sanitized build.
bench:
	tools/install-deps test
	tools/install-deps real
	$(MAKE) -s -j$(JOBS) bench-programs
	status=0; for name in $(BENCH); do \
	    FPPROF=$(BUILD)/fpprof PYTHONPATH=tests $(PYTHON) tools/bench/$$name.py $(ROWS) || status=1; \
	done; exit $$status

# Other rules.mk files add the programs that benchmarks run as prerequisites of this.
bench-programs: all

bench-programs: $(BUILD)/gate_trials $(BUILD)/gate_changes

$(BUILD)/gate_trials: TRIALS := 2000
$(BUILD)/gate_changes: TRIALS := 400
$(BUILD)/gate_%: tests/commands/test_gate_%.c $(call without_main,$(OBJECTS))
	$(CC) $(PRODUCT_FLAGS) $(CFLAGS) -DTRIALS=$(TRIALS) -o $@ $^ $(PRODUCT_LIBS) -lcmocka

# `make test`: the linters, then the unit and end-to-end tests against a sanitized build.
# `make test-long`: the tests marked `long`, which repeat others on more chips, links or samples.
# `make check`: the unit tests and the main end-to-end ones, with whatever tools are installed.

CHECKED := $(BUILD)/checked
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# The virtual board preloads a library, and a shared ASan runtime insists on coming first.
SANITIZE_LINK := $(SANITIZE) -static-libasan -static-libubsan
CHECKED_OBJECTS := $(SOURCES:%.c=$(CHECKED)/%.o)
UNIT_TESTS := $(patsubst %.c,$(CHECKED)/%,$(wildcard tests/*/test_*.c))

.PHONY: test test-long check test-programs unit-test end-to-end-test

test:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) all lint test-programs
	$(MAKE) -s unit-test end-to-end-test

PYTEST := $(PYTHON) -m pytest -q -p no:cacheprovider
# Many tests mostly wait, for a timeout or for the limit on halts.
WORKERS := $(shell echo $$((2 * $(JOBS))))
has_packages = $(shell pkg-config --exists $1 && echo yes)
has_module = $(shell $(PYTHON) -c 'import $1' 2>/dev/null && echo yes)

check:
	$(MAKE) -s -j$(JOBS) $(CHECKED)/fpprof $(if $(call has_packages,cmocka),$(UNIT_TESTS)) \
	    $(if $(call has_packages,unicorn umockdev-1.0),$(BUILD)/simboard)
	$(if $(call has_packages,cmocka),$(MAKE) -s unit-test,@echo "Skipped the unit tests: needs cmocka")
	$(if $(call has_module,pytest),$(PYTEST) $(if $(call has_module,xdist),-n $(JOBS)) -rs \
	    --skip-missing-tools $$(grep -v '^#' tests/check.txt), \
	    @echo "Skipped the end-to-end tests: needs pytest")

# Other rules.mk files add the programs that their tests run to TEST_PROGRAMS.
test-programs: $(CHECKED)/fpprof $(UNIT_TESTS) $(TEST_PROGRAMS)

unit-test: $(UNIT_TESTS)
	set -e; for program in $^; do $$program; done

end-to-end-test: all test-programs
	$(PYTEST) -n $(WORKERS) --durations=10 -m 'not long' tests

test-long:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) all test-programs
	$(PYTEST) -n $(WORKERS) -m long tests

$(CHECKED)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PRODUCT_FLAGS) $(WARNINGS) -Werror $(SANITIZE) -MMD -MP -c -o $@ $<

$(CHECKED)/libfpprof.a: $(call without_main,$(CHECKED_OBJECTS))
	rm -f $@ && $(AR) qcs $@ $^

$(CHECKED)/fpprof: $(CHECKED_OBJECTS)
	$(CC) $(SANITIZE_LINK) -o $@ $^ $(PRODUCT_LIBS)

$(UNIT_TESTS): %: %.o $(CHECKED)/libfpprof.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS) -lcmocka

-include $(CHECKED_OBJECTS:.o=.d) $(UNIT_TESTS:=.d)

# `make test`: the linters, then the unit and end-to-end tests against a sanitized build.

CHECKED := $(BUILD)/checked
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# The virtual board preloads a library, and a shared ASan runtime insists on coming first.
SANITIZE_LINK := $(SANITIZE) -static-libasan -static-libubsan
CHECKED_OBJECTS := $(SOURCES:%.c=$(CHECKED)/%.o)
UNIT_TESTS := $(patsubst %.c,$(CHECKED)/%,$(wildcard tests/*/test_*.c))

.PHONY: test test-programs unit-test end-to-end-test

test:
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) all lint test-programs
	$(MAKE) -s unit-test end-to-end-test

# Other rules.mk files add the programs that their tests run to TEST_PROGRAMS.
test-programs: $(CHECKED)/fpprof $(UNIT_TESTS) $(TEST_PROGRAMS)

unit-test: $(UNIT_TESTS)
	set -e; for program in $^; do $$program; done

end-to-end-test: all test-programs
	$(PYTHON) -m pytest -q -n $(JOBS) -p no:cacheprovider --durations=10 tests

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

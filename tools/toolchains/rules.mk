# Builds fpprof with other tools than the usual ones, with warnings as errors, and runs the tests
# of the ELF and DWARF reader on the result.

.PHONY: test-clang test-new-libdwarf

# $1 is a folder under $(BUILD), $2 goes before make and $3 after it.
define test_variant
tools/install-deps test
$2 $(MAKE) -s -j$(JOBS) BUILD=$(BUILD)/$1 $3 CPPFLAGS=-Werror all $(BUILD)/$1/describe
FPPROF=$(BUILD)/$1/fpprof DESCRIBE=$(BUILD)/$1/describe \
    $(PYTHON) -m pytest -q -n $(JOBS) -p no:cacheprovider tests/elf
endef

test-clang:
	$(call test_variant,clang,,CC=clang)

# Any installation of a numbered libdwarf will do. By default, micromamba fetches one.
NEW_LIBDWARF := $(abspath $(BUILD))/libdwarf-2

$(NEW_LIBDWARF)/lib/pkgconfig/libdwarf.pc:
	micromamba create -q -y -p $(NEW_LIBDWARF) -c conda-forge libdwarf-dev=2

test-new-libdwarf: $(NEW_LIBDWARF)/lib/pkgconfig/libdwarf.pc
	$(call test_variant,new-libdwarf,PKG_CONFIG_PATH=$(<D),LDFLAGS='-Xlinker -rpath=$(NEW_LIBDWARF)/lib')
	readelf --dynamic $(BUILD)/new-libdwarf/fpprof | grep libdwarf.so

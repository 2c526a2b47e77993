# `make` builds build/fpprof. `make demo` and `make test` first install what they need.

VERSION := 0.1.0
BUILD := build
PYTHON := /usr/bin/python3
JOBS := $(shell nproc)

CFLAGS ?= -O2 -g
LANGUAGE := -std=gnu11 -D_GNU_SOURCE
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
    -Wundef -Wvla -Wwrite-strings -Wcast-qual -Wpointer-arith

# The libraries' headers are system headers, so that our warnings are about our code.
package_flags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $1 2>/dev/null))
package_libs = $(shell pkg-config --libs $1 2>/dev/null)

PACKAGES := glib-2.0 libusb-1.0 libelf jansson zlib
PRODUCT_FLAGS := $(LANGUAGE) -Iinclude -Isrc -Ifirmware-stub -DFPPROF_VERSION='"$(VERSION)"' \
    -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68 \
    $(call package_flags,$(PACKAGES)) $(call package_flags,libdwarf)
# GIO's headers are among GLib's. Old libdwarf and libiberty have no pkg-config file.
PRODUCT_LIBS := $(call package_libs,gio-2.0 $(PACKAGES)) \
    $(or $(call package_libs,libdwarf),-ldwarf) -liberty -lm

SOURCES := $(wildcard src/*/*.c src/*/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

# For tests and tools, which have a main() of their own.
without_main = $(filter-out %/main.c %/main.o,$1)

.PHONY: all libraries clean
.DELETE_ON_ERROR:

all: $(BUILD)/fpprof

$(BUILD)/fpprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PRODUCT_LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PRODUCT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OBJECTS): | libraries

libraries:
	@pkg-config --print-errors --exists $(PACKAGES) || \
	    { echo "hint: tools/install-deps build installs the libraries" >&2; exit 1; }

# The assembler includes this script, which the compiler's lists of dependencies leave out.
$(BUILD)/obj/src/output/flame.o $(BUILD)/checked/src/output/flame.o: src/output/flame.js

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
include $(wildcard tools/*/rules.mk) tests/rules.mk

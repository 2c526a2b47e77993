# `make demo` profiles a small firmware on the virtual board, and draws a flame graph,
# which docs/images/flame.svg is a copy of.

DEMO := $(BUILD)/demo
DEMO_SOURCES := $(wildcard tools/demo/*.c) firmware-stub/startup.c tests/firmware/vectors.c
DEMO_SCRIPT := tests/firmware/firmware.ld
FLAMEGRAPH ?= $(or $(shell command -v flamegraph.pl),/usr/share/perl5/Devel/NYTProf/flamegraph.pl)

.PHONY: demo

demo:
	tools/install-deps demo
	$(MAKE) -s -j$(JOBS) all $(BUILD)/simboard $(DEMO)/app.elf
	$(BUILD)/simboard --elf $(DEMO)/app.elf --chip stm32f4 -- \
	    $(BUILD)/fpprof sample --elf $(DEMO)/app.elf -o $(DEMO)/app.svg -o $(DEMO)/app.folded
	perl $(FLAMEGRAPH) --title "The demo firmware" $(DEMO)/app.folded >$(DEMO)/flamegraph.svg
	@echo "Open $(DEMO)/app.svg in a browser. flamegraph.pl drew $(DEMO)/flamegraph.svg."

$(DEMO)/app.elf: $(DEMO_SOURCES) tools/demo/node.h $(DEMO_SCRIPT)
	@mkdir -p $(@D)
	arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -O2 -g -nostartfiles \
	    -Itests/firmware -T $(DEMO_SCRIPT) -o $@ $(DEMO_SOURCES)

$(BUILD)/tidy/tools/demo/%: TIDY_FLAGS = $(FIRMWARE_TIDY_FLAGS)

# The virtual board. Its core is also a library, for tools that need no USB.

SIMCPU := $(BUILD)/libsimcpu.a
# Unicorn exports many plain names. Hidden, ours cannot take their place.
SIMCPU_FLAGS := -Itools/simboard -fvisibility=hidden $(call package_flags,glib-2.0 unicorn)
SIMCPU_LIBS := $(call package_libs,glib-2.0 unicorn) -lm
SIMBOARD_FLAGS := $(LANGUAGE) $(SIMCPU_FLAGS) $(call package_flags,umockdev-1.0 jansson)

simboard_objects = $(patsubst tools/simboard/%.c,$(BUILD)/simboard-obj/%.o,$(wildcard $1))
SIMCPU_OBJECTS := $(call simboard_objects,tools/simboard/cpu/*.c tools/simboard/soc/*.c)
SIMBOARD_OBJECTS := $(call simboard_objects,$(addprefix tools/simboard/,*.c chip/*.c probe/*.c \
    probe/*/*.c usb/*.c))

$(BUILD)/simboard-obj/%.o: tools/simboard/%.c
	@mkdir -p $(@D)
	$(CC) $(SIMBOARD_FLAGS) $(WARNINGS) -Werror -O2 -g -MMD -MP -c -o $@ $<

# Our own boot ROMs for the RP2040 and the RP2350.
ROMS := $(BUILD)/simboard-obj/rom
ROM_SOURCES := tools/simboard/rom

$(ROMS)/rp2040.elf: ROM_CPU := cortex-m0plus
$(ROMS)/rp2350.elf: ROM_CPU := cortex-m33
$(ROMS)/rp2040.elf: $(ROM_SOURCES)/rp2040_library.c

$(ROMS)/rp2040.elf $(ROMS)/rp2350.elf: $(ROMS)/%.elf: \
    $(addprefix $(ROM_SOURCES)/,%.S launch.S rom.ld)
	@mkdir -p $(@D)
	arm-none-eabi-gcc -mthumb -mcpu=$(ROM_CPU) -Os -Wall -Wextra -ffreestanding -nostdlib \
	    -T $(filter %.ld,$^) -o $@ $(filter-out %.ld,$^) -lgcc

$(ROMS)/%.bin: $(ROMS)/%.elf
	arm-none-eabi-objcopy -O binary $< $@

$(ROMS)/images.o: tools/simboard/soc/rom_images.S $(ROMS)/rp2040.bin $(ROMS)/rp2350.bin
	$(CC) -Wa,-I$(ROMS) -c -o $@ $<

$(SIMCPU): $(SIMCPU_OBJECTS) $(ROMS)/images.o
	rm -f $@ && $(AR) qcs $@ $^

PRELOAD := $(BUILD)/simboard-obj/preload

$(PRELOAD)/usbfs.so: tools/simboard/preload/usbfs.c tools/simboard/usb/usbfs_message.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Itools/simboard $(WARNINGS) -Werror -O2 -shared -fPIC -o $@ $<

$(PRELOAD)/image.o: tools/simboard/preload/image.S $(PRELOAD)/usbfs.so
	$(CC) -Wa,-I$(PRELOAD) -c -o $@ $<

$(BUILD)/simboard: $(SIMBOARD_OBJECTS) $(PRELOAD)/image.o $(SIMCPU)
	$(CC) -o $@ $^ $(SIMCPU_LIBS) $(call package_libs,umockdev-1.0 gobject-2.0 jansson)

$(BUILD)/tidy/tools/simboard/%: TIDY_FLAGS = $(SIMBOARD_FLAGS)
$(BUILD)/tidy/tools/simboard/rom/%: TIDY_FLAGS = $(FIRMWARE_TIDY_FLAGS)

TEST_PROGRAMS += $(BUILD)/simboard
bench-programs: $(BUILD)/simboard

-include $(SIMCPU_OBJECTS:.o=.d) $(SIMBOARD_OBJECTS:.o=.d)

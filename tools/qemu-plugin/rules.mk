# The plugin for `--mode count`. The program carries it inside, so it is never lost or out of date.

PLUGIN := $(BUILD)/qemu-plugin
PRODUCT_FLAGS += -I$(PLUGIN)

# QEMU loads it, so it takes none of CFLAGS, which may name a sanitizer.
$(PLUGIN)/plugin.so: tools/qemu-plugin/plugin.c tools/qemu-plugin/qemu_api.h \
    src/target/qemu/plugin_protocol.h include/target/qemu/tokens.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -Iinclude -Isrc -O2 -s -shared -fPIC -o $@ $<

$(PLUGIN)/plugin_bytes.inc: $(PLUGIN)/plugin.so
	od -A n -v -t u1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(foreach folder,obj checked fuzz,$(BUILD)/$(folder)/src/target/qemu/plugin.o) \
    $(BUILD)/tidy/src/target/qemu/plugin.ok: $(PLUGIN)/plugin_bytes.inc

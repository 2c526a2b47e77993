# describe prints what src/elf knows of an ELF, for tests to compare with other readers.

TEST_PROGRAMS += $(BUILD)/checked/describe

$(BUILD)/checked/describe: $(BUILD)/checked/tools/describe/describe.o $(BUILD)/checked/libfpprof.a
	$(CC) $(SANITIZE) -o $@ $^ $(PRODUCT_LIBS)

$(BUILD)/describe: $(BUILD)/obj/tools/describe/describe.o $(call without_main,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PRODUCT_LIBS)

-include $(BUILD)/checked/tools/describe/describe.d $(BUILD)/obj/tools/describe/describe.d

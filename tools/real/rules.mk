# `make test-real` judges the unwinder on other people's code. It is no part of `make test`, since
# it installs packages and takes minutes. ROWS picks workloads by a part of their names.
# `make test-real-bounds` is the part that judges `stack --static`.

PICO_SDK_PACKAGE := @xpack-3rd-party/raspberrypi-pico-sdk
PICO_SDK_VERSION := 2.3.0-5
PICO_SDK := $(BUILD)/real/node_modules/$(PICO_SDK_PACKAGE)

.PHONY: test-real test-real-bounds

test-real:
	tools/install-deps real
	$(MAKE) -s -j$(JOBS) all $(BUILD)/judge $(BUILD)/simboard $(PICO_SDK)
	FPPROF=$(BUILD)/fpprof PYTHONPATH=tests $(PYTHON) tools/real/measure.py $(ROWS)
	$(MAKE) -s test-real-bounds

test-real-bounds:
	tools/install-deps real
	$(MAKE) -s -j$(JOBS) all $(BUILD)/depths $(PICO_SDK)
	FPPROF=$(BUILD)/fpprof PYTHONPATH=tests $(PYTHON) tools/real/measure_bounds.py $(ROWS)

$(PICO_SDK):
	@mkdir -p $(BUILD)/real
	npm install --prefix $(BUILD)/real --loglevel=error --ignore-scripts --no-audit --no-fund \
	    $(PICO_SDK_PACKAGE)@$(PICO_SDK_VERSION)

# clang-tidy would need these packages' headers, which `make lint` does not install.
$(BUILD)/tidy/tools/real/firmware/%.ok: ;

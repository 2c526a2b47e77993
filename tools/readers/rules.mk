# The viewers that the tests open our files with.

SPEEDSCOPE_VERSION := 1.25.0
SPEEDSCOPE := $(BUILD)/readers/node_modules/speedscope/package.json
TEST_PROGRAMS += $(SPEEDSCOPE)

$(SPEEDSCOPE):
	@mkdir -p $(BUILD)/readers
	npm install --prefix $(BUILD)/readers --loglevel=error --ignore-scripts --no-audit --no-fund \
	    speedscope@$(SPEEDSCOPE_VERSION)

# `make test-firefox` opens our files with Firefox Profiler's own loader. That needs Node.js 24 or
# later: set NODE to the path of one, or micromamba fetches it.

FIREFOX_CLI_VERSION := 0.10.0
FIREFOX_CLI := $(BUILD)/firefox/node_modules/@firefox-devtools/profiler-cli/package.json
NODE := $(abspath $(BUILD))/node-24/bin/node

.PHONY: test-firefox

$(abspath $(BUILD))/node-24/bin/node:
	micromamba create -q -y -p $(abspath $(BUILD))/node-24 -c conda-forge nodejs=24

$(FIREFOX_CLI):
	@mkdir -p $(BUILD)/firefox
	npm install --prefix $(BUILD)/firefox --loglevel=error --ignore-scripts --no-audit --no-fund \
	    @firefox-devtools/profiler-cli@$(FIREFOX_CLI_VERSION)

test-firefox: $(NODE)
	tools/install-deps test
	$(MAKE) -s -j$(JOBS) test-programs $(FIREFOX_CLI)
	NODE=$(NODE) $(PYTEST) -n $(JOBS) tests/firefox/*.py

# `make install` and `make uninstall`, `make dist` for a source archive, `make deb` for a package.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
DATADIR = $(PREFIX)/share
MANDIR = $(DATADIR)/man
DOCDIR = $(DATADIR)/doc/fpprof
UDEVDIR = $(PREFIX)/lib/udev/rules.d
BASHDIR = $(DATADIR)/bash-completion/completions
ZSHDIR = $(DATADIR)/zsh/site-functions
STUBDIR = $(DATADIR)/fpprof/firmware-stub

STUB_FILES := $(filter-out %.md,$(wildcard firmware-stub/*))
TOP_DOCS := $(wildcard README.md CHANGELOG.md LICENSE*)
# With the pages elsewhere that the manual links to.
DOCS := $(TOP_DOCS) $(wildcard docs/*.md docs/images/*) firmware-stub/README.md \
    tools/simboard/README.md
RELEASE := fpprof-$(VERSION)
DEB_TREE := $(BUILD)/deb/$(RELEASE)
# The time stamp in archives, so that the same sources give the same bytes.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)
DEB_MAINTAINER ?= The fpprof authors <fpprof@example.org>

.PHONY: install uninstall dist deb test-installed test-fresh-root

all: $(BUILD)/fpprof.1

$(BUILD)/fpprof.1: $(BUILD)/fpprof tools/package/fpprof.1.in tools/package/manual.awk
	awk -v program=$< -v version=$(VERSION) -f tools/package/manual.awk \
	    tools/package/fpprof.1.in >$@

install: all
	install -D $(BUILD)/fpprof "$(DESTDIR)$(BINDIR)/fpprof"
	install -D -m 644 $(BUILD)/fpprof.1 "$(DESTDIR)$(MANDIR)/man1/fpprof.1"
	install -D -m 644 tools/package/60-fpprof.rules "$(DESTDIR)$(UDEVDIR)/60-fpprof.rules"
	install -D -m 644 tools/package/completion.bash "$(DESTDIR)$(BASHDIR)/fpprof"
	install -D -m 644 tools/package/completion.zsh "$(DESTDIR)$(ZSHDIR)/_fpprof"
	install -D -m 644 -t "$(DESTDIR)$(STUBDIR)" $(STUB_FILES)
	sed 's,](\.\./docs/,](../../doc/fpprof/docs/,g' firmware-stub/README.md | \
	    install -m 644 /dev/stdin "$(DESTDIR)$(STUBDIR)/README.md"
	set -e; for file in $(DOCS); do install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file"; done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/fpprof" "$(DESTDIR)$(MANDIR)/man1/fpprof.1" \
	    "$(DESTDIR)$(UDEVDIR)/60-fpprof.rules" "$(DESTDIR)$(BASHDIR)/fpprof" \
	    "$(DESTDIR)$(ZSHDIR)/_fpprof" \
	    $(foreach file,README.md $(notdir $(STUB_FILES)),"$(DESTDIR)$(STUBDIR)/$(file)") \
	    $(foreach file,$(DOCS),"$(DESTDIR)$(DOCDIR)/$(file)")
	for folder in "$(DESTDIR)$(STUBDIR)" "$(DESTDIR)$(DATADIR)/fpprof" \
	    $(foreach folder,docs/images docs firmware-stub tools/simboard tools, \
	        "$(DESTDIR)$(DOCDIR)/$(folder)") "$(DESTDIR)$(DOCDIR)"; do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/$(RELEASE).tar.gz --transform 's,^,$(RELEASE)/,' --exclude __pycache__ \
	    --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
	    Makefile $(TOP_DOCS) .ci .clang-format .clang-tidy .flake8 .gitignore \
	    docs firmware-stub include src tests tools

# From the archive, so that a package also shows the archive to be whole.
deb: dist
	tools/install-deps deb
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb
	tar -xzf $(BUILD)/$(RELEASE).tar.gz -C $(BUILD)/deb
	cp -r tools/package/debian $(DEB_TREE)
	printf 'fpprof (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
	    $(VERSION) $(VERSION) '$(DEB_MAINTAINER)' "$$(date -uR -d @$(SOURCE_DATE_EPOCH))" \
	    >$(DEB_TREE)/debian/changelog
	sed -i 's/@MAINTAINER@/$(DEB_MAINTAINER)/' $(DEB_TREE)/debian/control
	sed '1,2d; s/^$$/./; s/^/ /' LICENSE-MIT >>$(DEB_TREE)/debian/copyright
	cd $(DEB_TREE) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error $(BUILD)/deb/fpprof_$(VERSION)_*.deb

# These two change the system, need root, and take minutes. So they are no part of `make test`.
test-installed: deb
	tools/install-deps installed
	$(MAKE) -s -j$(JOBS) $(BUILD)/simboard $(DEMO)/app.elf
	tools/package/try-installed $(BUILD)/deb/fpprof_$(VERSION)_*.deb $(BUILD)/simboard $(DEMO)/app.elf

FRESH_SUITE := bookworm
FRESH_GOALS := demo test

test-fresh-root:
	tools/install-deps fresh-root
	tools/package/try-fresh-root $(FRESH_SUITE) $(FRESH_GOALS)

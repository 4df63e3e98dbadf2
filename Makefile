# make             build $(O)/auxcap
# make demo        record a small command, and show the quick look
# make deps GOAL   install what GOAL needs, then make it; the only target that installs packages
# make install     also uninstall, dist (a tarball) and deb (a package)
# make test        unit and command tests, also under ASan and UBSan
# make test-vm     recording tests through real kernels in QEMU
# make bench       speed, beside perf's
# make fuzz        the fuzzers, at length; test-fuzz is a short pass
# make lint        formatters, linters, and a build with warnings as errors

O ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= python3
ifeq ($(origin CC),default)
CC = $(CROSS_COMPILE)gcc
endif
ifneq ($(V),1)
Q = @
endif

# Real captures for the tests, which skip what needs them if they are not there.
CORPUS ?= ../shared/corpus

ifneq ($(filter deps,$(MAKECMDGOALS)),)

# The other goals get a make of their own, which sees the libraries that have just arrived.
LATER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: deps $(LATER_GOALS)
deps:
	@CROSS_COMPILE='$(CROSS_COMPILE)' .ci/install-deps $(LATER_GOALS)
	$(if $(LATER_GOALS),@$(MAKE) --no-print-directory $(LATER_GOALS))
$(LATER_GOALS): deps
	@:

else

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef \
	-Wwrite-strings -Wformat-security
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I.
ALL_CFLAGS = $(LANGUAGE) -pthread $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)
ALL_LDFLAGS = -pthread $(if $(filter 1,$(STATIC)),-static) $(CFLAGS) $(EXTRA_CFLAGS) $(LDFLAGS)
LIBRARIES = -linih -lcap
# Otherwise libpfm4 and OpenCSD are loaded when they are needed.
ifeq ($(STATIC),1)
ALL_CFLAGS += -DSTATIC_BUILD
LIBRARIES += -lpfm
endif

# For a cross build, `make deps` unpacks the other architecture's libraries here.
TRIPLET = $(notdir $(CROSS_COMPILE:%-=%))
SYSROOT = $(if $(TRIPLET),$(wildcard .cache/cross/$(TRIPLET)))
ifneq ($(SYSROOT),)
ALL_CFLAGS += -isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/$(TRIPLET)
ALL_LDFLAGS += -L$(SYSROOT)/usr/lib/$(TRIPLET)
endif

SOURCES := $(sort $(shell find pmu config src -name '*.c'))

# An optional library is used if its header is there. OPENCSD=0 leaves it out regardless.
has_header = $(shell $(CC) $(ALL_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo 1)
ifeq ($(origin OPENCSD),undefined)
OPENCSD := $(call has_header,opencsd/c_api/opencsd_c_api.h)
endif
SOURCES := $(filter-out %/$(if $(filter 1,$(OPENCSD)),opencsd_absent.c,opencsd.c),$(SOURCES))
ifeq ($(OPENCSD)$(STATIC),11)
LIBRARIES += -lopencsd_c_api -lopencsd -lstdc++
endif

ifeq ($(origin LIBELF),undefined)
LIBELF := $(call has_header,gelf.h)
endif
ifeq ($(origin ZSTD),undefined)
ZSTD := $(call has_header,zstd.h)
endif
SOURCES := $(filter-out src/symbols/$(if $(filter 1,$(LIBELF)),elf_absent.c,elf.c),$(SOURCES))
ifeq ($(LIBELF),1)
ALL_CFLAGS += -DHAVE_LIBELF
LIBRARIES += -lelf $(if $(filter 1,$(STATIC)),-lz)
endif
ifeq ($(ZSTD),1)
ALL_CFLAGS += -DHAVE_ZSTD
LIBRARIES += -lzstd
endif

# soft_pt is for x86-64, and Debian has no static Zydis.
ifeq ($(origin ZYDIS),undefined)
ZYDIS := $(if $(filter 1,$(STATIC)),,$(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(call \
	has_header,Zydis/Zydis.h)))
endif
ifeq ($(ZYDIS),1)
SOURCES := $(filter-out %/source_absent.c,$(SOURCES))
ALL_CFLAGS += -DHAVE_SOFT_PT
LIBRARIES += -lZydis
else
SOURCES := $(filter-out src/capture/soft/%,$(SOURCES)) src/capture/soft/source_absent.c
endif

OBJECTS := $(SOURCES:%.c=$(O)/%.o)
CORE_OBJECTS := $(filter-out $(O)/src/cli/%,$(OBJECTS))

.PHONY: all clean demo install uninstall dist deb
all: $(O)/auxcap

$(O)/auxcap: $(OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

$(O)/%.o: %.c $(O)/flags
	@echo "  CC    $<"
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Changes only when the flags do, so that everything is then built again.
FLAGS = $(subst ','\'',$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(LIBRARIES) $(OPENCSD))
$(O)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(FLAGS)' | cmp -s - $@ || echo '$(FLAGS)' >$@
FORCE:

DEMO = $< record -o $(O)/demo.data
demo: $(O)/auxcap
	@if $< check -p profiles/branches.ini >/dev/null 2>&1; then \
		set -- -p profiles/branches.ini; \
	elif $< check -e soft_pt// >/dev/null 2>&1; then \
		echo "You may not use this machine's trace hardware (\"$< check\" says why), so this traces in software."; \
		set -- -e soft_pt//; \
	else \
		echo "This machine cannot trace branches, so this records cpu-clock samples instead."; \
		set -- -e cpu-clock:u; \
	fi; \
	echo "+ $(DEMO) $$* -- cksum $<"; \
	$(DEMO) "$$@" -- cksum $<

ROOT = $(DESTDIR)$(PREFIX)
# Debian's zsh looks in one place under /usr, and in another under /usr/local.
ZSH_COMPLETIONS ?= share/zsh/$(if $(and $(filter /usr,$(PREFIX)),$(wildcard \
	/etc/debian_version)),vendor-completions,site-functions)

# Each is SOURCE:PLACE.
DATA_FILES = $(foreach file,$(wildcard profiles/*.ini),$(file):share/auxcap/$(file)) \
	$(foreach page,$(wildcard man/*),$(page):share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	completions/auxcap.bash:share/bash-completion/completions/auxcap \
	completions/_auxcap:$(ZSH_COMPLETIONS)/_auxcap \
	completions/auxcap.fish:share/fish/vendor_completions.d/auxcap.fish

install: $(O)/auxcap
	install -D -m 755 $< "$(ROOT)/bin/auxcap"
	$(Q)for pair in $(DATA_FILES); do \
		install -D -m 644 "$${pair%:*}" "$(ROOT)/$${pair#*:}" || exit; \
	done

uninstall:
	rm -f "$(ROOT)/bin/auxcap"
	$(Q)for pair in $(DATA_FILES); do rm -f "$(ROOT)/$${pair#*:}" || exit; done
	$(Q)rmdir "$(ROOT)/share/auxcap/profiles" "$(ROOT)/share/auxcap" 2>/dev/null || :

VERSION = $(shell sed -n 's/.*AUXCAP_VERSION "\(.*\)"/\1/p' src/version.h)

dist:
	@mkdir -p $(O)
	git archive --prefix=auxcap-$(VERSION)/ -o $(O)/auxcap-$(VERSION).tar.gz HEAD

deb: $(O)/auxcap
	rm -rf $(O)/package
	$(Q)$(MAKE) --no-print-directory install DESTDIR=$(abspath $(O))/package PREFIX=/usr
	.ci/make-deb $(O)/package $(VERSION) $(O)

clean:
	rm -rf $(O)

include tests/tests.mk
-include $(OBJECTS:.o=.d)

endif

# make             build $(O)/auxcap
# make features    list the optional features, and what those that are off need
# make demo        record a small command, and show its summary
# make deps GOAL   install what GOAL needs, then make it; the only target that installs packages
# make install     also uninstall, dist (a tarball) and deb (a package)
# make test        unit and command tests, also under ASan and UBSan
# make test-vm     recording tests through real kernels in QEMU
# make test-builds builds with musl, clang, old kernel headers, for 32-bit Arm, and as a package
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
# musl takes the size of a thread's stack from the program, and else gives it only 128 KiB.
ALL_LDFLAGS = -pthread -Wl,-z,stack-size=8388608 \
	$(if $(filter 1,$(STATIC)),-static) $(CFLAGS) $(EXTRA_CFLAGS) $(LDFLAGS)

# For a cross build, `make deps` unpacks the other architecture's libraries here.
TRIPLET = $(notdir $(CROSS_COMPILE:%-=%))
SYSROOT = $(if $(TRIPLET),$(wildcard .cache/cross/$(TRIPLET)))
ifneq ($(SYSROOT),)
ALL_CFLAGS += -isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/$(TRIPLET)
ALL_LDFLAGS += -L$(SYSROOT)/usr/lib/$(TRIPLET)
PKG_CONFIG ?= PKG_CONFIG_SYSROOT_DIR=$(abspath $(SYSROOT)) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig pkg-config
endif
PKG_CONFIG ?= $(shell command -v $(CROSS_COMPILE)pkg-config || echo pkg-config)

# Each gives 1 or nothing. libpfm4, libiberty and Zydis have no pkg-config file on Debian.
has_package = $(shell $(PKG_CONFIG) --exists '$(1)' 2>/dev/null && echo 1)
has_header = $(shell echo '_Static_assert($(or $(2),1), "");' | \
	$(CC) $(ALL_CFLAGS) -w -fsyntax-only -include $(1) -x c - 2>/dev/null && echo 1)

# A dynamic build loads libdw, libpfm4 and OpenCSD with dlopen() when it needs them.
LINKED_PACKAGES = inih libcap libelf zlib
ifeq ($(STATIC),1)
ALL_CFLAGS += -DSTATIC_BUILD
LINKED_PACKAGES += libdw
LIBRARIES = -liberty
else
LOADED_PACKAGES = libdw
LIBRARIES = -liberty -ldl
endif

SOURCES := $(sort $(shell find pmu config src -name '*.c'))

# An optional library is used if it is there and new enough. OPENCSD=0 leaves it out regardless.
ifeq ($(origin OPENCSD),undefined)
OPENCSD := $(call has_package,libopencsd >= 1.0)
endif
SOURCES := $(filter-out $(if $(filter 1,$(OPENCSD)),%/opencsd_absent.c,%/opencsd.c %/opencsd_follower.c),$(SOURCES))
LOADED_PACKAGES += $(if $(filter 1,$(OPENCSD)),libopencsd)
ifeq ($(OPENCSD)$(STATIC),11)
LIBRARIES += -lopencsd_c_api -lopencsd -lstdc++
endif

ifeq ($(origin LIBPFM),undefined)
LIBPFM := $(call has_header,perfmon/pfmlib.h)
endif
SOURCES := $(filter-out $(if $(filter 1,$(LIBPFM)),%/libpfm_absent.c,%/libpfm.c),$(SOURCES))
ifeq ($(LIBPFM)$(STATIC),11)
LIBRARIES += -lpfm
endif

ifeq ($(origin ZSTD),undefined)
ZSTD := $(call has_package,libzstd >= 1.4)
endif
ifeq ($(ZSTD),1)
ALL_CFLAGS += -DHAVE_ZSTD
LINKED_PACKAGES += libzstd
endif

# Zydis decodes x86 code for the control flow on any host, and for soft_pt on x86-64. Debian has no
# static Zydis.
ifeq ($(origin ZYDIS),undefined)
ZYDIS := $(if $(filter 1,$(STATIC)),,$(call has_header,Zydis/Zydis.h,ZYDIS_VERSION >> 48 >= 4))
endif
ifeq ($(ZYDIS),1)
SOURCES := $(filter-out src/flow/x86/absent.c src/plan/exits/x86_absent.c,$(SOURCES))
LIBRARIES += -lZydis
SOFT_PT := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),1)
else
SOURCES := $(filter-out src/flow/x86/% src/plan/exits/x86.c,$(SOURCES)) src/flow/x86/absent.c
endif
ifeq ($(SOFT_PT),1)
SOURCES := $(filter-out %/source_absent.c,$(SOURCES))
ALL_CFLAGS += -DHAVE_SOFT_PT
include src/capture/soft/runtime/runtime.mk
else
SOURCES := $(filter-out src/capture/soft/%,$(SOURCES)) src/capture/soft/source_absent.c
endif

PACKAGE_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(LINKED_PACKAGES) $(LOADED_PACKAGES) 2>/dev/null)
PACKAGE_LIBRARIES := $(shell $(PKG_CONFIG) --libs $(if $(filter 1,$(STATIC)),--static) \
	$(LINKED_PACKAGES) 2>/dev/null)
ALL_CFLAGS += $(PACKAGE_CFLAGS:-I%=-isystem %)
LIBRARIES += $(PACKAGE_LIBRARIES)

OBJECTS := $(SOURCES:%.c=$(O)/%.o) $(O)/builtin_profiles.o $(RUNTIME_OBJECT)
CORE_OBJECTS := $(filter-out $(O)/src/cli/%,$(OBJECTS))

.DEFAULT_GOAL = all
.PHONY: all features clean demo install uninstall dist deb
all: $(O)/auxcap

$(O)/auxcap: $(OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

# A vector load of two counters stalls if one of them has just been stored, as with each call.
$(O)/src/flow/%.o $(O)/src/report/%.o: private ALL_CFLAGS += -fno-tree-slp-vectorize

$(O)/%.o: %.c $(O)/flags
	@echo "  CC    $<"
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The table for config/builtin_profiles.h. The directory's time changes when a profile is removed.
PROFILES := $(sort $(wildcard profiles/*.ini))
$(O)/builtin_profiles.c: $(PROFILES) profiles Makefile
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	$(Q){ echo '#include "config/builtin_profiles.h"'; \
		echo 'const struct builtin_profile builtin_profiles[] = {'; \
		for file in $(PROFILES); do \
			echo "{\"$${file##*/}\", \"\""; \
			od -An -v -tx1 $$file | sed 's/ /\\x/g; s/.*/"&"/'; \
			echo '},'; \
		done; \
		echo '{0}};'; } >$@.new && mv $@.new $@

$(O)/builtin_profiles.o: $(O)/builtin_profiles.c config/builtin_profiles.h $(O)/flags
	@echo "  CC    $<"
	$(Q)$(CC) $(ALL_CFLAGS) -c -o $@ $<

# Distributions put libiberty's header in either place.
MISSING = $(strip \
	$(foreach name,inih libcap libelf libdw zlib,$(if $(call has_package,$(name)),,$(name))) \
	$(if $(or $(call has_header,libiberty/demangle.h),$(call has_header,demangle.h)),,libiberty))

# $(call show_feature,SWITCH,NAME,WHAT IT NEEDS)
show_feature = printf '  %-5s %s\n' $(if $(filter 1,$(1)),on '$(2)',off '$(2), which needs $(3)')
SHOW_FEATURES = echo 'Features:'; \
	$(call show_feature,$(ZYDIS),Calls from Intel PT and BTS,Zydis 4 and a dynamic build); \
	$(call show_feature,$(SOFT_PT),Software tracing (soft_pt),Zydis 4 and a dynamic x86-64 build); \
	$(call show_feature,$(OPENCSD),CoreSight decoding,OpenCSD 1.0 or later); \
	$(call show_feature,$(LIBPFM),Names of CPU events,libpfm4); \
	$(call show_feature,$(ZSTD),Compression,libzstd 1.4 or later)

features:
	@$(SHOW_FEATURES)

# This file changes only when the flags change, and everything is then built again.
FLAGS = $(subst ','\'',$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(LIBRARIES) $(OPENCSD),$(LIBPFM))
$(O)/flags: FORCE
	$(if $(MISSING),$(error $(CC) and pkg-config do not find: $(MISSING). Run "make deps all"))
	@mkdir -p $(@D)
	@echo '$(FLAGS)' | cmp -s - $@ || { $(SHOW_FEATURES); echo '$(FLAGS)' >$@; }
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

# Each word is SOURCE:DESTINATION.
DATA_FILES = $(foreach file,$(PROFILES),$(file):share/auxcap/$(file)) \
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

# The source is the working tree, so that this works in a tarball too.
PACKAGE_SOURCE = $(O)/deb/auxcap-$(VERSION)
deb:
	rm -rf $(O)/deb
	@mkdir -p $(PACKAGE_SOURCE)
	$(Q)cp -a Makefile README.md LICENSE .ci completions config docs man pmu profiles src tests \
		$(PACKAGE_SOURCE)
	$(Q)tar -C $(O)/deb -czf $(O)/deb/auxcap_$(VERSION).orig.tar.gz auxcap-$(VERSION)
	$(Q)cp -a .ci/debian $(PACKAGE_SOURCE)
	cd $(PACKAGE_SOURCE) && env -u MAKEFLAGS -u O dpkg-buildpackage --no-sign
	cp $(O)/deb/auxcap_*.deb $(O)

clean:
	rm -rf $(O)

include tests/tests.mk
-include $(OBJECTS:.o=.d)

endif

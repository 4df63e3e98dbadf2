# Builds for the machines that have trace hardware. A warning fails them. docs/building.md lists them.

BUILD_CHECKS = check-musl check-clang check-arm32
.PHONY: test-builds $(BUILD_CHECKS) syntax

test-builds: $(BUILD_CHECKS)
	$(Q)$(RUN_TESTS) builds $(ONLY)

HOST_TRIPLET = $(shell gcc -print-multiarch)
OLD_HEADERS = -isystem .cache/old-headers/usr/include \
	-isystem .cache/old-headers/usr/include/$(HOST_TRIPLET)

# The libraries' headers without glibc's, for the compilers that have a C library of their own.
LIBRARY_HEADERS = ini.h sys/capability.h perfmon gelf.h libelf.h dwarf.h elfutils libiberty zlib.h \
	zconf.h zstd.h zstd_errors.h opencsd Zydis Zycore
$(O)/library-headers: tests/builds/builds.mk
	$(Q)rm -rf $@
	$(Q)mkdir -p $@/sys
	$(Q)for name in $(LIBRARY_HEADERS); do ln -s /usr/include/$$name $@/$$name; done

CHECK_BUILD = $(MAKE) --no-print-directory -s O=$(O)/$@ CFLAGS=-O0 EXTRA_CFLAGS=-Werror

# The libraries are those for glibc. The link still shows that musl has all that auxcap itself calls.
check-musl: $(O)/library-headers
	$(Q)+$(CHECK_BUILD) CC=musl-gcc CPPFLAGS='-isystem $< $(OLD_HEADERS)' \
		LDLIBS='$(MUSL_LEFT_OPEN)' LIBRARIES='$(MUSL_LIBRARIES)'
MUSL_LEFT_OPEN = -Wl,--allow-shlib-undefined,--defsym=__sprintf_chk=0,--defsym=__snprintf_chk=0
MUSL_LIBRARIES = $(patsubst -l%,/usr/lib/$(HOST_TRIPLET)/lib%.so,$(filter-out -ldl -liberty,$(LIBRARIES))) \
	/usr/lib/$(HOST_TRIPLET)/libiberty.a

check-clang:
	$(Q)+$(CHECK_BUILD) CC=clang CPPFLAGS='$(OLD_HEADERS)'

check-arm32: $(O)/library-headers
	$(Q)+$(CHECK_BUILD) CC=arm-linux-gnueabihf-gcc CPPFLAGS='-isystem $<' syntax

# A check of the source that makes no code.
syntax: $(SOURCES:%.c=$(O)/%.checked)
$(O)/%.checked: %.c $(O)/flags
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -fsyntax-only -MMD -MP -MT $@ -MF $@.d $<
	@touch $@
-include $(SOURCES:%.c=$(O)/%.checked.d)

# The test and lint targets. docs/testing.md describes them.

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(O)/%)
WORKLOAD := $(O)/tests/workload
ifeq ($(ZYDIS),1)
TRACED := $(addprefix $(O)/tests/programs/,stepper behaviours branches exceptions)
endif
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
RUN_TESTS = AUXCAP_BUILD=$(abspath $(O)) AUXCAP_CORPUS=$(abspath $(CORPUS)) $(PYTHON) -B tests/run.py

.PHONY: test test-programs sanitized-programs test-vm lint format

test: test-programs sanitized-programs
	$(Q)$(MAKE) --no-print-directory run-tests
	$(Q)$(MAKE) --no-print-directory O=$(O)/sanitized EXTRA_CFLAGS='$(SANITIZE)' run-tests

test-programs: $(O)/auxcap $(UNIT_TESTS) $(WORKLOAD) $(TRACED)
	@:

sanitized-programs:
	$(Q)$(MAKE) --no-print-directory O=$(O)/sanitized EXTRA_CFLAGS='$(SANITIZE)' test-programs

.PHONY: run-tests
run-tests: test-programs
	@echo "== Tests of $(O)"
	$(Q)for program in $(UNIT_TESTS); do $$program || exit; done
	$(Q)$(RUN_TESTS) command $(ONLY)

test-vm: $(O)/auxcap $(WORKLOAD)
	$(Q)$(MAKE) --no-print-directory O=$(O)/arm64 CROSS_COMPILE=aarch64-linux-gnu- STATIC=1 \
		CC=aarch64-linux-gnu-gcc EXTRA_CFLAGS=-Werror $(O)/arm64/auxcap $(O)/arm64/tests/workload
	$(Q)$(RUN_TESTS) vm $(ONLY)

$(O)/tests/unit/test_pt_decoder: LDLIBS += -lipt
$(O)/tests/unit/test_writer: LDLIBS += -Wl,--wrap=pwritev64
$(UNIT_TESTS): %: %.o $(CORE_OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS) -lcmocka

# These are what gets traced, so they are never sanitized.
define build_traced
@echo "  CC    $<"
@mkdir -p $(@D)
$(Q)$(1) -O1 -g -pthread -Wl,--build-id -o $@ $<
endef
$(WORKLOAD): tests/programs/workload.c
	$(call build_traced,$(CC) $(LANGUAGE) $(WARNINGS) -static)
$(O)/tests/programs/%: tests/programs/%.c
	$(call build_traced,$(CC) $(LANGUAGE) $(WARNINGS))
$(O)/tests/programs/%: tests/programs/%.S
	$(call build_traced,$(CC) -nostdlib -static)
$(O)/tests/programs/%: tests/programs/%.cc
	$(call build_traced,$(CXX))

C_FILES = $(sort $(shell find pmu config src tests -name '*.[ch]'))
MODULE_SOURCES = $(wildcard tests/vm/module/*.c)
TIDY_STAMPS = $(patsubst %.c,$(O)/tidy/%.ok,$(filter %.c,$(C_FILES)))
TIDY_FLAGS = $(LANGUAGE) -DHAVE_SOFT_PT -DHAVE_LIBELF -DHAVE_ZSTD $(CPPFLAGS)
BLACK = black --quiet --line-length 100 --skip-magic-trailing-comma
SCRIPTS = .ci/run .ci/install-deps .ci/unpack-debian .ci/make-deb tests/vm/init \
	completions/auxcap.bash

KERNEL_SOURCE = $(firstword $(wildcard .cache/kernels/6.12-amd64/usr/src/linux-headers-*-common))
KERNEL_BUILD = $(KERNEL_SOURCE:%-common=%-amd64)
KERNEL_INCLUDES = $(foreach part,arch/x86/include include, \
	$(KERNEL_SOURCE)/$(part) $(KERNEL_SOURCE)/$(part)/uapi $(KERNEL_BUILD)/$(part) \
	$(KERNEL_BUILD)/$(part)/generated $(KERNEL_BUILD)/$(part)/generated/uapi)
$(MODULE_SOURCES:%.c=$(O)/tidy/%.ok): TIDY_FLAGS = -std=gnu11 -O2 -nostdinc -w -D__KERNEL__ -DMODULE \
	-DKBUILD_MODNAME='"fake_trace"' -DCC_USING_FENTRY $(addprefix -isystem ,$(KERNEL_INCLUDES)) \
	-include linux/kconfig.h -include linux/compiler_types.h

$(O)/tidy/%.ok: %.c $(filter %.h,$(C_FILES)) $(shell find . -name .clang-tidy -not -path './.cache/*')
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

lint: $(TIDY_STAMPS)
	@echo "  clang-format"
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SCRIPTS)
	mandoc -T lint -W warning man/*
	$(BLACK) --check tests
	flake8 tests
	$(Q)$(MAKE) --no-print-directory O=$(O)/strict EXTRA_CFLAGS=-Werror test-programs

format:
	clang-format -i $(C_FILES)
	$(BLACK) tests

include $(wildcard tests/*/*.mk)
-include $(UNIT_TESTS:=.d)

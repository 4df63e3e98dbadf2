# The test and lint targets. docs/testing.md describes them.

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(O)/%)
WORKLOAD := $(O)/tests/workload
SAMPLED := $(O)/tests/programs/sampled
ifeq ($(SOFT_PT),1)
TRACED := $(addprefix $(O)/tests/programs/,crashes stepper behaviours branches exceptions mixer scenes)
endif
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
RUN_TESTS = AUXCAP_BUILD=$(abspath $(O)) AUXCAP_CORPUS=$(abspath $(CORPUS)) $(PYTHON) -B tests/run.py

.PHONY: test run-sanitized-tests test-programs sanitized-programs test-vm lint format

# With -j, the two passes run side by side.
test: test-programs sanitized-programs
	$(Q)$(MAKE) --no-print-directory --output-sync=recurse run-tests run-sanitized-tests

run-sanitized-tests:
	$(Q)$(MAKE) --no-print-directory O=$(O)/sanitized EXTRA_CFLAGS='$(SANITIZE)' run-tests

test-programs: $(O)/auxcap $(UNIT_TESTS) $(WORKLOAD) $(SAMPLED) $(TRACED)
	@:

sanitized-programs:
	$(Q)$(MAKE) --no-print-directory O=$(O)/sanitized EXTRA_CFLAGS='$(SANITIZE)' test-programs

.PHONY: run-tests
run-tests: test-programs
	@echo "== Tests of $(O)"
	$(Q)for program in $(UNIT_TESTS); do $$program || exit; done
	$(Q)$(RUN_TESTS) command $(ONLY)

GUEST_PROGRAMS = auxcap tests/workload tests/open_events tests/timed_calls tests/timed_goroutines
test-vm: $(addprefix $(O)/,$(GUEST_PROGRAMS))
	$(Q)$(MAKE) --no-print-directory O=$(O)/arm64 CROSS_COMPILE=aarch64-linux-gnu- STATIC=1 \
		CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ GOARCH=arm64 EXTRA_CFLAGS=-Werror \
		$(addprefix $(O)/arm64/,$(GUEST_PROGRAMS))
	$(Q)$(RUN_TESTS) vm $(ONLY)

.PHONY: test-newest-kernel
test-newest-kernel: $(addprefix $(O)/,$(GUEST_PROGRAMS))
	$(Q)AUXCAP_KERNEL=newest-amd64 $(RUN_TESTS) vm $(ONLY)

# Debian's newest perf changes, so CI does not depend on it. These tests give perf our files.
NEWEST_PERF = $(abspath .cache/newest-perf/perf)
.PHONY: test-newest-perf
test-newest-perf:
	rm -f .cache/newest-perf.done
	.ci/unpack-debian newest-perf
	$(NEWEST_PERF) --version
	$(Q)AUXCAP_PERF=$(NEWEST_PERF) $(MAKE) --no-print-directory run-tests \
		ONLY='test_record.Files test_build_ids test_archive test_repair test_soft_pt.Oracle'
	$(Q)AUXCAP_PERF=$(NEWEST_PERF) $(MAKE) --no-print-directory test-vm ONLY=test_files

# 200 recordings whose recorder is halted at random. `test-vm` has a few of them.
.PHONY: test-stalls
test-stalls:
	$(Q)STALL_BATCHES=2 AUXCAP_HOST_CLOCK=1 $(MAKE) --no-print-directory test-vm ONLY=RandomStalls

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
$(WORKLOAD) $(O)/tests/open_events: $(O)/tests/%: tests/programs/%.c
	$(call build_traced,$(CC) $(LANGUAGE) $(WARNINGS) -static)
$(O)/tests/timed_calls: tests/programs/timed_calls.cc
	$(call build_traced,$(CXX) -foptimize-sibling-calls -static)
$(O)/tests/timed_goroutines: tests/programs/timed_goroutines.go
	@echo "  GO    $<"
	$(Q)CGO_ENABLED=0 go build -o $@ $<
$(SAMPLED): tests/programs/sampled.c
	$(call build_traced,$(CC) $(LANGUAGE) $(WARNINGS) -fno-omit-frame-pointer -fPIE -pie)
$(O)/tests/programs/%: tests/programs/%.c
	$(call build_traced,$(CC) $(LANGUAGE) $(WARNINGS))
$(O)/tests/programs/%: tests/programs/%.S
	$(call build_traced,$(CC) -nostdlib -static)
$(O)/tests/programs/%: tests/programs/%.cc
	$(call build_traced,$(CXX))

C_FILES = $(sort $(shell find pmu config src tests -name '*.[ch]'))
TIDY_STAMPS = $(patsubst %.c,$(O)/tidy/%.ok,$(filter %.c,$(C_FILES)))
TIDY_FLAGS = $(LANGUAGE) -DHAVE_SOFT_PT -DHAVE_ZSTD $(CPPFLAGS)
BLACK = black --quiet --line-length 100 --skip-magic-trailing-comma
SCRIPTS = .ci/run .ci/install-deps .ci/unpack-debian tests/vm/init \
	completions/auxcap.bash

# kernel_flags KERNEL ARCHITECTURE: how the files in tests/vm/module are compiled for that guest.
kernel_flags = -std=gnu11 -O2 -nostdinc -w -D__KERNEL__ -DMODULE -DKBUILD_MODNAME='"fake_trace"' \
	$(foreach part,arch/$(2)/include include, \
		$(foreach headers,$(wildcard .cache/kernels/$(1)/usr/src/linux-headers-*), \
			$(foreach folder,. uapi generated generated/uapi,-isystem $(headers)/$(part)/$(folder)))) \
	-Itests/vm/module -isystem .cache/drivers/6.12 \
	-include linux/kconfig.h -include linux/compiler_types.h
$(O)/tidy/tests/vm/module/%.ok: TIDY_FLAGS = $(call kernel_flags,6.12-amd64,x86) -DCC_USING_FENTRY
$(O)/tidy/tests/vm/module/arm64/%.ok: TIDY_FLAGS = $(call kernel_flags,6.12-arm64,arm64) \
	--target=aarch64-linux-gnu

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
	@echo "  clang-format"
	$(Q)clang-format -i $(C_FILES)
	$(BLACK) tests

include $(wildcard tests/*/*.mk)
-include $(UNIT_TESTS:=.d)

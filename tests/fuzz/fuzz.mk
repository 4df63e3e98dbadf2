# libFuzzer targets, under ASan and UBSan. docs/reading.md describes them.

FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SUPPORT := $(addprefix $(O)/tests/fuzz/,planning.o reading.o)
FUZZ_SECONDS ?= 600
COVERAGE = -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=tests/fuzz/unguided.txt
RUN_FUZZERS = AUXCAP_BUILD=$(abspath $(O))/fuzz PYTHONPATH=tests $(PYTHON) -B tests/fuzz/run.py

.PHONY: fuzz test-fuzz fuzz-programs fuzzers

fuzz: fuzz-programs
	$(Q)$(RUN_FUZZERS) --seconds $(FUZZ_SECONDS) $(ONLY)

test-fuzz: fuzz-programs
	$(Q)$(RUN_FUZZERS) $(ONLY)

fuzz-programs:
	$(Q)$(MAKE) --no-print-directory O=$(O)/fuzz CC=clang CFLAGS='-O1 -g' \
		EXTRA_CFLAGS='$(SANITIZE) $(COVERAGE)' fuzzers

fuzzers: $(FUZZERS)
	@:

$(FUZZERS): %: %.o $(FUZZ_SUPPORT) $(CORE_OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES) $(LDLIBS)

-include $(FUZZERS:=.d) $(FUZZ_SUPPORT:.o=.d)

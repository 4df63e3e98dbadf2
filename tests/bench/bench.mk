# The benchmarks. docs/performance.md has their figures.

BENCH_PROGRAMS := $(O)/tests/bench/libipt_count $(O)/tests/bench/measure
RUN_BENCH = AUXCAP_BUILD=$(abspath $(O)) AUXCAP_CORPUS=$(abspath $(CORPUS)) PYTHONPATH=tests \
	$(PYTHON) -B
BENCHES ?= $(filter $(basename $(notdir $(wildcard tests/bench/*.py))), \
	decoding scale listing capture soft_pt)

.PHONY: bench

# The tests of extract use it too.
test-programs: $(O)/tests/bench/libipt_count

bench: $(O)/auxcap $(BENCH_PROGRAMS) $(WORKLOAD) $(TRACED)
	$(Q)for name in $(BENCHES); do $(RUN_BENCH) tests/bench/$$name.py $(ONLY) || exit; done

$(O)/tests/bench/libipt_count: LDLIBS += -lipt
$(BENCH_PROGRAMS): %: %.o
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS)

# The benchmarks. docs/performance.md has their figures.

LIBIPT_PROGRAMS := $(O)/tests/bench/libipt_count $(O)/tests/bench/libipt_flow
BENCH_PROGRAMS := $(LIBIPT_PROGRAMS) $(O)/tests/bench/measure $(O)/tests/bench/flow_walk
RUN_BENCH = AUXCAP_BUILD=$(abspath $(O)) AUXCAP_CORPUS=$(abspath $(CORPUS)) PYTHONPATH=tests \
	$(PYTHON) -B
BENCHES ?= $(filter $(basename $(notdir $(wildcard tests/bench/*.py))), \
	decoding flow scale listing capture flight_recorder soft_pt)

.PHONY: bench

# The command tests use them too.
test-programs: $(LIBIPT_PROGRAMS)

bench: $(O)/auxcap $(BENCH_PROGRAMS) $(addprefix $(O)/,$(GUEST_PROGRAMS)) $(TRACED)
	$(Q)for name in $(BENCHES); do $(RUN_BENCH) tests/bench/$$name.py $(ONLY) || exit; done

$(LIBIPT_PROGRAMS): LDLIBS += -lipt
$(O)/tests/bench/flow_walk: $(CORE_OBJECTS)
$(O)/tests/bench/flow_walk: LDLIBS += $(LIBRARIES)
$(BENCH_PROGRAMS): %: %.o
	@echo "  LINK  $@"
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS)

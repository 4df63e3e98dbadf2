# The benchmarks.

.PHONY: bench

bench: $(O)/auxcap $(TRACED)
	$(Q)AUXCAP_BUILD=$(abspath $(O)) $(PYTHON) -B tests/bench/soft_pt.py

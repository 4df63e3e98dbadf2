# The tools that read what `auxcap convert` writes. CI runs the first target.

.PHONY: test-optimizers test-perfetto

test-optimizers: $(O)/auxcap
	$(Q)$(RUN_TESTS) consumers test_optimizers

test-perfetto: $(O)/auxcap
	$(Q)$(RUN_TESTS) consumers test_perfetto

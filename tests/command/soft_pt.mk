# More seeds and more kills than CI has time for.
.PHONY: test-soft-pt
test-soft-pt: test-programs
	$(Q)SOFT_PT_SEEDS=25 SOFT_PT_KILLS=100 $(RUN_TESTS) command Differential

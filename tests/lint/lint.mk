# The checks of the source's layout. They are quick, so they have a target of their own.

PRODUCT_HEADERS = $(sort $(shell find pmu config src -name '*.h'))

.PHONY: lint-layers lint-headers
lint: lint-layers

lint-layers: lint-headers
	$(PYTHON) -B tests/lint/layers.py

# No two headers may give one name two meanings.
lint-headers:
	@echo "  CC    all headers in one file"
	$(Q)printf '#include "%s"\n' $(PRODUCT_HEADERS) | \
		$(CC) $(ALL_CFLAGS) -Werror -fsyntax-only -x c -

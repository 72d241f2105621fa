# For example: make test-unit UNIT=test_score SEED=7
.PHONY: test-unit

test-unit:
	@PG_CONFIG=$(PG_CONFIG) test/unit/run $(UNIT)

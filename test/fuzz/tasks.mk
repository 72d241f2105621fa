# For example: make fuzz FUZZ_SECONDS=900
FUZZ_SECONDS = 60

.PHONY: fuzz

fuzz:
	@PG_CONFIG=$(PG_CONFIG) test/fuzz/run -max_total_time=$(FUZZ_SECONDS)

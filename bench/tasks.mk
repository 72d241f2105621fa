# The benchmarks; docs/benchmarks.md describes them.

.PHONY: bench bench-quick bench-setup

bench: bench-setup
	@PG_CONFIG=$(PG_CONFIG) exec $(VENV)/bin/python bench/everything.py

bench-quick: bench-setup
	@PG_CONFIG=$(PG_CONFIG) exec $(VENV)/bin/python bench/everything.py --quick

bench-setup:
	@scripts/setup build stack bench
	@$(MAKE) -s tools build/peers/built

build/peers/built: bench/peers/pom.xml $(wildcard bench/peers/src/peers/*)
	rm -rf build/peers
	mvn -B -q -f $< compile dependency:copy-dependencies
	touch $@

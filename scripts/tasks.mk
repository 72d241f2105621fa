# Targets for working on the project; building and installing need none of them.

VENV = $(or $(RANKING_CACHE),$(HOME)/.cache/ranking)/venv
TOOL_CC = cc -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter $(filter -W%,$(COPT)) -I.

# Each of these is a script that installs what it needs, so that it works on a fresh machine.
SCRIPTED = demo test test-all test-sanitize test-threads lint format deb

.PHONY: $(SCRIPTED) chaos tools tidy-flags

$(SCRIPTED):
	@PG_CONFIG=$(PG_CONFIG) exec scripts/$@

test-sanitize: test-threads

# For example: make chaos CHAOS='--faults 20 --events 1e6 --seed 7'
chaos:
	@scripts/setup test
	@PG_CONFIG=$(PG_CONFIG) $(VENV)/bin/python test/system/chaos.py $(CHAOS)

tidy-flags:
	$(info -I. -Wall -D_GNU_SOURCE -isystem $(includedir_server) -isystem $(includedir) \
		$(patsubst -I%,-isystem %,$(filter-out -DRANKING_VERSION=%,$(PG_CPPFLAGS))) -DRANKING_VERSION="")

tools: build/simulator build/bare_consumer

build/simulator: $(wildcard bench/simulator/*)
build/bare_consumer: bench/bare_consumer.c
build/simulator build/bare_consumer:
	@mkdir -p build
	$(TOOL_CC) -o $@ $(filter %.c,$^) -lrdkafka -lm

-include web/tasks.mk bench/tasks.mk test/fuzz/tasks.mk test/unit/tasks.mk

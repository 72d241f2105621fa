# Builds a program from each test_*.c. Run from the top directory, by test/unit/run.

SANITIZE = address,undefined
comma = ,
OUT := build/unit/$(subst $(comma),-,$(SANITIZE))-$(word 2,$(shell $(PG_CONFIG) --version))

LIBRARIES = cmocka gmp rdkafka hiredis libxxhash
FLAGS := -O1 -g -Wall $(filter -W%,$(COPT)) -fwrapv -fno-strict-aliasing -pthread -MMD -MP \
	-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -ffunction-sections -fdata-sections \
	-DRANKING_VERSION='"unit"' \
	-D_GNU_SOURCE -DUSE_ASSERT_CHECKING -I. -isystem $(shell $(PG_CONFIG) --includedir-server) \
	$(shell pkg-config --cflags $(LIBRARIES))

# Functions that a test never reaches are dropped, along with their calls into the server. Where a
# function is defined twice the first wins, so a test can put its own in place of any other.
LINK := -Wl,--gc-sections,--allow-multiple-definition,--as-needed \
	-L$(shell $(PG_CONFIG) --pkglibdir) -L$(shell $(PG_CONFIG) --libdir) -lpgcommon -lpgport \
	$(shell pkg-config --libs $(LIBRARIES)) -lsimdjson -lm

objects_of = $(patsubst %,$(OUT)/%.o,$(shell awk -f test/unit/sources.awk $(1)))

.PHONY: programs
.SECONDARY:
.SECONDEXPANSION:

programs: $(NAMES:%=$(OUT)/bin/%)
	@printf '%s\n' $^

$(OUT)/bin/%: $$(call objects_of,test/unit/$$*.c)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -o $@ $^ $(LINK)

$(OUT)/%.c.o: %.c test/unit/Makefile
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(FLAGS) -c -o $@ $<

$(OUT)/%.cpp.o: %.cpp test/unit/Makefile
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(FLAGS) -c -o $@ $<

-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d)

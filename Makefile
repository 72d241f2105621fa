EXTENSION = ranking
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = ranking
SOURCES := $(wildcard common/*/*.c common/*/*.cpp extension/*.c extension/*/*.c worker/*.c worker/*/*.c)
OBJS = $(addsuffix .o,$(basename $(SOURCES)))

DATA = $(wildcard sql/updates/$(EXTENSION)--*.sql)
FRESH_SQL = $(EXTENSION)--$(EXTVERSION).sql
UPDATE_SQL = $(EXTENSION)--0.1.0--$(EXTVERSION).sql
DATA_built = $(FRESH_SQL) $(UPDATE_SQL)

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale

LIBRARIES = rdkafka hiredis libxxhash openssl
PG_CPPFLAGS = -DRANKING_VERSION='"$(EXTVERSION)"' $(shell pkg-config --cflags $(LIBRARIES))
PG_CFLAGS = -std=gnu11 -fno-semantic-interposition -Wno-declaration-after-statement -MMD -MP
PG_CXXFLAGS = -std=c++17 -MMD -MP $(COPT)

# An event passes through a dozen files, and is counted faster if they are compiled as one.
LTO ?= -flto=auto
PG_CFLAGS += $(LTO)
PG_CXXFLAGS += $(LTO)

SHLIB_LINK = $(shell pkg-config --libs $(LIBRARIES)) -lsimdjson -lstdc++ -lm -pthread -Wl,-Bsymbolic-functions
EXTRA_CLEAN = $(OBJS:.o=.d) .built-for-*

# Nothing here gains from being inlined by the JIT, so clang is not needed.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2> /dev/null))
ifdef PGXS
include $(PGXS)
else
# Not an error as such: targets like demo and test install PostgreSQL themselves.
all install installcheck:
	$(error $(PG_CONFIG) leads to no PostgreSQL headers: set PG_CONFIG, or run scripts/setup build)
endif
-include $(OBJS:.o=.d)

# Another PostgreSQL or another version of the extension needs every object built again.
BUILT_FOR = .built-for-$(MAJORVERSION)-$(EXTVERSION)
$(OBJS): $(BUILT_FOR)
$(BUILT_FOR):
	@rm -f .built-for-* && touch $@

# Functions, views and triggers are written once: an update changes the tables and replaces them all.
REPLACEABLE = $(sort $(wildcard sql/[0-9]*.sql))
$(FRESH_SQL): sql/prologue.sql $(sort $(wildcard sql/tables/*.sql)) $(REPLACEABLE)
	cat $^ > $@
$(UPDATE_SQL): sql/prologue.sql sql/updates/before.sql \
		$(sort $(wildcard sql/updates/$(EXTVERSION)/*.sql)) $(REPLACEABLE) sql/updates/after.sql
	sed -E 's/^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW|TRIGGER) /CREATE OR REPLACE \1 /' $^ > $@

include scripts/tasks.mk

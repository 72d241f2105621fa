EXTENSION = ranking
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = ranking
SOURCES := $(wildcard extension/*.c extension/*/*.c extension/*/*.cpp worker/*.c worker/*/*.c)
OBJS = $(addsuffix .o,$(basename $(SOURCES)))

DATA = $(wildcard sql/updates/*.sql)
DATA_built = $(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale

LIBRARIES = rdkafka hiredis libxxhash openssl
PG_CPPFLAGS = -DRANKING_VERSION='"$(EXTVERSION)"' $(shell pkg-config --cflags $(LIBRARIES))
PG_CFLAGS = -std=gnu11 -fno-semantic-interposition -Wno-declaration-after-statement -MMD
PG_CXXFLAGS = -std=c++17 -MMD
SHLIB_LINK = $(shell pkg-config --libs $(LIBRARIES)) -lsimdjson -lstdc++ -lm -pthread -Wl,-Bsymbolic-functions
EXTRA_CLEAN = $(OBJS:.o=.d)

# Nothing here gains from being inlined by the JIT, so clang is not needed.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
-include $(PGXS)
-include $(OBJS:.o=.d)

$(DATA_built): $(sort $(wildcard sql/*.sql))
	cat $^ > $@

include scripts/tasks.mk

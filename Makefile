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
# Silent, as targets like demo install the libraries only later. A build checks for them below.
library_flags = $(shell pkg-config --$(1) $(LIBRARIES) 2> /dev/null)
PG_CPPFLAGS = -DRANKING_VERSION='"$(EXTVERSION)"' $(call library_flags,cflags)
PG_CFLAGS = -std=gnu11 -fno-semantic-interposition -Wno-declaration-after-statement -MMD -MP
PG_CXXFLAGS = -std=c++17 -MMD -MP $(COPT)

# An event passes through a dozen files, and is counted faster if they are compiled as one.
LTO ?= -flto=auto
PG_CFLAGS += $(LTO)
PG_CXXFLAGS += $(LTO)

SHLIB_LINK = $(call library_flags,libs) -lsimdjson -lstdc++ -lm -pthread
SHLIB_LINK += -Wl,--version-script=exports.list
EXTRA_CLEAN = $(OBJS:.o=.d) .built-for-* exports.list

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
# PGXS marks all targets as secondary, and make does not miss a secondary file unless it is phony.
.PHONY: $(if $(wildcard $(BUILT_FOR)),,$(BUILT_FOR))
$(BUILT_FOR):
	@pkg-config --print-errors --exists $(LIBRARIES)
	@rm -f .built-for-* && touch $@

# PostgreSQL loads libraries globally, so this one exports only the names that the server looks up.
$(MODULE_big)$(DLSUFFIX): exports.list
exports.list: $(SOURCES) Makefile
	@{ echo '{ global: Pg_magic_func;'; \
	   sed -nE -e 's/^PGDLLEXPORT void (\w+).*/\1;/p' \
	           -e 's/^PG_FUNCTION_INFO_V1\((\w+)\).*/\1; pg_finfo_\1;/p' $(SOURCES); \
	   echo 'local: *; };'; } > $@

# Functions, views and triggers are written once: an update changes the tables and replaces them all.
REPLACEABLE = $(sort $(wildcard sql/[0-9]*.sql))
$(FRESH_SQL): sql/prologue.sql $(sort $(wildcard sql/tables/*.sql)) $(REPLACEABLE)
	cat $^ > $@
$(UPDATE_SQL): sql/prologue.sql sql/updates/before.sql \
		$(sort $(wildcard sql/updates/$(EXTVERSION)/*.sql)) $(REPLACEABLE) sql/updates/after.sql
	sed -E 's/^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW|TRIGGER) /CREATE OR REPLACE \1 /' $^ > $@

include formats/module.mk scripts/tasks.mk

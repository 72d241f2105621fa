# `make web` builds web/ranking-web, with its queries, templates and static files inside it.

WEB_LIBRARIES = libmicrohttpd libpq jansson
WEB_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(shell pkg-config --cflags $(WEB_LIBRARIES))
WEB_FILES = $(wildcard web/queries/* web/templates/* web/static/*)
WEB_MODULES = build/web/node_modules

.PHONY: web
web:
	@scripts/setup web
	@$(MAKE) --no-print-directory web/ranking-web

web/ranking-web: $(wildcard web/*.c web/*.h) build/web/embedded.c
	$(CC) -O2 -g -Wall -Wextra -Wno-unused-parameter $(COPT) $(WEB_CFLAGS) -o $@ $(filter %.c,$^) \
		$(shell pkg-config --libs $(WEB_LIBRARIES)) -pthread -lm

build/web/embedded.c: web/embed $(WEB_FILES) build/web/libraries.js
	@$^ > $@.tmp && mv $@.tmp $@

# npm checks each package against the hash in the lock file.
build/web/libraries.js: web/package.json web/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error
	awk 1 $(WEB_MODULES)/htmx.org/dist/htmx.min.js \
		$(WEB_MODULES)/idiomorph/dist/idiomorph-ext.min.js > $@

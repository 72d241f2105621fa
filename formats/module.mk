# The module for Avro and Protobuf. It is left out if its libraries are missing, or with FORMATS=no.

FORMATS_LIBRARIES = protobuf 'libcurl >= 7.87' jansson

# pkg-config knows nothing of the .proto parser's header, and may report libraries that PostgreSQL's
# compilers do not look for. So those are asked too: $(call finds,COMPILER,LANGUAGE,HEADER).
finds = printf '\043if !__has_include(<$(3)>)\n\043error\n\043endif\n' | \
	$(1) $(CPPFLAGS) $$flags -x $(2) -E - > /dev/null
formats_probe = flags=$$(pkg-config --cflags $(FORMATS_LIBRARIES)) && \
	$(call finds,$(CC),c,jansson.h) && $(call finds,$(CC),c,curl/curl.h) && \
	$(call finds,$(CXX),c++,google/protobuf/compiler/parser.h) && echo yes
FORMATS ?= $(shell ($(formats_probe)) 2> /dev/null)

FORMATS_MODULE = ranking_formats$(DLSUFFIX)
FORMATS_OBJS = $(addsuffix .o,$(basename $(wildcard formats/*.c formats/*.cpp)))
formats_flags = $(shell pkg-config --$(1) $(FORMATS_LIBRARIES))

.PHONY: all-formats install-formats uninstall-formats clean-formats
all: all-formats
install: install-formats
uninstall: uninstall-formats
clean: clean-formats

ifeq ($(FORMATS),yes)
all-formats: $(FORMATS_MODULE)

install-formats: $(FORMATS_MODULE) installdirs
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'
else
all-formats:
	@echo 'Avro and Protobuf are left out. They need the headers of libprotobuf, libprotoc, libcurl 7.87 and jansson.'
endif

$(FORMATS_OBJS): $(BUILT_FOR)
$(FORMATS_OBJS): override CPPFLAGS += $(call formats_flags,cflags)
$(FORMATS_MODULE): $(FORMATS_OBJS) formats/symbols.map
	$(CC) $(CFLAGS) -shared -o $@ $(FORMATS_OBJS) $(LDFLAGS) $(LDFLAGS_SL) \
		$(call formats_flags,libs) -lstdc++ -Wl,--version-script=formats/symbols.map

uninstall-formats:
	rm -f '$(DESTDIR)$(pkglibdir)/$(FORMATS_MODULE)'

clean-formats:
	rm -f $(FORMATS_MODULE) $(FORMATS_OBJS) $(FORMATS_OBJS:.o=.d)

-include $(FORMATS_OBJS:.o=.d)

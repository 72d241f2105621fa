# The module for Avro and Protobuf. It is left out if its libraries are missing, or with FORMATS=no.

FORMATS_LIBRARIES = protobuf 'libcurl >= 7.87' jansson

# pkg-config knows nothing of the .proto parser's header, nor whether this compiler can find it.
formats_probe = pkg-config --exists $(FORMATS_LIBRARIES) && \
	printf '\043if __has_include(<google/protobuf/compiler/parser.h>)\nyes\n\043endif\n' | \
	$(CXX) $$(pkg-config --cflags protobuf) -x c++ -E -P -
FORMATS ?= $(strip $(shell ($(formats_probe)) 2> /dev/null))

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

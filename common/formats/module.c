/* Loads the module. PostgreSQL's own loader would raise an ERROR, and make its symbols global. */
#include "postgres.h"

#include <dlfcn.h>
#include <unistd.h>

#include "miscadmin.h"

#include "common/formats/module.h"

static const FormatsModule *loaded;

const char *
formats_module_load(void)
{
	if (loaded != NULL)
		return NULL;

	const char *path = psprintf("%s/ranking_formats%s", pkglib_path, DLSUFFIX);

	if (access(path, F_OK) != 0)
		return "Avro and Protobuf need the module ranking_formats, which is not installed; install "
			   "the headers of libprotobuf, libprotoc, libcurl and jansson, and build ranking again";

	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	const FormatsModule *module = library != NULL ? dlsym(library, "ranking_formats") : NULL;

	if (module == NULL)
		return psprintf("could not load the module for Avro and Protobuf: %s", dlerror());
	if (strcmp(module->version, RANKING_VERSION) != 0)
		return psprintf("the module ranking_formats is version %s but the library is %s: install "
		                "both from one build, and restart the server",
		                module->version, RANKING_VERSION);
	loaded = module;
	return NULL;
}

const FormatsModule *
formats_module(void)
{
	Assert(loaded != NULL);
	return loaded;
}

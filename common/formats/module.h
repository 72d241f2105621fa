/*
 * The module ranking_formats, which is built from formats/. It holds all that needs libprotobuf,
 * libcurl or jansson, so only a process that meets a schema loads them. It is for the main thread.
 */
#ifndef RANKING_FORMATS_MODULE_H
#define RANKING_FORMATS_MODULE_H

#include "common/formats/schema.h"
#include "common/kafka/registry_properties.h"

typedef enum FetchState
{
	FETCH_RUNNING,
	FETCH_DONE,
	FETCH_NOT_FOUND, /* the registry has answered that it has no such schema */
	FETCH_FAILED
} FetchState;

/* The fetch of a schema and all that it refers to. It ends with the context that it began in. */
typedef struct SchemaFetch
{
	FetchState state;
	SchemaText text;     /* once it is done */
	const char *failure; /* if it has ended otherwise; ASCII, and with no secret */
} SchemaFetch;

typedef struct FormatsModule
{
	const char *version;

	/* Fills in a schema of zeros, in the current context. Returns NULL, or its fault in ASCII. */
	const char *(*compile)(const SchemaText *text, const char *message_name, Schema *schema);

	/* The properties must last as long as the fetch. The timeout is for each request. */
	SchemaFetch *(*fetch_begin)(const RegistryProperties *properties, const char *id,
	                            int timeout_ms);

	/* Moves a fetch on, waiting for no longer than this. */
	void (*fetch_step)(SchemaFetch *fetch, int wait_ms);
} FormatsModule;

/* Loads the module, unless it is loaded. Returns NULL, or else what is missing. */
extern const char *formats_module_load(void);

/* The module must have been loaded. */
extern const FormatsModule *formats_module(void);

#endif

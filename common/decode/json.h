/* The C interface to simdjson. It walks JSON along a tree of steps, and fills rows with values. */
#ifndef RANKING_JSON_H
#define RANKING_JSON_H

#ifdef __cplusplus
extern "C"
{
#endif

#include "common/decode/scratch.h"
#include "common/decode/steps.h"

#define JSON_MAX_DEPTH 64
#define JSON_PADDING 64

/* A loop counts the elements past this many, but makes no rows for them. */
#define JSON_MAX_ROWS 10000

	typedef enum JsonStatus
	{
		JSON_VALID,
		JSON_MALFORMED,
		JSON_NOT_UTF8,
		JSON_TOO_DEEP,
		JSON_NO_MEMORY
	} JsonStatus;

	/* A step that leads on, but whose value is a fault, or a string that may hold more JSON. */
	typedef struct Unfinished
	{
		const Step *step;
		Value *row;
		struct Unfinished *next;
	} Unfinished;

	/* What all the walks over one message share. */
	typedef struct Walk
	{
		Scratch *scratch;
		Unfinished *unfinished;
		int64_t bytes_left; /* once this is negative, rows or texts have been left out */
	} Walk;

	typedef struct JsonParser JsonParser;

	extern JsonParser *json_parser_create(void); /* NULL without memory */
	extern void json_parser_free(JsonParser *parser);

	/* Frees the memory that an unusually large text has needed. */
	extern void json_parser_shrink(JsonParser *parser);

	/*
	 * Starts on an array of documents, whose last element is a dummy. JSON_PADDING spaces must
	 * follow it. Values point into this text, which is never changed.
	 */
	extern JsonStatus json_start(JsonParser *parser, const char *array, size_t length);

	/*
	 * Walks the array's next document. The document itself goes into root, and what lies below the
	 * step goes into the row. It is malformed unless the element after it begins at following, so
	 * that a broken document can't take in a part of its neighbour. After a failure the parser must
	 * be started again.
	 */
	extern JsonStatus json_walk_next(JsonParser *parser, const char *following, Walk *walk,
	                                 const Step *step, Value *row, Value *root);

	/* Adds a step to the unfinished ones, if the value in its slot calls for that. */
	extern void json_note_unfinished(Walk *walk, const Step *step, Value *row);

	extern bool json_is_utf8(const char *text, size_t length);

#ifdef __cplusplus
}
#endif

#endif

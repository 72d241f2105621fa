/* The C interface to simdjson: validates a document and lays its values out in an array. */
#ifndef RANKING_JSON_H
#define RANKING_JSON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C"
{
#endif

#define JSON_MAX_DEPTH 64

/* Room that json_parse needs after the text. It also needs one byte before. */
#define JSON_PADDING 72

	typedef enum JsonKind
	{
		JSON_NULL,
		JSON_STRING,
		JSON_INTEGER, /* a number whose text is its plainest spelling */
		JSON_NUMBER,
		JSON_BOOLEAN,
		JSON_ARRAY,
		JSON_OBJECT,

		/* These can't be used. json_parse itself gives only the first. */
		JSON_HALF_PAIR, /* a string with half of a surrogate pair */
		JSON_MALFORMED_VALUE,
		JSON_REPEATED_KEY
	} JsonKind;

	/* A value. Its members or elements follow it, each with its own behind it. */
	typedef struct JsonNode
	{
		const char *text;       /* a string unescaped, any other scalar as written */
		struct JsonNode *inner; /* for the caller: the document that a string holds */
		uint32_t length;        /* of the text, or the number of members or elements */
		uint32_t key_length;
		uint32_t key_distance; /* a member's key lies this far before its text */
		uint32_t size : 24;    /* nodes, this one included */
		uint32_t kind : 8;
	} JsonNode;

	typedef enum JsonStatus
	{
		JSON_VALID,
		JSON_MALFORMED,
		JSON_NOT_UTF8,
		JSON_TOO_DEEP,
		JSON_NO_MEMORY
	} JsonStatus;

	/*
	 * Unescapes strings in place, and the nodes point into the text. There must be a node for each
	 * comma and opening bracket and one more, or else length / 2 + JSON_MAX_DEPTH + 2 of them.
	 */
	extern JsonStatus json_parse(char *text, size_t length, JsonNode *nodes);

#ifdef __cplusplus
}
#endif

#endif

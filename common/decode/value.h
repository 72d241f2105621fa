/* A value that a path has found in a message. This header is shared with C++. */
#ifndef RANKING_VALUE_H
#define RANKING_VALUE_H

#include "common/base/words.h"

typedef enum ValueKind
{
	KIND_MISSING, /* the path leads nowhere */
	KIND_EMPTY,   /* null, NaN, an empty string or an empty array */

	/* The first three of these may be read as numbers. */
	KIND_STRING,
	KIND_INTEGER, /* a number whose text is its plainest spelling */
	KIND_NUMBER,
	KIND_BOOLEAN,
	KIND_ARRAY,
	KIND_OBJECT,

	/* These are faults. They are present, but reject an event that needs them. */
	KIND_BAD_TOKEN,    /* such as Infinity or 01 */
	KIND_BAD_ESCAPE,   /* a string with an unknown escape, or half of a surrogate pair */
	KIND_BAD_DOCUMENT, /* it would lie within a string that begins like an object and is none */
	KIND_REPEATED_KEY,
	KIND_BAD_DECIMAL /* see connect.h */
} ValueKind;

/* This many bytes can be read past the end of a value's text, so it is read a word at a time. */
#define VALUE_PADDING 8

typedef struct Value
{
	union
	{
		const char *text;  /* a string unescaped; any other value as it is written */
		struct Value *row; /* only in the slots that link rows: see steps.h */
	};
	uint32_t length; /* of the text, and 0 for an array or object */
	ValueKind kind;
} Value;

static inline bool
value_is_faulty(const Value *value)
{
	return value->kind >= KIND_BAD_TOKEN;
}

#endif

/*
 * An audience is the events that have one of some values for each of some attributes. It is written
 * as "age=20-24|25-29,country=KR", in UTF-8.
 *
 * Its canonical name has the attributes and the values in byte order, and percent-encodes exactly
 * the control characters and "%,:=|{}". Redis keys and snapshots go by that name.
 */
#ifndef RANKING_AUDIENCE_H
#define RANKING_AUDIENCE_H

#include "lib/stringinfo.h"

#include "common/scoring/combination.h"

#define MAX_AUDIENCE_BYTES 16384

/* It comes between a board's or a list's name and an audience. */
#define AUDIENCE_SEPARATOR ':'

typedef struct AudienceKey
{
	Attribute attribute;
	int value_count;
	Text *values; /* in byte order, with no repeats */
} AudienceKey;

typedef struct Audience
{
	const char *name; /* canonical */
	int key_count;
	AudienceKey keys[MAX_ATTRIBUTES]; /* in order of name */
} Audience;

/* The audiences that have one value for each of some attributes, and no other condition. */
typedef struct AudienceKind
{
	const char *name; /* such as "age,gender" */
	int count;
	Attribute attributes[MAX_ATTRIBUTES]; /* in order of name */
} AudienceKind;

/* Takes a canonical name, which it keeps. Returns NULL if the board lacks one of the attributes. */
extern const AudienceKind *audience_kind_named(const Board *board, const char *name);
extern bool audience_is_of_kind(const Audience *audience, const AudienceKind *kind);

/* Reads an audience into the current context. It raises an ERROR that names any mistake. */
extern const Audience *audience_parse(const Board *board, Text written);

/* These take apart a name such as "shop:country=KR". The audience is NULL if it names none. */
extern const char *name_before_audience(const char *name);
extern const Audience *audience_in_name(const Board *board, const char *name);

/* Returns the events that are in both. NULL stands for all events. */
extern const Audience *audience_intersect(const Audience *a, const Audience *b);

/* NULL, for all events, has the empty name. */
static inline const char *
audience_name(const Audience *audience)
{
	return audience != NULL ? audience->name : "";
}

extern bool audience_matches(const Audience *audience, Text combination);

/* Appends a value as it is spelled in an audience's name. */
extern void audience_append_value(StringInfo name, Text value);

/* Raises an ERROR if the board has no such attribute. */
extern const Attribute *attribute_named(const Board *board, Text name);

#endif

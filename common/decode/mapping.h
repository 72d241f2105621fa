/* A source's mapping, compiled: where each field of an event lies, and what its type means. */
#ifndef RANKING_MAPPING_H
#define RANKING_MAPPING_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/decode/path.h"
#include "common/decode/types.h"

/* The keys of a mapping whose values are paths. mapping.c says how to add one. */
typedef enum FieldId
{
	FIELD_EVENTS,
	FIELD_ID,
	FIELD_TYPE,
	FIELD_AT,
	FIELD_USER,
	FIELD_ITEMS,
	FIELD_ITEM,
	FIELD_PRICE,
	FIELD_QUANTITY
} FieldId;

#define FIELD_COUNT (FIELD_QUANTITY + 1)

/* What a tree of paths is applied to. */
typedef enum Scope
{
	SCOPE_MESSAGE,
	SCOPE_EVENT, /* this shares the message's tree, unless there is an array of events */
	SCOPE_LINE,
	SCOPE_TIME_PART /* an element of a time that is written as an array */
} Scope;

#define SCOPE_COUNT (SCOPE_TIME_PART + 1)

/* A path points into the rows that the trees have in hand. */
typedef struct Path
{
	const Value *values[2]; /* the second is for an element of items, and the first for all else */
	const Value *elements;  /* if the field may be an array, the result of the loop over it */
	bool is_last;           /* of its field */
	bool from_event;        /* it begins with @ */
	int64 absences;
	const char *spelling; /* in the database's encoding */
} Path;

/* The first path that is present gives the value. */
typedef struct Field
{
	const char *name;
	Path *paths;
	int count;
	bool written; /* the user gave its paths */
	bool quoted;  /* reasons show its value */
} Field;

/* A header or, if it has no name, the record's key. */
typedef struct Attachment
{
	Text name;
	const Step *step;
} Attachment;

typedef struct Condition
{
	Field field;
	Text value; /* absent if the path must be */
	const char *reason;
} Condition;

typedef struct Mapping
{
	Field fields[FIELD_COUNT];
	PathTree *trees[SCOPE_COUNT];
	List *attachments;
	bool reads_headers;
	List *conditions;
	TypeTable types;
	TypeName fixed_type; /* the type of every event, unless its name is absent */
	const Zone *zone;
	const char *unknown_signal; /* one that the mapping names and the board lacks */
} Mapping;

/* In a transaction, in the current context; an ERROR if it is malformed. source may be NULL. */
extern void mapping_compile(Mapping *mapping, const Board *board, Jsonb *source);

#endif

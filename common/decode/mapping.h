/* A source's mapping, compiled: where each field of an event lies, and what its type means. */
#ifndef RANKING_MAPPING_H
#define RANKING_MAPPING_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/scoring/board.h"
#include "common/decode/path.h"

typedef enum FieldId
{
	FIELD_EVENTS,
	FIELD_ID,
	FIELD_TYPE,
	FIELD_AT,
	FIELD_USER,
	FIELD_ITEMS,
	FIELD_ITEM, /* from here on, @ is the line */
	FIELD_PRICE,
	FIELD_QUANTITY
} FieldId;

#define FIELD_COUNT (FIELD_QUANTITY + 1)

typedef struct Path
{
	/* Where a search leaves the value: [1] for an element of items, [0] otherwise. */
	JsonNode **found[2];
	int64 absences;
	const char *spelling; /* in the database's encoding */
	bool from_event;
} Path;

/* The first path that is present gives the value. */
typedef struct Field
{
	const char *name;
	Path *paths;
	int count;
	bool written; /* by the user */
	bool quoted;  /* in reasons */
} Field;

/* A header or, if it has no name, the record's key. */
typedef struct Attachment
{
	Text name;
	JsonNode *found;
	JsonNode node;
} Attachment;

typedef struct Condition
{
	Field field;
	Text value; /* absent if the path must be */
	const char *reason;
} Condition;

typedef struct TypeName
{
	Text name;            /* trimmed, in lower case */
	const Signal *signal; /* NULL if the board has none of the name that types gives */
} TypeName;

typedef struct Mapping
{
	Field fields[FIELD_COUNT];
	PathTree *message;
	PathTree *event; /* the message's own tree, unless there is an array of events */
	PathTree *line;
	List *attachments;
	bool reads_headers;
	List *conditions;
	TypeName *types;
	int type_count;
	Text signal; /* the type of every event, or absent */
	const Zone *zone;
	const char *unknown_signal; /* one that the mapping names and the board lacks */
} Mapping;

/* In a transaction, in the current context; an ERROR if it is malformed. source may be NULL. */
extern void mapping_compile(Mapping *mapping, const Board *board, Jsonb *source);

/* Matches ignoring case and surrounding spaces. NULL if the type means no signal. */
extern const Signal *mapping_signal(const Mapping *mapping, Text type);

#endif

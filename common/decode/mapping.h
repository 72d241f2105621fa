/* A source's mapping, compiled: where each field of an event lies, and what its type means. */
#ifndef RANKING_MAPPING_H
#define RANKING_MAPPING_H

#include "common/decode/condition.h"
#include "common/decode/times.h"
#include "common/decode/types.h"

/* The keys of a mapping whose values are paths. mapping.c says how to add one. */
typedef enum FieldId
{
	FIELD_EVENTS,
	FIELD_ID,
	FIELD_TYPE,
	FIELD_AT,
	FIELD_ITEMS,
	FIELD_ITEM,
	FIELD_PRICE,
	FIELD_QUANTITY,
	FIELD_AMOUNT,
	FIELD_ROW,
	FIELD_VERSION,
	FIELD_ORDER,
	FIELD_USER /* whether this is needed depends on the fields before it */
} FieldId;

#define FIELD_COUNT (FIELD_USER + 1)

/* The members of PHP's DateTime. */
typedef struct TimeObject
{
	PathTree *tree;
	const Value *date;
	const Value *zone;
	const Value *zone_type;
} TimeObject;

typedef struct Mapping
{
	const Board *board;
	Layout layout;
	Field fields[FIELD_COUNT]; /* one that the board does not need has no paths */
	Field attributes[MAX_ATTRIBUTES];
	bool reads_every_user; /* and not only those of orders and rows */
	bool *reads_order;     /* for each of the board's signals */
	bool *reads_more; /* for each signal: whether an event needs its user, order or attributes */
	int batch_slot;   /* in the message's row: the loop over a root that is many messages */

	List *conditions;
	List *line_conditions;
	ValueList nulls;
	TypeTable types;
	TypeName fixed_type; /* the type of every event, unless its name is absent */
	TimeFormat time_format;
	TimeObject time_object;

	/* The mapping names these, and the board lacks them. */
	const char *unknown_signal;
	const char *unknown_attribute;
} Mapping;

/*
 * In a transaction, in the current context; an ERROR if it is malformed. source may be NULL. For a
 * dry run every path is compiled, needed or not, and reasons quote values.
 */
extern void mapping_compile(Mapping *mapping, const Board *board, Jsonb *source, bool dry_run);

static inline bool
mapping_has(const Mapping *mapping, FieldId id)
{
	return mapping->fields[id].count > 0;
}

#endif

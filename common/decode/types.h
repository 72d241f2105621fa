/*
 * Finds the signal that an event's type means, ignoring surrounding spaces and the case of A to Z.
 */
#ifndef RANKING_TYPES_H
#define RANKING_TYPES_H

#include "common/base/text.h"
#include "common/scoring/board.h"

typedef struct TypeName
{
	Text name;            /* trimmed, in lower case and padded */
	uint64 word;          /* the first word of the name */
	uint64 case_bits;     /* the bit that tells the cases apart, in each letter of that word */
	const Signal *signal; /* NULL if the mapping gives it a signal that the board lacks */
} TypeName;

typedef struct TypeTable
{
	TypeName *entries;
	int bits; /* of the number of entries */
} TypeTable;

/*
 * These two allocate in the current memory context. A name that is there already keeps its signal.
 */
extern TypeTable type_table_create(int most_names);
extern const TypeName *type_table_add(TypeTable *table, Text name, const Signal *signal);

/* The type must be padded as a value's text is. Returns NULL if it means no signal. */
extern const Signal *type_table_signal(const TypeTable *table, Text type);

#endif

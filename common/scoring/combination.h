/*
 * A combination is the values that one event has for its board's attributes.
 *
 * For each attribute that has a value, in order of id, it holds the id (a byte), the value's length
 * (a byte) and the value. It keeps its meaning when attributes are added or dropped, so it can be
 * stored. Any thread may use these functions.
 */
#ifndef RANKING_COMBINATION_H
#define RANKING_COMBINATION_H

#include "common/base/text.h"
#include "common/scoring/board.h"

#define MAX_COMBINATION_BYTES (MAX_ATTRIBUTES * (2 + MAX_ATTRIBUTE_BYTES))

/*
 * Takes Event.attributes, which may be NULL. The result is empty if the event has no value at all,
 * and the event then belongs to no audience.
 */
extern Text combination_pack(const Board *board, const Text *values,
                             char buffer[MAX_COMBINATION_BYTES]);

/* Takes the first value off a combination. Returns false if none is left. */
static inline bool
combination_next(Text *rest, int *attribute_id, Text *value)
{
	const uint8 *bytes = (const uint8 *) rest->data;

	if (rest->length < 2 || bytes[1] > Min(rest->length - 2, MAX_ATTRIBUTE_BYTES))
		return false;
	*attribute_id = bytes[0];
	*value = (Text){rest->data + 2, bytes[1]};
	*rest = (Text){value->data + value->length, rest->length - 2 - value->length};
	return true;
}

/* Returns the attribute's value, which may be absent. */
extern Text combination_value(Text combination, int attribute_id);

/* Whether the board still has every attribute that the combination names. */
extern bool combination_is_current(const Board *board, Text combination);

#endif

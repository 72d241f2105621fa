/* Fits the bytes that producers send to the database's encoding, without ever raising an ERROR. */
#ifndef RANKING_ENCODING_H
#define RANKING_ENCODING_H

#include "common/base/text.h"

/* Call this in a transaction first. The others then need none. */
extern void encoding_prepare(void);

/* Why at most MAX_ITEM_BYTES can't be stored as text, as in "is ...", or NULL if they can. */
extern const char *encoding_objection(Text bytes);

/*
 * Any bytes as a string in the database's encoding, in the current context. What it can't hold is
 * written as \xNN, and what lies past the limit as "...".
 */
extern char *readable(Text bytes, int limit);

#endif

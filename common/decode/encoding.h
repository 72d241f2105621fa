/* Fits the bytes that producers send to the database's encoding, without ever raising an ERROR. */
#ifndef RANKING_ENCODING_H
#define RANKING_ENCODING_H

#include "common/base/text.h"

/* Call this in a transaction first. The others may then be called on any thread. */
extern void encoding_prepare(void);

/*
 * Says why an item can't be stored as text, as in "is ...", or returns NULL if it can. The item is
 * padded as a value's text is, and has at most MAX_ITEM_BYTES.
 */
extern const char *encoding_objection(Text item);

/* No byte becomes more than four, whether it is converted or escaped. */
#define READABLE_SIZE(limit) (4 * ((Size) (limit) + 3) + sizeof("..."))

/*
 * Writes bytes as a string in the database's encoding, in at most READABLE_SIZE of their length.
 * Returns false unless they are UTF-8 without a NUL, and the encoding can hold all of them.
 */
extern bool encoding_convert(Text bytes, char *converted);

/*
 * Writes any bytes as a string in the database's encoding, in at most READABLE_SIZE(limit). What
 * the encoding can't hold is written as \xNN, and what lies past the limit as "...".
 */
extern void write_readable(char *string, Text bytes, int limit);

#endif

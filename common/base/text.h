/*
 * A run of bytes that someone else owns.
 *
 * Items, segments and Redis keys are UTF-8 everywhere inside the extension, whatever the database's
 * encoding, so that ties fall in the same order in Redis and in PostgreSQL.
 */
#ifndef RANKING_TEXT_H
#define RANKING_TEXT_H

#include "fmgr.h"

#define MAX_ITEM_BYTES 256

/* Kafka writes a topic's id as 22 characters of base64. */
#define TOPIC_ID_BYTES 23

typedef struct Text
{
	const char *data; /* not terminated; NULL means absent */
	int length;
} Text;

static inline Text
text_of(const char *string)
{
	return (Text){string, (int) strlen(string)};
}

static inline bool
text_equal(Text a, Text b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* Byte order, as Redis compares members. */
static inline int
text_compare(Text a, Text b)
{
	int order = memcmp(a.data, b.data, Min(a.length, b.length));

	return order != 0 ? order : a.length - b.length;
}

/* Returns the text before the first separator. After the last piece, the rest becomes absent. */
static inline Text
text_take_piece(Text *rest, char separator)
{
	const char *found = memchr(rest->data, separator, rest->length);
	Text piece = {rest->data, found ? (int) (found - rest->data) : rest->length};

	*rest = found ? (Text){found + 1, rest->length - piece.length - 1} : (Text){0};
	return piece;
}

/* Changes only the letters A to Z, whatever the locale. */
static inline char
lower_case(char c)
{
	return (char) (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Between UTF-8 and SQL text in the database's encoding. */
extern Text text_from_datum(Datum datum);
extern Datum text_to_datum(Text value);

/* Converts from the database's encoding. The result may be the bytes that were given. */
extern Text text_from_server(const char *data, int length);

static inline Text
in_utf8(const char *string)
{
	return text_from_server(string, (int) strlen(string));
}

/* Whether the database's text needs no conversion. Any thread may ask. */
extern bool database_holds_utf8(void);

/* Whether UTF-8 text, or SQL text, may name an item or a segment. Neither raises an ERROR. */
extern bool text_is_name(Text value);
extern bool datum_is_name(Datum datum);

/* Overwrites with a question mark each byte that is not valid in the database's encoding. */
extern void replace_invalid_bytes(char *string);

/* How messages name a topic: topic "a", or with a cluster, topic "a" on cluster "eu". */
extern char *topic_phrase(const char *topic, const char *cluster);

/* Between raw bytes and bytea. */
extern Text bytes_from_datum(Datum datum);
extern Datum bytes_to_datum(Text value);

#endif

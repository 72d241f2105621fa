/* Writes the values of binary messages as JSON. Any thread may own a writer. */
#ifndef RANKING_JSON_WRITER_H
#define RANKING_JSON_WRITER_H

#include "common/base/text.h"
#include "common/formats/schema.h"

#define MAX_WRITTEN_DEPTH 64
#define DATE_BYTES 10
#define UUID_BYTES 16
#define UUID_TEXT_BYTES 36

/* All zeros is a new one. The text moves as it grows. */
typedef struct JsonWriter
{
	char *text;
	Size length;
	Size capacity;

	/* These belong to the message in hand. */
	Size limit; /* on the length */
	int depth;
	const char *fault;    /* why it can't be read */
	const Literal *where; /* the key of the innermost field around the fault, or NULL */

	/* Most times in a row fall on one day. */
	int64 day;
	char date[DATE_BYTES];
} JsonWriter;

extern void writer_grow(JsonWriter *writer, Size bytes);
extern void writer_free(JsonWriter *writer);

/* Begins a message of this size, which limits how much may be written for it. */
extern void writer_begin(JsonWriter *writer, int message_bytes);

/* These note a fault, and return false. */
extern bool writer_fail(JsonWriter *writer, const char *fault) pg_attribute_cold;
extern bool writer_fail_size(JsonWriter *writer) pg_attribute_cold;
extern bool writer_fail_within(JsonWriter *writer, const Literal *key) pg_attribute_cold;

/* Returns where this many bytes can be written. The caller adds to the length. */
static inline char *
writer_room(JsonWriter *writer, Size bytes)
{
	if (unlikely(writer->length + bytes > writer->capacity))
		writer_grow(writer, bytes);
	return writer->text + writer->length;
}

static inline void
write_char(JsonWriter *writer, char c)
{
	*writer_room(writer, 1) = c;
	writer->length++;
}

static inline void
write_text(JsonWriter *writer, Text text)
{
	memcpy(writer_room(writer, text.length + 1), text.data, text.length);
	writer->length += text.length;
}

static inline void
write_literal(JsonWriter *writer, Literal literal)
{
	char *room = writer_room(writer, literal.length + LITERAL_PADDING);

	for (int at = 0; at < literal.length; at += LITERAL_PADDING)
		memcpy(room + at, literal.json + at, LITERAL_PADDING);
	writer->length += literal.length;
}

/* Follows each member and element. This is what ends a message that expands without bound. */
static inline bool
write_comma(JsonWriter *writer)
{
	write_char(writer, ',');
	return likely(writer->length <= writer->limit) || writer_fail_size(writer);
}

/* Every recursion passes through here, and ends with writer_leave. */
static inline bool
writer_enter(JsonWriter *writer)
{
	return likely(++writer->depth <= MAX_WRITTEN_DEPTH) ||
	       writer_fail(writer, "it is nested deeper than the limit of 64 levels");
}

static inline bool
writer_leave(JsonWriter *writer)
{
	writer->depth--;
	return true;
}

/* Ends an array or object, in place of its last comma. */
static inline void
write_closing(JsonWriter *writer, char bracket)
{
	writer->length -= writer->text[writer->length - 1] == ',';
	write_char(writer, bracket);
}

extern void write_string(JsonWriter *writer, Text string);
extern void write_base64(JsonWriter *writer, Text bytes);
extern void write_uuid(JsonWriter *writer, const char *bytes);
extern void write_integer(JsonWriter *writer, int64 value);
extern void write_unsigned(JsonWriter *writer, uint64 value);

/* These take a number's bits, and write the shortest decimal that leads back to them. */
extern void write_float(JsonWriter *writer, uint32 bits);
extern void write_double(JsonWriter *writer, uint64 bits);

/* The digits are a big-endian integer in two's complement. False if the number is too long. */
extern bool write_decimal(JsonWriter *writer, Text digits, int64 scale);
extern void write_billionths(JsonWriter *writer, int64 units, int32 billionths);

/*
 * These write ISO 8601, counting from 1970. The fraction of a second has scale digits. What lies
 * outside the years 1 to 9999 is written as "infinity" or "-infinity".
 */
extern void write_date(JsonWriter *writer, int64 day);
extern void write_time_of_day(JsonWriter *writer, int64 seconds, int64 fraction, int scale);
extern void write_timestamp(JsonWriter *writer, int64 seconds, int64 fraction, int scale,
                            bool is_utc);

/* Writes UUID_TEXT_BYTES characters. */
extern void uuid_spell(char *text, const char *bytes);

#endif

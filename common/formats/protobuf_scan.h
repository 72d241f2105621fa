/*
 * Sorts the values of a Protobuf message by field. They may come in any order and more than once,
 * so a message is scanned whole before any of it is written.
 */
#ifndef RANKING_PROTOBUF_SCAN_H
#define RANKING_PROTOBUF_SCAN_H

#include "common/formats/json_writer.h"
#include "common/formats/wire.h"

/* One value of a field. A field's values are linked by their places on the scanner's stack. */
typedef struct Occurrence
{
	uint64 bits;       /* a number as it was written, or the length of the bytes */
	const char *bytes; /* NULL for a number */
	uint32 next;       /* 0 for none */
	uint32 last;       /* only in a field's first: 0 if the message has no value for the field */
} Occurrence;

/* Set the writer, which takes the faults, and zero the rest. */
typedef struct ProtoScanner
{
	JsonWriter *writer;
	Occurrence *stack; /* in the heap; it moves as it grows */
	uint32 count;
	uint32 capacity;
	int64 steps_left;
} ProtoScanner;

/* Empties the stack for a new message, which the writer has begun. */
extern void scanner_begin(ProtoScanner *scanner);

/*
 * Scans a value of a message type, merged with the values that it links to. The first occurrences
 * of its fields are pushed in their order, from the place that was the stack's count.
 */
extern bool scanner_scan(ProtoScanner *scanner, const ProtoMessage *type, Occurrence value);

/* Reads a number of one of the three wire types that have them. */
extern bool scanner_read_number(ProtoScanner *scanner, Wire *wire, WireType type, uint64 *bits);

static inline Text
occurrence_text(Occurrence value)
{
	return value.bytes != NULL ? (Text){value.bytes, (int) value.bits} : text_of("");
}

#endif

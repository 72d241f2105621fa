/*
 * Writes and reads the packed formats.
 *
 * A number is written in groups of seven bits, the lowest first, with the top bit set on all but
 * the last. A signed number is first zigzag-encoded, so that small negative ones are short too.
 */
#ifndef RANKING_PACKING_H
#define RANKING_PACKING_H

#include "common/base/arrays.h"
#include "common/base/text.h"

#define MAX_NUMBER_BYTES 19

/* Bytes that grow at the end. Set the context, which may be HEAP, and zero the rest. */
typedef struct ByteBuffer
{
	MemoryContext context;
	char *data;
	uint32 length;
	uint32 capacity;
} ByteBuffer;

static inline Text
buffer_text(const ByteBuffer *buffer)
{
	return (Text){buffer->data, (int) buffer->length};
}

/* Makes room for so many more bytes, and returns where they go. */
static inline char *
buffer_reserve(ByteBuffer *buffer, uint32 bytes)
{
	array_reserve(buffer->context, buffer->data, buffer->capacity, (uint64) buffer->length + bytes);
	return buffer->data + buffer->length;
}

static inline void
buffer_add(ByteBuffer *buffer, const void *data, uint32 bytes)
{
	if (bytes > 0)
		memcpy(buffer_reserve(buffer, bytes), data, bytes);
	buffer->length += bytes;
}

static inline void
buffer_add_number(ByteBuffer *buffer, uint128 number)
{
	char *next = buffer_reserve(buffer, MAX_NUMBER_BYTES);

	for (; number >= 0x80; number >>= 7)
		*next++ = (char) (number | 0x80);
	*next++ = (char) number;
	buffer->length = next - buffer->data;
}

static inline void
buffer_add_signed(ByteBuffer *buffer, int128 number)
{
	buffer_add_number(buffer, (uint128) number << 1 ^ (uint128) (number >> 127));
}

/* Writes the length, and then the bytes. */
static inline void
buffer_add_text(ByteBuffer *buffer, Text text)
{
	buffer_add_number(buffer, text.length);
	buffer_add(buffer, text.data, text.length);
}

/* Returns a new bytea of a version byte and these bytes. */
extern bytea *pack_versioned(int version, Text bytes);

/* Reads a packed value. Reading past its end raises an ERROR. */
typedef struct Unpacker
{
	const uint8 *next;
	const uint8 *end;
	const char *contents; /* a plural noun for messages, such as "totals" */
} Unpacker;

/* Raises an ERROR unless the value begins with this version byte. */
extern Unpacker unpack_begin(Text packed, int version, const char *contents);
extern void unpack_fail(const Unpacker *unpacker) __attribute__((noreturn));

static inline Text
unpack_bytes(Unpacker *unpacker, uint64 bytes)
{
	Text text = {(const char *) unpacker->next, (int) bytes};

	if (bytes > (uint64) (unpacker->end - unpacker->next))
		unpack_fail(unpacker);
	unpacker->next += bytes;
	return text;
}

static inline uint128
unpack_number(Unpacker *unpacker)
{
	uint128 number = 0;

	if (likely(unpacker->next < unpacker->end && *unpacker->next < 0x80))
		return *unpacker->next++;
	for (int shift = 0; shift < 128 && unpacker->next < unpacker->end; shift += 7)
	{
		uint8 byte = *unpacker->next++;

		number |= (uint128) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return number;
	}
	unpack_fail(unpacker);
}

static inline int128
unpack_signed(Unpacker *unpacker)
{
	uint128 zigzag = unpack_number(unpacker);

	return (int128) (zigzag >> 1) ^ -(int128) (zigzag & 1);
}

static inline Text
unpack_text(Unpacker *unpacker)
{
	return unpack_bytes(unpacker, (uint64) unpack_number(unpacker));
}

#endif

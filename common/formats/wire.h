/* Reads the numbers and strings that Avro and Protobuf are made of, trusting no length. */
#ifndef RANKING_WIRE_H
#define RANKING_WIRE_H

#include "common/base/text.h"

/* The bytes that are left. Each function returns false if they don't hold what it reads. */
typedef struct Wire
{
	const char *at;
	const char *end;
} Wire;

static inline Wire
wire_of(Text bytes)
{
	return (Wire){bytes.data, bytes.data + bytes.length};
}

static inline Text
wire_rest(Wire wire)
{
	return (Text){wire.at, (int) (wire.end - wire.at)};
}

static inline bool
wire_varint(Wire *wire, uint64 *value)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64 && wire->at < wire->end; shift += 7)
	{
		uint8 byte = *wire->at++;

		bits |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
		{
			*value = bits;
			return shift < 63 || byte <= 1;
		}
	}
	return false;
}

static inline int64
zigzag_decode(uint64 bits)
{
	return (int64) ((bits >> 1) ^ -(bits & 1));
}

static inline bool
wire_zigzag(Wire *wire, int64 *value)
{
	uint64 bits = 0;
	bool found = wire_varint(wire, &bits);

	*value = zigzag_decode(bits);
	return found;
}

static inline bool
wire_bytes(Wire *wire, uint64 length, Text *bytes)
{
	if (length > (uint64) (wire->end - wire->at))
		return false;
	*bytes = (Text){wire->at, (int) length};
	wire->at += length;
	return true;
}

static inline bool
wire_little_endian(Wire *wire, int length, uint64 *value)
{
	Text bytes;

	if (!wire_bytes(wire, length, &bytes))
		return false;
	*value = 0;
	for (int i = 0; i < length; i++)
		*value |= (uint64) (uint8) bytes.data[i] << (8 * i);
	return true;
}

#endif

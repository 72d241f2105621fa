/*
 * Walks Avro's binary encoding by the writer's schema, in one pass.
 *
 * No length or count is trusted. Each value writes at least a byte, so the writer's limit also ends
 * an array that claims to hold billions of nulls.
 */
#include "postgres.h"

#include "common/formats/avro.h"
#include "common/formats/wire.h"

static bool write_value(JsonWriter *writer, const AvroType *type, Wire *wire);

static bool
fail_short(JsonWriter *writer)
{
	return writer_fail(writer, "it ends too soon, or a length or number is malformed");
}

static inline bool
read_bytes(Wire *wire, int size, Text *bytes)
{
	int64 length = size;

	return (size != NOT_FIXED || wire_zigzag(wire, &length)) && wire_bytes(wire, length, bytes);
}

static inline bool
write_avro_string(JsonWriter *writer, Wire *wire)
{
	Text string;

	if (!read_bytes(wire, NOT_FIXED, &string))
		return fail_short(writer);
	write_string(writer, string);
	return true;
}

static bool
write_record(JsonWriter *writer, const AvroType *type, Wire *wire, bool tagged)
{
	if (!writer_enter(writer))
		return false;
	write_char(writer, '{');
	if (tagged)
		write_literal(writer, type->tag);
	for (int i = 0; i < type->count; i++)
	{
		write_literal(writer, type->names[i]);
		if (!write_value(writer, type->members[i], wire) || !write_comma(writer))
			return writer_fail_within(writer, &type->names[i]);
	}
	write_closing(writer, '}');
	return writer_leave(writer);
}

static bool
write_element(JsonWriter *writer, const AvroType *type, Wire *wire)
{
	if (type->kind == AVRO_MAP)
	{
		if (!write_avro_string(writer, wire))
			return false;
		write_char(writer, ':');
	}
	return write_value(writer, type->members[0], wire) && write_comma(writer);
}

/* Arrays and maps come in blocks. A negative count is followed by the block's size in bytes. */
static bool
write_blocks(JsonWriter *writer, const AvroType *type, Wire *wire)
{
	int64 count, size;

	if (!writer_enter(writer))
		return false;
	write_char(writer, type->kind == AVRO_MAP ? '{' : '[');
	do
	{
		if (!wire_zigzag(wire, &count) || (count < 0 && !wire_zigzag(wire, &size)))
			return fail_short(writer);
		for (uint64 left = count < 0 ? -(uint64) count : (uint64) count; left > 0; left--)
			if (!write_element(writer, type, wire))
				return false;
	} while (count != 0);
	write_closing(writer, type->kind == AVRO_MAP ? '}' : ']');
	return writer_leave(writer);
}

static inline bool
write_tagged(JsonWriter *writer, const AvroType *type, Wire *wire, bool tagged)
{
	return type->kind == AVRO_RECORD ? write_record(writer, type, wire, tagged)
	                                 : write_value(writer, type, wire);
}

static bool
write_branch(JsonWriter *writer, const AvroType *type, Wire *wire, bool tagged)
{
	int64 index;

	if (!wire_zigzag(wire, &index))
		return fail_short(writer);
	if (index < 0 || index >= type->count)
		return writer_fail(writer, "a union has no such branch");
	return write_tagged(writer, type->members[index], wire, tagged || type->tags_branches);
}

static void
write_time(JsonWriter *writer, const AvroType *type, int64 ticks)
{
	int64 per_second = type->scale == 3 ? 1000 : type->scale == 6 ? 1000000 : 1000000000;
	int64 seconds = ticks / per_second;
	int64 fraction = ticks % per_second;

	if (fraction < 0)
	{
		seconds--;
		fraction += per_second;
	}
	if (type->kind == AVRO_TIME)
		write_time_of_day(writer, seconds, fraction, type->scale);
	else
		write_timestamp(writer, seconds, fraction, type->scale, type->kind == AVRO_TIMESTAMP);
}

static inline bool
write_from_long(JsonWriter *writer, const AvroType *type, Wire *wire)
{
	int64 value;

	if (!wire_zigzag(wire, &value))
		return fail_short(writer);
	if (type->kind == AVRO_LONG)
		write_integer(writer, value);
	else if (type->kind == AVRO_DATE)
		write_date(writer, value);
	else if (type->kind != AVRO_ENUM)
		write_time(writer, type, value);
	else if (value >= 0 && value < type->count)
		write_literal(writer, type->names[value]);
	else
		return writer_fail(writer, "an enum has no such symbol");
	return true;
}

/* Its bytes hold the digits and then the scale, each in Avro's own encoding. */
static bool
write_big_decimal(JsonWriter *writer, Wire wire)
{
	Text digits;
	int64 scale;

	if (!read_bytes(&wire, NOT_FIXED, &digits) || !wire_zigzag(&wire, &scale) ||
	    wire.at != wire.end)
		return writer_fail(writer, "a big-decimal is malformed");
	return write_decimal(writer, digits, scale);
}

static bool
write_from_bytes(JsonWriter *writer, const AvroType *type, Wire *wire)
{
	Text bytes;

	if (!read_bytes(wire, type->size, &bytes))
		return fail_short(writer);
	if (type->kind == AVRO_DECIMAL)
		return write_decimal(writer, bytes, type->scale);
	if (type->kind == AVRO_BIG_DECIMAL)
		return write_big_decimal(writer, wire_of(bytes));
	if (type->kind == AVRO_UUID)
		write_uuid(writer, bytes.data);
	else
		write_base64(writer, bytes);
	return true;
}

static bool
write_from_bits(JsonWriter *writer, AvroKind kind, Wire *wire)
{
	uint64 bits;

	if (!wire_little_endian(wire, kind == AVRO_DOUBLE ? 8 : kind == AVRO_FLOAT ? 4 : 1, &bits))
		return fail_short(writer);
	if (kind == AVRO_DOUBLE)
		write_double(writer, bits);
	else if (kind == AVRO_FLOAT)
		write_float(writer, (uint32) bits);
	else if (bits <= 1)
		write_text(writer, bits ? text_of("true") : text_of("false"));
	else
		return writer_fail(writer, "a boolean is neither 0 nor 1");
	return true;
}

static bool
write_value(JsonWriter *writer, const AvroType *type, Wire *wire)
{
	switch (type->kind)
	{
		case AVRO_NULL:
			write_text(writer, text_of("null"));
			return true;
		case AVRO_STRING:
			return write_avro_string(writer, wire);
		case AVRO_BOOLEAN:
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			return write_from_bits(writer, type->kind, wire);
		case AVRO_BYTES:
		case AVRO_DECIMAL:
		case AVRO_BIG_DECIMAL:
		case AVRO_UUID:
			return write_from_bytes(writer, type, wire);
		case AVRO_RECORD:
			return write_record(writer, type, wire, false);
		case AVRO_ARRAY:
		case AVRO_MAP:
			return write_blocks(writer, type, wire);
		case AVRO_UNION:
			return write_branch(writer, type, wire, false);
		default:
			Assert(type->kind != AVRO_UNDEFINED);
			return write_from_long(writer, type, wire);
	}
}

bool
avro_write_json(JsonWriter *writer, const AvroType *type, Text bytes, bool tagged)
{
	Wire wire = wire_of(bytes);
	bool is_written = type->kind == AVRO_UNION ? write_branch(writer, type, &wire, tagged)
	                                           : write_tagged(writer, type, &wire, tagged);

	return is_written && (wire.at == wire.end || writer_fail(writer, "bytes follow its end"));
}

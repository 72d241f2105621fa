/* Reads Protobuf's binary encoding. No length is trusted, and the steps that it takes are limited.
 */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/formats/protobuf_scan.h"

#define MAX_FIELD_NUMBER ((1 << 29) - 1)
#define MAX_OCCURRENCES (1 << 20)

static bool
fail_short(ProtoScanner *scanner)
{
	return writer_fail(scanner->writer, "it ends too soon, or a tag or length is malformed");
}

static inline bool
take_steps(ProtoScanner *scanner, int count)
{
	return likely((scanner->steps_left -= count) >= 0) || writer_fail_size(scanner->writer);
}

void
scanner_begin(ProtoScanner *scanner)
{
	/* Place 0 stays unused, so that it can mean none. */
	scanner->count = 1;
	scanner->steps_left = (int64) (scanner->writer->limit - scanner->writer->length);
}

static inline bool
push(ProtoScanner *scanner, int count)
{
	if (unlikely(scanner->count + count > MAX_OCCURRENCES))
		return writer_fail(scanner->writer, "it has more than the limit of a million values");
	array_reserve(HEAP, scanner->stack, scanner->capacity, scanner->count + count);
	memset(&scanner->stack[scanner->count], 0, count * sizeof(Occurrence));
	scanner->count += count;
	return take_steps(scanner, count);
}

bool
scanner_read_number(ProtoScanner *scanner, Wire *wire, WireType type, uint64 *bits)
{
	return (type == WIRE_VARINT    ? wire_varint(wire, bits)
	        : type == WIRE_FIXED64 ? wire_little_endian(wire, 8, bits)
	                               : type == WIRE_FIXED32 && wire_little_endian(wire, 4, bits)) ||
	       fail_short(scanner);
}

static inline bool
read_tag(ProtoScanner *scanner, Wire *wire, int32 *number, WireType *type)
{
	uint64 tag = 0;
	bool is_valid = wire_varint(wire, &tag) && tag >> 3 != 0 && tag >> 3 <= MAX_FIELD_NUMBER;

	*number = (int32) (tag >> 3);
	*type = (WireType) (tag & 7);
	return is_valid ? take_steps(scanner, 1) : fail_short(scanner);
}

static bool read_group(ProtoScanner *scanner, Wire *wire, int32 number, Occurrence *value);

static inline bool
read_value(ProtoScanner *scanner, Wire *wire, int32 number, WireType type, Occurrence *value)
{
	Text bytes;

	if (type == WIRE_GROUP)
		return read_group(scanner, wire, number, value);
	if (type != WIRE_DELIMITED)
		return scanner_read_number(scanner, wire, type, &value->bits);
	if (!wire_varint(wire, &value->bits) || !wire_bytes(wire, value->bits, &bytes))
		return fail_short(scanner);
	value->bytes = bytes.data;
	return true;
}

/* A group is a message that has a closing tag in place of a length. */
static bool
read_group(ProtoScanner *scanner, Wire *wire, int32 number, Occurrence *value)
{
	if (!writer_enter(scanner->writer))
		return false;
	for (value->bytes = wire->at;;)
	{
		Occurrence skipped;
		int32 inner;
		WireType type;

		value->bits = wire->at - value->bytes;
		if (!read_tag(scanner, wire, &inner, &type))
			return false;
		if (type == WIRE_GROUP_END && inner == number)
			return writer_leave(scanner->writer);
		if (!read_value(scanner, wire, inner, type, &skipped))
			return false;
	}
}

/* Returns the field's index, or -1. Fields are usually numbered from 1, with none left out. */
static inline int
find_field(const ProtoMessage *type, int32 number)
{
	int low = 0;
	int high = Min(number, type->field_count) - 1;

	for (int middle = high; low <= high; middle = (low + high) / 2)
	{
		if (likely(type->fields[middle].number == number))
			return middle;
		if (type->fields[middle].number < number)
			low = middle + 1;
		else
			high = middle - 1;
	}
	return -1;
}

/* Each oneof has a place after the fields, which notes the place of its field that is set. */
static void
choose_in_oneof(Occurrence *stack, uint32 oneof, uint32 place)
{
	if (stack[oneof].last != 0 && stack[oneof].last != place)
		stack[stack[oneof].last] = (Occurrence){0};
	stack[oneof].last = place;
}

/* A later number or string replaces an earlier one. Elements and messages add up. */
static inline bool
add_value(ProtoScanner *scanner, const ProtoField *field, uint32 place, Occurrence value)
{
	uint32 last = scanner->stack[place].last;
	uint32 added = place;

	if (last != 0 && (field->repeated || field->kind == PROTO_MESSAGE))
	{
		added = scanner->count;
		if (!push(scanner, 1))
			return false;
		scanner->stack[last].next = added;
	}
	scanner->stack[added] = value;
	scanner->stack[place].last = added;
	return true;
}

/*
 * Protobuf's own readers skip a value of the wrong wire type. It means that the schema is not the
 * writer's, so skipping it could silently change a quantity or a time.
 */
static inline bool
scan_field(ProtoScanner *scanner, const ProtoMessage *type, uint32 base, Wire *wire)
{
	Occurrence value = {0};
	int32 number;
	WireType wire_type;

	if (!read_tag(scanner, wire, &number, &wire_type) ||
	    !read_value(scanner, wire, number, wire_type, &value))
		return false;

	int index = find_field(type, number);

	if (index < 0)
		return true;

	const ProtoField *field = &type->fields[index];
	bool is_packed = field->repeated && wire_type == WIRE_DELIMITED;

	if (unlikely(wire_type != field->wire && !is_packed))
	{
		writer_fail(scanner->writer, "a value is not of the type that the schema gives it");
		return writer_fail_within(scanner->writer, &field->key);
	}
	if (field->oneof != NO_ONEOF)
		choose_in_oneof(scanner->stack, base + type->field_count + field->oneof, base + index);
	return add_value(scanner, field, base + index, value);
}

bool
scanner_scan(ProtoScanner *scanner, const ProtoMessage *type, Occurrence value)
{
	uint32 base = scanner->count;

	if (!push(scanner, type->field_count + type->oneof_count))
		return false;
	for (;; value = scanner->stack[value.next])
	{
		for (Wire wire = wire_of(occurrence_text(value)); wire.at < wire.end;)
			if (!scan_field(scanner, type, base, &wire))
				return false;
		if (value.next == 0)
			return true;
	}
}

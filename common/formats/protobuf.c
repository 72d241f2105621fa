/* Writes the fields that the scanner has found, and gives well-known types their usual forms. */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "common/base/clock.h"
#include "common/formats/protobuf.h"
#include "common/scoring/dates.h"

#define NANOS_PER_SECOND 1000000000

static bool write_message(ProtoReader *reader, const ProtoMessage *type, Occurrence value,
                          bool tagged);

static inline JsonWriter *
writer_of(const ProtoReader *reader)
{
	return reader->scanner.writer;
}

static inline Occurrence
value_at(const ProtoReader *reader, uint32 place)
{
	return reader->scanner.stack[place];
}

/* A number that the schema has no symbol for is written as it is. */
static void
write_symbol(JsonWriter *writer, const ProtoField *field, int32 number)
{
	for (int low = 0, high = field->symbol_count - 1; low <= high;)
	{
		int middle = (low + high) / 2;

		if (field->symbols[middle].number == number)
		{
			write_literal(writer, field->symbols[middle].name);
			return;
		}
		if (field->symbols[middle].number < number)
			low = middle + 1;
		else
			high = middle - 1;
	}
	write_integer(writer, number);
}

static inline bool
write_single(ProtoReader *reader, const ProtoField *field, Occurrence value)
{
	JsonWriter *writer = writer_of(reader);

	switch (field->kind)
	{
		case PROTO_BOOL:
			write_text(writer, value.bits ? text_of("true") : text_of("false"));
			break;
		case PROTO_ENUM:
			write_symbol(writer, field, (int32) value.bits);
			break;
		case PROTO_INT32:
			write_integer(writer, (int32) value.bits);
			break;
		case PROTO_INT64:
			write_integer(writer, (int64) value.bits);
			break;
		case PROTO_UINT32:
			write_unsigned(writer, (uint32) value.bits);
			break;
		case PROTO_UINT64:
			write_unsigned(writer, value.bits);
			break;
		case PROTO_ZIGZAG:
			write_integer(writer, zigzag_decode(value.bits));
			break;
		case PROTO_FLOAT:
			write_float(writer, (uint32) value.bits);
			break;
		case PROTO_DOUBLE:
			write_double(writer, value.bits);
			break;
		case PROTO_STRING:
			write_string(writer, occurrence_text(value));
			break;
		case PROTO_BYTES:
			write_base64(writer, occurrence_text(value));
			break;
		case PROTO_MESSAGE:
			return write_message(reader, field->message, value, false);
	}
	return true;
}

static bool
write_element(ProtoReader *reader, const ProtoField *field, Occurrence value)
{
	if (value.bytes == NULL || field->kind >= PROTO_STRING)
		return write_single(reader, field, value) && write_comma(writer_of(reader));

	/* These are numbers, packed one after another. */
	for (Wire wire = wire_of(occurrence_text(value)); wire.at < wire.end;)
	{
		Occurrence number = {0};

		if (!scanner_read_number(&reader->scanner, &wire, field->wire, &number.bits) ||
		    !write_element(reader, field, number))
			return false;
	}
	return true;
}

static bool
write_repeated(ProtoReader *reader, const ProtoField *field, uint32 place)
{
	bool is_map = field->kind == PROTO_MESSAGE && field->message->form == FORM_MAP_ENTRY;

	write_char(writer_of(reader), is_map ? '{' : '[');
	for (place = value_at(reader, place).last != 0 ? place : 0; place != 0;)
	{
		Occurrence element = value_at(reader, place);

		place = element.next;
		element.next = 0;
		if (!write_element(reader, field, element))
			return false;
	}
	write_closing(writer_of(reader), is_map ? '}' : ']');
	return true;
}

/* The fields of the message in hand lie on the stack from base on. One that is absent is zero. */
static inline bool
write_field(ProtoReader *reader, const ProtoMessage *type, uint32 base, int index)
{
	const ProtoField *field = &type->fields[index];

	return field->repeated ? write_repeated(reader, field, base + index)
	                       : write_single(reader, field, value_at(reader, base + index));
}

static bool
is_zero_field(const ProtoReader *reader, const ProtoField *field)
{
	Text name = {field->key.json + 1, field->key.length - (int) strlen("\"\":")};
	ListCell *cell;

	foreach (cell, reader->zero_fields)
		if (text_equal(name, text_of(lfirst(cell))))
			return true;
	return false;
}

static inline bool
write_members(ProtoReader *reader, const ProtoMessage *type, uint32 base)
{
	JsonWriter *writer = writer_of(reader);

	for (int i = 0; i < type->field_count; i++)
	{
		const ProtoField *field = &type->fields[i];
		Occurrence *value = &reader->scanner.stack[base + i];

		if (value->last == 0)
		{
			if (field->absence == ABSENCE_NOTHING ||
			    (field->absence == ABSENCE_ZERO_OR_UNSET && !is_zero_field(reader, field)))
				continue;
			*value = (Occurrence){field->default_bits, field->default_bytes};
		}
		if (field->oneof != NO_ONEOF)
			write_literal(writer, field->oneof_member);
		write_literal(writer, field->key);
		if (!write_field(reader, type, base, i) || !write_comma(writer))
			return writer_fail_within(writer, &field->key);
	}
	return true;
}

static bool
write_map_entry(ProtoReader *reader, const ProtoMessage *type, uint32 base)
{
	Text quote = text_of(type->fields[0].kind == PROTO_STRING ? "" : "\"");

	write_text(writer_of(reader), quote);
	write_field(reader, type, base, 0);
	write_text(writer_of(reader), quote);
	write_char(writer_of(reader), ':');
	return write_field(reader, type, base, 1);
}

static bool
write_set_field(ProtoReader *reader, const ProtoMessage *type, uint32 base)
{
	for (int i = 0; i < type->field_count; i++)
		if (value_at(reader, base + i).last != 0)
			return write_field(reader, type, base, i);
	write_text(writer_of(reader), text_of("null"));
	return true;
}

static bool
write_proto_timestamp(JsonWriter *writer, int64 seconds, int32 nanos)
{
	if (nanos < 0 || nanos >= NANOS_PER_SECOND)
		return writer_fail(writer, "a timestamp's nanoseconds are out of range");
	write_timestamp(writer, seconds, nanos, 9, true);
	return true;
}

/* A date may lack its year, month or day, and is then left as an object. */
static bool
write_whole_date(ProtoReader *reader, uint32 base)
{
	Date date = {(int32) value_at(reader, base).bits, (int32) value_at(reader, base + 1).bits,
	             (int32) value_at(reader, base + 2).bits};

	if (date.year < 1 || date.year > 9999 || date.month < 1 || date.month > 12 || date.day < 1 ||
	    date.day > days_in_month(date.year, date.month))
		return false;
	write_date(writer_of(reader), day_number(date) + DAYS_FROM_1970_TO_2000);
	return true;
}

static int
compare_names(const void *name, const void *message)
{
	return text_compare(*(const Text *) name,
	                    text_of((*(const ProtoMessage *const *) message)->name));
}

/* Returns NULL if the schema does not define the type that an Any names. */
static const ProtoMessage *
type_of_any(const Schema *schema, Text url)
{
	const char *slash = memrchr(url.data, '/', url.length);
	Text name = slash != NULL ? wire_rest((Wire){slash + 1, url.data + url.length}) : url;
	const ProtoMessage *const *found = bsearch(&name, schema->messages, schema->message_count,
	                                           sizeof(ProtoMessage *), compare_names);

	return found != NULL && (*found)->form != FORM_MAP_ENTRY ? *found : NULL;
}

static inline bool
write_object(ProtoReader *reader, const ProtoMessage *type, uint32 base, bool tagged)
{
	JsonWriter *writer = writer_of(reader);

	write_char(writer, '{');
	if (tagged)
		write_literal(writer, type->tag);
	if (!write_members(reader, type, base))
		return false;
	if (type->form == FORM_MONEY)
	{
		write_text(writer, text_of("\"amount\":"));
		write_billionths(writer, (int64) value_at(reader, base + 1).bits,
		                 (int32) value_at(reader, base + 2).bits);
	}
	write_closing(writer, '}');
	return true;
}

static bool
write_any(ProtoReader *reader, const ProtoMessage *type, uint32 base)
{
	const ProtoMessage *held = type_of_any(reader->schema, occurrence_text(value_at(reader, base)));

	return held != NULL ? write_message(reader, held, value_at(reader, base + 1), true)
	                    : write_object(reader, type, base, false);
}

static inline bool
write_form(ProtoReader *reader, const ProtoMessage *type, uint32 base, bool tagged)
{
	JsonWriter *writer = writer_of(reader);

	switch (type->form)
	{
		case FORM_MAP_ENTRY:
			return write_map_entry(reader, type, base);
		case FORM_WRAPPER:
			return write_field(reader, type, base, 0);
		case FORM_VALUE:
			return write_set_field(reader, type, base);
		case FORM_TIMESTAMP:
			return write_proto_timestamp(writer, (int64) value_at(reader, base).bits,
			                             (int32) value_at(reader, base + 1).bits);
		case FORM_DURATION:
			write_billionths(writer, (int64) value_at(reader, base).bits,
			                 (int32) value_at(reader, base + 1).bits);
			return true;
		case FORM_ANY:
			return write_any(reader, type, base);
		case FORM_DECIMAL:
			return write_decimal(writer, occurrence_text(value_at(reader, base)),
			                     (int32) value_at(reader, base + 2).bits);
		case FORM_DATE:
			return write_whole_date(reader, base) || write_object(reader, type, base, tagged);
		default:
			return write_object(reader, type, base, tagged);
	}
}

static bool
write_message(ProtoReader *reader, const ProtoMessage *type, Occurrence value, bool tagged)
{
	uint32 base = reader->scanner.count;

	if (!writer_enter(writer_of(reader)) || !scanner_scan(&reader->scanner, type, value) ||
	    !write_form(reader, type, base, tagged))
		return false;
	reader->scanner.count = base;
	return writer_leave(writer_of(reader));
}

bool
protobuf_write_json(ProtoReader *reader, const Schema *schema, const ProtoMessage *type, Text bytes,
                    bool tagged)
{
	Assert(type->form != FORM_MAP_ENTRY);
	reader->schema = schema;
	scanner_begin(&reader->scanner);
	return write_message(reader, type, (Occurrence){bytes.length, bytes.data}, tagged);
}

/* Writes the two binary encodings. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "bench/simulator/binary.h"

typedef struct Strings
{
	char id[33];
	char user[16];
	char items[MAX_LINES][16];
} Strings;

static Strings
strings_of(const Event *event)
{
	Strings strings = {0};

	if (event->has_id)
		sprintf(strings.id, "%016" PRIx64 "%016" PRIx64, event->id[0], event->id[1]);
	sprintf(strings.user, "u%u", event->user);
	for (int i = 0; i < event->line_count; i++)
		sprintf(strings.items[i], "%u", event->lines[i].item);
	return strings;
}

static char *
write_prefix(char *out, char id)
{
	memset(out, 0, 4);
	out[4] = id;
	return out + 5;
}

static char *
write_varint(char *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	return out;
}

static char *
avro_long(char *out, uint64_t value)
{
	return write_varint(out, 2 * value);
}

static char *
avro_string(char *out, const char *string)
{
	return stpcpy(avro_long(out, strlen(string)), string);
}

char *
write_avro(char *out, const Event *event, const char *type)
{
	Strings strings = strings_of(event);

	out = avro_string(avro_string(write_prefix(out, 1), strings.id), type);
	out = avro_string(avro_long(out, event->at_ms), strings.user);
	if (!event->lines[0].price)
		return avro_long(avro_string(avro_long(out, 1), strings.items[0]), 0);
	out = avro_long(avro_long(out, 0), event->line_count);
	for (int i = 0; i < event->line_count; i++)
	{
		out = avro_string(out, strings.items[i]);
		out = avro_long(avro_long(out, event->lines[i].price), event->lines[i].quantity);
	}
	return avro_long(out, 0);
}

static char *
protobuf_number(char *out, int field, uint64_t value)
{
	return write_varint(write_varint(out, field << 3), value);
}

static char *
protobuf_bytes(char *out, int field, const char *start, const char *end)
{
	out = write_varint(write_varint(out, field << 3 | 2), end - start);
	return (char *) memcpy(out, start, end - start) + (end - start);
}

static char *
protobuf_string(char *out, int field, const char *string)
{
	return protobuf_bytes(out, field, string, strchr(string, '\0'));
}

char *
write_protobuf(char *out, const Event *event, const char *type)
{
	Strings strings = strings_of(event);
	char inner[64];
	char *end = protobuf_number(inner, 1, event->at_ms / 1000);

	end = protobuf_number(end, 2, event->at_ms % 1000 * 1000000);
	out = protobuf_string(write_varint(write_prefix(out, 2), 0), 1, strings.id);
	out = protobuf_bytes(protobuf_string(out, 2, type), 3, inner, end);
	out = protobuf_string(out, 4, strings.user);
	if (!event->lines[0].price)
		return protobuf_string(out, 5, strings.items[0]);
	for (int i = 0; i < event->line_count; i++)
	{
		end =
			protobuf_number(protobuf_string(inner, 1, strings.items[i]), 2, event->lines[i].price);
		out = protobuf_bytes(out, 6, inner, protobuf_number(end, 3, event->lines[i].quantity));
	}
	return out;
}

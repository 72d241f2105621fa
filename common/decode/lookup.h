/* Looks up the fields of the message in hand, and reads them as text or as numbers. */
#ifndef RANKING_LOOKUP_H
#define RANKING_LOOKUP_H

#include "common/decode/connect.h"
#include "common/decode/number.h"
#include "common/decode/reason.h"

/*
 * A value at a $ path serves every event and line, so a message could cost its size ten thousand
 * times over. A message that reads each value only once stays far below this limit.
 */
#define MAX_BYTES_READ (INT64CONST(16) * MAX_MESSAGE_BYTES)

/* Values as a mapping lists them. One of them may be absent. */
typedef struct ValueList
{
	Text *values;
	int count;
} ValueList;

typedef struct FieldReader
{
	ValueList nulls;
	Connect connect;

	/* These belong to the message in hand. */
	Scratch scratch;
	bool indirect; /* a field may be something other than the value that its path finds */
	int lines;
	int64 bytes_read;

	DocumentReader documents;
} FieldReader;

static inline bool
is_past_limits(const FieldReader *reader)
{
	return reader->lines > MAX_MESSAGE_LINES || reader->bytes_read > MAX_BYTES_READ;
}

/* On the main thread: compiles a value, or a list of them. */
extern ValueList value_list_compile(const Member *member, const char *hint);
extern bool value_list_has(const ValueList *list, Text value);

/* Tries a field's paths from the given one on, applying nulls, combinations and Connect's schema.
 */
extern Found look_up_from(FieldReader *reader, const Field *field, Path *path, bool in_items);

static pg_attribute_always_inline Found
look_up(FieldReader *reader, const Field *field, bool in_items)
{
	if (unlikely(reader->indirect))
	{
		/* Taken apart like this, the caller's result can stay in registers. */
		Found found = look_up_from(reader, field, field->paths, in_items);

		return (Found){found.value, field, found.path};
	}
	for (Path *path = field->paths;; path++)
	{
		const Value *value = path->values[in_items];

		if (likely(value->kind > KIND_EMPTY))
		{
			reader->bytes_read += value->length;
			return (Found){value, field, path};
		}
		path->absences++;
		if (path->is_last)
			return (Found){NULL, field, NULL};
	}
}

/* The text of the object that a value is, or holds in a string; absent if there is none. */
extern Text value_as_object(FieldReader *reader, const Value *value);

/* The rest read a value that is present. */
extern bool value_as_other_number(FieldReader *reader, const Value *value, Decimal *number);

static pg_attribute_always_inline bool
value_as_number(FieldReader *reader, const Value *value, Decimal *number)
{
	return likely(value->kind <= KIND_NUMBER) ? value_as_decimal(value, number)
	                                          : value_as_other_number(reader, value, number);
}

extern Text value_as_other_text(FieldReader *reader, const Value *value);

/*
 * Gives a string as it is, a number in its plainest spelling, or a boolean. The text is padded. For
 * any other value it is absent.
 */
static pg_attribute_always_inline Text
value_as_text(FieldReader *reader, const Value *value)
{
	if (unlikely(value->kind != KIND_STRING && value->kind != KIND_INTEGER))
		return value_as_other_text(reader, value);
	return value_text(value);
}

/* These say why a value could not be read. */
extern const char *reason_not_number(FieldReader *reader, Found found) pg_attribute_cold;
extern const char *reason_not_text(FieldReader *reader, Found found) pg_attribute_cold;

/* Sets the text if the field is present, and returns NULL or a reason. */
static pg_attribute_always_inline const char *
look_up_text(FieldReader *reader, const Field *field, bool in_items, Text *text)
{
	Found found = look_up(reader, field, in_items);

	if (found.value == NULL)
		return NULL;

	Text value = value_as_text(reader, found.value);

	*text = value;
	return likely(value.data != NULL) ? NULL : reason_not_text(reader, found);
}

/* For a field that never rejects an event: the first of its values that is text, or absent. */
extern Text look_up_any_text(FieldReader *reader, const Field *field);

#endif

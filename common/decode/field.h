/* Looks up one field of an event, and words the reason if it can't be used. */
#ifndef RANKING_FIELD_H
#define RANKING_FIELD_H

#include "common/base/decimal.h"
#include "common/decode/mapping.h"
#include "common/decode/scratch.h"

/* A field as one event or line has it. */
typedef struct Found
{
	const Value *value; /* NULL if it is absent */
	const Field *field;
	const Path *path;
} Found;

static inline Text
value_text(const Value *value)
{
	return (Text){value->text, (int) value->length};
}

static inline bool
value_is_faulty(const Value *value)
{
	return value->kind >= KIND_BAD_TOKEN;
}

/* The result of the loop over a path's value. Its kind is KIND_ARRAY if the value is an array. */
static inline const Value *
path_elements(const Path *path)
{
	return &path->places[0].tree->row[path->loop_slot];
}

static inline Found
field_find(const Field *field, bool in_items)
{
	for (Path *path = field->paths, *end = path + field->count; path < end; path++)
	{
		const Value *value = &path->places[in_items].tree->row[path->places[in_items].slot];

		if (value->kind > KIND_EMPTY)
			return (Found){value, field, path};
		path->absences++;
	}
	return (Found){NULL, field, NULL};
}

/* These return a reason, in the database's encoding. */
extern const char *reason_printf(Scratch *scratch, const char *format, ...)
	pg_attribute_printf(2, 3) pg_attribute_cold;
extern const char *reason_missing(Scratch *scratch, const Field *field) pg_attribute_cold;
extern const char *reason_about(Scratch *scratch, Found found, const char *fault) pg_attribute_cold;

/* These read a value that is present, and return NULL or a reason. */
extern const char *found_as_other_text(Scratch *scratch, Found found, Text *text);
extern const char *found_as_number(Scratch *scratch, Found found, Decimal *number);

/* Gives a string as it is, a number in its plainest spelling, or a boolean. The text is padded. */
static inline const char *
found_as_text(Scratch *scratch, Found found, Text *text)
{
	if (unlikely(found.value->kind != KIND_STRING && found.value->kind != KIND_INTEGER))
		return found_as_other_text(scratch, found, text);
	*text = value_text(found.value);
	return NULL;
}

#endif

/* Looks up one field of an event, and words the reason if it can't be used. */
#ifndef RANKING_FIELD_H
#define RANKING_FIELD_H

#include "common/decode/mapping.h"
#include "common/decode/number.h"
#include "common/decode/scratch.h"

/* A field as one event or line has it. */
typedef struct Found
{
	const Value *value; /* NULL if it is absent */
	const Field *field;
	const Path *path;
} Found;

static inline bool
value_is_faulty(const Value *value)
{
	return value->kind >= KIND_BAD_TOKEN;
}

static pg_attribute_always_inline Found
field_find(const Field *field, bool in_items)
{
	for (Path *path = field->paths;; path++)
	{
		const Value *value = path->values[in_items];

		if (likely(value->kind > KIND_EMPTY))
			return (Found){value, field, path};
		path->absences++;
		if (path->is_last)
			return (Found){NULL, field, NULL};
	}
}

/* These return a reason, in the database's encoding. */
extern const char *reason_printf(Scratch *scratch, const char *format, ...)
	pg_attribute_printf(2, 3) pg_attribute_cold;
extern const char *reason_missing(Scratch *scratch, const Field *field) pg_attribute_cold;
extern const char *reason_about(Scratch *scratch, Found found, const char *fault) pg_attribute_cold;
extern const char *reason_not_number(Scratch *scratch, Found found) pg_attribute_cold;

/* These read a value that is present, and return NULL or a reason. */
extern const char *found_as_other_text(Scratch *scratch, Found found, Text *text);

static pg_attribute_always_inline const char *
found_as_number(Scratch *scratch, Found found, Decimal *number)
{
	if (likely(found.value->kind <= KIND_NUMBER && value_as_decimal(found.value, number)))
		return NULL;
	return reason_not_number(scratch, found);
}

/* Gives a string as it is, a number in its plainest spelling, or a boolean. The text is padded. */
static inline const char *
found_as_text(Scratch *scratch, Found found, Text *text)
{
	if (unlikely(found.value->kind != KIND_STRING && found.value->kind != KIND_INTEGER))
	{
		/* With this copy, the caller's text can stay in registers. */
		Text other = {0};
		const char *reason = found_as_other_text(scratch, found, &other);

		*text = other;
		return reason;
	}
	*text = value_text(found.value);
	return NULL;
}

#endif

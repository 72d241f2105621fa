/* Looks up one field of an event, and words the reason if it can't be used. */
#ifndef RANKING_FIELD_H
#define RANKING_FIELD_H

#include "common/base/decimal.h"
#include "common/decode/document.h"
#include "common/decode/mapping.h"

/* A field as one event or line has it. */
typedef struct Value
{
	JsonNode *node; /* NULL if it is absent */
	const Field *field;
	const Path *path;
} Value;

static inline bool
node_is_present(const JsonNode *node)
{
	return node != NULL && node->kind != JSON_NULL && (node->length > 0 || node->kind > JSON_ARRAY);
}

/* Null, an empty string and an empty array are absent. */
static inline Value
field_value(const Field *field, bool in_items)
{
	for (Path *path = field->paths; path < field->paths + field->count; path++)
	{
		JsonNode *node = *path->found[in_items];

		if (node_is_present(node))
			return (Value){node, field, path};
		path->absences++;
	}
	return (Value){NULL, field, NULL};
}

/* These return a reason, in scratch memory and in the database's encoding. */
extern const char *reason_printf(const char *format, ...) pg_attribute_printf(1, 2);
extern const char *reason_missing(const Field *field);
extern const char *reason_about(const Value *value, const char *fault);

/* These read a value that is present, and return NULL or a reason. */
extern const char *value_as_other_text(const Value *value, Text *text);
extern const char *value_as_number(const Value *value, Decimal *number);
extern const char *value_as_array(const Value *value, JsonNode **array);

/* A string as it is, a number in its plainest spelling, or a boolean. */
static inline const char *
value_as_text(const Value *value, Text *text)
{
	if (unlikely(value->node->kind != JSON_STRING && value->node->kind != JSON_INTEGER))
		return value_as_other_text(value, text);
	*text = node_text(value->node);
	return NULL;
}

#endif

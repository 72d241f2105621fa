/* Reads a field's value as text, a number or an array, and words the reasons for rejection. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/decode/encoding.h"
#include "common/decode/field.h"
#include "common/decode/scratch.h"

#define QUOTED_BYTES 60

const char *
reason_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	Size size = vsnprintf(NULL, 0, format, arguments) + 1;
	char *reason = scratch_alloc(size);

	va_end(arguments);
	va_start(arguments, format);
	vsnprintf(reason, size, format, arguments);
	va_end(arguments);
	return reason;
}

const char *
reason_missing(const Field *field)
{
	const char *paths = field->paths[0].spelling;

	for (int i = 1; i < field->count; i++)
		paths = reason_printf("%s, %s", paths, field->paths[i].spelling);
	return reason_printf("%s is missing: nothing at %s", field->name, paths);
}

static const char *
quotation(const JsonNode *node)
{
	if (node_is_container(node) || node_is_faulty(node))
		return "";

	MemoryContext caller = MemoryContextSwitchTo(scratch_context());
	char *text = readable(node_text(node), QUOTED_BYTES);
	const char *quoted = reason_printf(node->kind == JSON_STRING ? ": \"%s\"" : ": %s", text);

	pfree(text);
	MemoryContextSwitchTo(caller);
	return quoted;
}

const char *
reason_about(const Value *value, const char *fault)
{
	if (value->node->kind == JSON_HALF_PAIR)
		fault = "has half of a Unicode surrogate pair";
	else if (value->node->kind == JSON_MALFORMED_VALUE)
		fault = "is in a string that is not valid JSON, or is nested too deeply";
	else if (value->node->kind == JSON_REPEATED_KEY)
		fault = "is ambiguous: a key is repeated with different values";
	return reason_printf("%s (%s) %s%s", value->field->name, value->path->spelling, fault,
	                     value->field->quoted ? quotation(value->node) : "");
}

const char *
value_as_number(const Value *value, Decimal *number)
{
	JsonKind kind = value->node->kind;

	if (kind != JSON_STRING && kind != JSON_INTEGER && kind != JSON_NUMBER)
		return reason_about(value, "is not a number");
	if (!decimal_read(node_text(value->node), number))
		return reason_about(value, kind == JSON_STRING ? "is not a plain decimal number"
		                                               : "is out of range");
	return NULL;
}

const char *
value_as_other_text(const Value *value, Text *text)
{
	Decimal number;

	if (value->node->kind == JSON_BOOLEAN)
	{
		*text = node_text(value->node);
		return NULL;
	}
	if (value->node->kind != JSON_NUMBER)
		return reason_about(value, value->node->kind == JSON_ARRAY
		                               ? "is an array, not a string or number"
		                               : "is an object, not a string or number");

	const char *reason = value_as_number(value, &number);

	if (reason == NULL)
		*text = decimal_plain(&number);
	return reason;
}

const char *
value_as_array(const Value *value, JsonNode **array)
{
	*array = node_open(value->node);
	return (*array)->kind == JSON_ARRAY ? NULL : reason_about(value, "is not an array");
}

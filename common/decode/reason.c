/* Builds the reasons for rejection in scratch memory. */
#include "postgres.h"

#include "common/decode/encoding.h"
#include "common/decode/number.h"
#include "common/decode/reason.h"

#define QUOTED_BYTES 60

const char *
reason_printf(Scratch *scratch, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	Size size = vsnprintf(NULL, 0, format, arguments) + 1;

	va_end(arguments);

	char *reason = scratch_alloc(scratch, size);

	va_start(arguments, format);
	vsnprintf(reason, size, format, arguments);
	va_end(arguments);
	return reason;
}

const char *
reason_missing(Scratch *scratch, const Field *field)
{
	const char *start = reason_printf(scratch, "%s is missing: nothing at ", field->name);
	Size size = strlen(start);

	for (int i = 0; i < field->count; i++)
		size += strlen(field->paths[i].spelling) + strlen(", ");

	char *reason = scratch_alloc(scratch, size);
	char *end = stpcpy(reason, start);

	for (int i = 0; i < field->count; i++)
		end = stpcpy(stpcpy(end, i > 0 ? ", " : ""), field->paths[i].spelling);
	return reason;
}

static const char *
quotation(Scratch *scratch, const Value *value)
{
	char text[READABLE_SIZE(QUOTED_BYTES)];

	if (value->kind == KIND_ARRAY || value->kind == KIND_OBJECT || value_is_faulty(value))
		return "";
	write_readable(text, value_text(value), QUOTED_BYTES);
	return reason_printf(scratch, value->kind == KIND_STRING ? ": \"%s\"" : ": %s", text);
}

const char *
reason_about(Scratch *scratch, Found found, const char *fault)
{
	static const char *const faults[] = {
		[KIND_BAD_TOKEN] = "is not valid JSON",
		[KIND_BAD_ESCAPE] = "has an invalid escape, or half of a Unicode surrogate pair",
		[KIND_BAD_DOCUMENT] = "is in a string that is not valid JSON, or is nested too deeply",
		[KIND_REPEATED_KEY] = "is ambiguous: a key is repeated with different values",
		[KIND_BAD_DECIMAL] =
			"is a Kafka Connect decimal that is too long, or whose scale is in doubt; set decimal.handling.mode to string",
	};

	return reason_printf(scratch, "%s (%s) %s%s", found.field->name, found.path->spelling,
	                     value_is_faulty(found.value) ? faults[found.value->kind] : fault,
	                     found.field->quoted ? quotation(scratch, found.value) : "");
}

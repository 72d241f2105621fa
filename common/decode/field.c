/* Reads a field's value as text or as a number, and words the reasons for rejection. */
#include "postgres.h"

#include "common/decode/encoding.h"
#include "common/decode/field.h"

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
	};

	return reason_printf(scratch, "%s (%s) %s%s", found.field->name, found.path->spelling,
	                     value_is_faulty(found.value) ? faults[found.value->kind] : fault,
	                     found.field->quoted ? quotation(scratch, found.value) : "");
}

const char *
reason_not_number(Scratch *scratch, Found found)
{
	if (found.value->kind == KIND_STRING)
		return reason_about(scratch, found, "is not a plain decimal number");
	return reason_about(scratch, found,
	                    found.value->kind <= KIND_NUMBER ? "is out of range" : "is not a number");
}

const char *
found_as_other_text(Scratch *scratch, Found found, Text *text)
{
	Decimal number;

	if (found.value->kind == KIND_BOOLEAN)
	{
		*text = value_text(found.value);
		return NULL;
	}
	if (found.value->kind != KIND_NUMBER)
		return reason_about(scratch, found,
		                    found.value->kind == KIND_ARRAY
		                        ? "is an array, not a string or number"
		                        : "is an object, not a string or number");

	const char *reason = found_as_number(scratch, found, &number);

	if (reason == NULL)
		*text = decimal_plain(&number,
		                      scratch_alloc(scratch, decimal_plain_size(&number) + VALUE_PADDING));
	return reason;
}

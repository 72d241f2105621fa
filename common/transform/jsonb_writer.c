/*
 * JsonbToCString copies each string twice and escapes it a byte at a time, which is slow beside a
 * simple transform. This walks the layout that utils/jsonb.h describes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "common/decode/message.h"
#include "common/transform/jsonb_writer.h"

/* The next of a container's children, whose data lie one after another. */
typedef struct Cursor
{
	const JEntry *entry;
	const char *data; /* of the container's first child */
	uint32 offset;
} Cursor;

static void write_container(StringInfo json, const JsonbContainer *container);

static inline void
write_string(StringInfo json, const char *string, int length)
{
	bool needs_escapes = false;

	for (int i = 0; i < length; i++)
		needs_escapes |= (unsigned char) string[i] < ' ' || string[i] == '"' || string[i] == '\\';
	if (unlikely(needs_escapes))
	{
		escape_json(json, pnstrdup(string, length));
		return;
	}
	appendStringInfoCharMacro(json, '"');
	appendBinaryStringInfoNT(json, string, length);
	appendStringInfoCharMacro(json, '"');
}

static inline void
check_size(const StringInfoData *json)
{
	if (unlikely(json->len > MAX_MESSAGE_BYTES))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("its results for one message are larger than the limit of 8 MiB"));
}

/* The size is checked as the text grows, since a number such as 1e100000 is written in full. */
static inline void
write_next(StringInfo json, Cursor *cursor)
{
	JEntry entry = *cursor->entry++;
	uint32 start = cursor->offset;
	const char *aligned = cursor->data + INTALIGN(start);

	JBE_ADVANCE_OFFSET(cursor->offset, entry);
	if (JBE_ISSTRING(entry))
		write_string(json, cursor->data + start, (int) (cursor->offset - start));
	else if (JBE_ISNUMERIC(entry))
		appendStringInfoString(
			json, DatumGetCString(DirectFunctionCall1(numeric_out, PointerGetDatum(aligned))));
	else if (JBE_ISCONTAINER(entry))
		write_container(json, (const JsonbContainer *) aligned);
	else if (JBE_ISNULL(entry))
		appendStringInfoString(json, "null");
	else
		appendStringInfoString(json, JBE_ISBOOL_TRUE(entry) ? "true" : "false");
	check_size(json);
}

/* An object has all its names first, and then its values in the same order. */
static void
write_members(StringInfo json, const JsonbContainer *object, uint32 count)
{
	Cursor names = {object->children, (const char *) (object->children + 2 * (Size) count)};
	Cursor values = {names.entry + count, names.data, getJsonbOffset(object, (int) count)};

	for (uint32 i = 0; i < count; i++)
	{
		if (i > 0)
			appendStringInfoCharMacro(json, ',');
		write_next(json, &names);
		appendStringInfoCharMacro(json, ':');
		write_next(json, &values);
	}
}

static void
write_elements(StringInfo json, const JsonbContainer *array, uint32 count)
{
	Cursor elements = {array->children, (const char *) (array->children + count)};

	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			appendStringInfoCharMacro(json, ',');
		write_next(json, &elements);
	}
}

/* A scalar at the root is kept as an array of one element. */
static void
write_container(StringInfo json, const JsonbContainer *container)
{
	check_stack_depth();
	if (JsonContainerIsScalar(container))
		write_elements(json, container, 1);
	else if (JsonContainerIsObject(container))
	{
		appendStringInfoCharMacro(json, '{');
		write_members(json, container, JsonContainerSize(container));
		appendStringInfoCharMacro(json, '}');
	}
	else
	{
		appendStringInfoCharMacro(json, '[');
		write_elements(json, container, JsonContainerSize(container));
		appendStringInfoCharMacro(json, ']');
	}
}

void
jsonb_write(StringInfo json, const Jsonb *value)
{
	write_container(json, &value->root);
	check_size(json);
}

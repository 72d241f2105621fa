/* ranking.audience, which writes the name of an audience. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "common/storage/boards.h"

#define VALUES_HINT "Give an object such as {\"country\": \"KR\", \"age\": [\"20-24\", \"25-29\"]}."

static Text
utf8_of(const JsonbValue *string)
{
	return text_from_server(string->val.string.val, string->val.string.len);
}

/* A number or a Boolean is spelled as the decoder spells an event's. */
static Text
value_text(const Attribute *attribute, const JsonbValue *value)
{
	if (value->type == jbvString)
		return utf8_of(value);
	if (value->type == jbvBool)
		return text_of(value->val.boolean ? "true" : "false");
	if (value->type == jbvNumeric)
		return text_of(numeric_normalize(value->val.numeric));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("attribute \"%s\" needs a string, a number or a Boolean, or an array of them",
	               attribute->name),
	        errhint(VALUES_HINT));
}

static void
append_values(StringInfo written, const Attribute *attribute, const JsonbValue *given)
{
	JsonbContainer *array = given->type == jbvBinary ? given->val.binary.data : NULL;

	appendStringInfo(written, "%s%s=", written->len > 0 ? "," : "", attribute->name);
	if (array == NULL || !JsonContainerIsArray(array))
	{
		audience_append_value(written, value_text(attribute, given));
		return;
	}
	for (uint32 i = 0; i < JsonContainerSize(array) && written->len <= MAX_AUDIENCE_BYTES; i++)
	{
		if (i > 0)
			appendStringInfoChar(written, '|');
		audience_append_value(written,
		                      value_text(attribute, getIthJsonbValueFromContainer(array, i)));
	}
}

static void
append_object(StringInfo written, const Board *board, Jsonb *object)
{
	JsonbIterator *members = JsonbIteratorInit(&object->root);
	const Attribute *attribute = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("an audience's attributes must be a JSON object"), errhint(VALUES_HINT));
	while ((token = JsonbIteratorNext(&members, &value, true)) != WJB_DONE)
		if (token == WJB_KEY)
			attribute = attribute_named(board, utf8_of(&value));
		else if (token == WJB_VALUE && attribute != NULL)
			append_values(written, attribute, &value);
}

static const char *
canonical_name(const Board *board, Text written)
{
	return TextDatumGetCString(text_to_datum(text_of(audience_parse(board, written)->name)));
}

PG_FUNCTION_INFO_V1(ranking_audience);

Datum
ranking_audience(PG_FUNCTION_ARGS)
{
	const RankingList *list = list_argument(fcinfo);
	const Board *board = list->board;
	const char *name = list->name;
	StringInfoData written;

	initStringInfo(&written);
	appendStringInfoString(&written, audience_name(list->named_audience));
	append_object(&written, board, PG_GETARG_JSONB_P(1));
	if (written.len > 0)
		name = psprintf("%s%c%s", name, AUDIENCE_SEPARATOR,
		                canonical_name(board, (Text){written.data, written.len}));
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

/* The decoder's SQL functions: the dry run, the check of a mapping, and bytes as readable text. */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "common/base/decimal.h"
#include "common/decode/decoder.h"
#include "common/decode/encoding.h"
#include "common/storage/boards.h"
#include "extension/numerics.h"
#include "extension/schemas.h"
#include "extension/transform.h"

#define SHOWN_TYPE_BYTES 60

PG_FUNCTION_INFO_V1(ranking_parse);
PG_FUNCTION_INFO_V1(ranking_as_json);
PG_FUNCTION_INFO_V1(ranking_check_mapping);
PG_FUNCTION_INFO_V1(ranking_readable);

enum
{
	COLUMN_OUTCOME,
	COLUMN_REASON,
	COLUMN_ID,
	COLUMN_SIGNAL,
	COLUMN_AT,
	COLUMN_USER,
	COLUMN_ITEM,
	COLUMN_PRICE,
	COLUMN_QUANTITY,
	COLUMN_AMOUNT,
	COLUMN_ORDER,
	COLUMN_ROW,
	COLUMN_VERSION,
	COLUMN_ATTRIBUTES,
	COLUMN_SKIPPED_LINES,
	COLUMN_COUNT
};

typedef struct Row
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Row;

typedef struct Headers
{
	Header *all;
	int count;
} Headers;

static Text
header_text(JsonbValue *value)
{
	if (value->type == jbvNull)
		return (Text){0};
	if (value->type == jbvString)
		return text_from_server(value->val.string.val, value->val.string.len);
	return text_from_datum(
		CStringGetTextDatum(JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0)));
}

static Headers
headers_from(Jsonb *object)
{
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("headers must be a JSON object"),
		        errhint("For example: {\"ce_type\": \"view\"}."));

	Headers headers = {palloc(JB_ROOT_COUNT(object) * sizeof(Header)), 0};
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			headers.all[headers.count].name = header_text(&value);
		else if (token == WJB_VALUE)
			headers.all[headers.count++].value = header_text(&value);
	}
	return headers;
}

static int
get_headers(void *context, const Header **headers)
{
	*headers = ((Headers *) context)->all;
	return ((Headers *) context)->count;
}

static char *
readable(Text bytes, int limit)
{
	char *string =
		MemoryContextAllocHuge(CurrentMemoryContext, READABLE_SIZE(Min(bytes.length, limit)));

	write_readable(string, bytes, limit);
	return string;
}

static void
set(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_text(Row *row, int column, Text value)
{
	if (value.data != NULL)
		set(row, column, CStringGetTextDatum(readable(value, value.length)));
}

static void
push_string(JsonbParseState **state, JsonbIteratorToken token, char *string)
{
	pushJsonbValue(state, token,
	               &(JsonbValue){.type = jbvString, .val.string = {(int) strlen(string), string}});
}

static void
set_number(Row *row, int column, Text value)
{
	row->nulls[column] = true;
	if (value.data != NULL)
		set(row, column, numeric_of(value));
}

static Datum
attributes_object(const Board *board, const Text *values)
{
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < board->attribute_count; i++)
	{
		if (values[i].data == NULL)
			continue;
		push_string(&state, WJB_KEY, pstrdup(board->attributes[i].name));
		push_string(&state, WJB_VALUE, readable(values[i], values[i].length));
	}
	return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

static Row
event_row(const Board *board, const Event *event)
{
	static const char *const outcomes[] = {[OUTCOME_COUNTED] = "counted",
	                                       [OUTCOME_IGNORED] = "ignored",
	                                       [OUTCOME_REJECTED] = "rejected"};
	const char *reason = event->reason;
	Row row = {0};

	memset(row.nulls, true, sizeof(row.nulls));
	set(&row, COLUMN_OUTCOME, CStringGetTextDatum(outcomes[event->outcome]));
	if (event->outcome == OUTCOME_IGNORED && event->type.data != NULL)
		reason = psprintf("%s (type \"%s\")", reason, readable(event->type, SHOWN_TYPE_BYTES));
	if (reason != NULL)
		set(&row, COLUMN_REASON, CStringGetTextDatum(reason));
	if (event->signal != NULL)
		set(&row, COLUMN_SIGNAL, CStringGetTextDatum(event->signal->name));
	if (event->has_time)
		set(&row, COLUMN_AT, TimestampTzGetDatum(event->at));
	set_text(&row, COLUMN_ID, event->id);
	set_text(&row, COLUMN_USER, event->user);
	set_text(&row, COLUMN_ORDER, event->order);
	set_text(&row, COLUMN_ROW, event->row);
	if (event->has_version)
		set(&row, COLUMN_VERSION, numeric_of_millionths(event->version));
	if (event->attributes != NULL)
		set(&row, COLUMN_ATTRIBUTES, attributes_object(board, event->attributes));
	set(&row, COLUMN_SKIPPED_LINES, Int32GetDatum(event->skipped_lines));
	return row;
}

static void
return_event(ReturnSetInfo *result, const Board *board, const Event *event)
{
	Row row = event_row(board, event);

	for (int i = 0; i < Max(event->line_count, 1); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i < event->line_count)
		{
			set(&row, COLUMN_ITEM, text_to_datum(event->lines[i].item));
			set_number(&row, COLUMN_PRICE, event->lines[i].price);
			set_number(&row, COLUMN_QUANTITY, event->lines[i].quantity);
			set(&row, COLUMN_AMOUNT, numeric_of_millionths(event->lines[i].amount));
			row.nulls[COLUMN_AMOUNT] = !event->lines[i].has_amount;
		}
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
	}
}

static char *
string_argument(FunctionCallInfo fcinfo, int number)
{
	return number < PG_NARGS() && !PG_ARGISNULL(number)
	           ? TextDatumGetCString(PG_GETARG_DATUM(number))
	           : NULL;
}

/* Takes the arguments format, schema and cluster, which begin at this number. */
static FormatArguments
format_arguments(FunctionCallInfo fcinfo, int first)
{
	return (FormatArguments){string_argument(fcinfo, first), string_argument(fcinfo, first + 1),
	                         string_argument(fcinfo, first + 2)};
}

/* Beside a binary message, a key or a header may be a bytea that has been cast to text. */
static void
unhex(Text *text)
{
	if (text->length >= 2 && memcmp(text->data, "\\x", 2) == 0)
		*text = bytes_from_datum(
			DirectFunctionCall1(byteain, CStringGetDatum(pnstrdup(text->data, text->length))));
}

static Message
from_binary(const Board *board, const Decoder *decoder, Message message, FormatArguments format)
{
	Headers *headers = message.context;

	unhex(&message.key);
	for (int i = 0; i < headers->count; i++)
		unhex(&headers->all[i].value);
	return message_as_json(board, decoder, &message, format);
}

static Text
payload_argument(FunctionCallInfo fcinfo, Oid type)
{
	Oid output;
	bool is_varlena;

	if (type == BYTEAOID)
		return bytes_from_datum(PG_GETARG_DATUM(1));
	getTypeOutputInfo(type, &output, &is_varlena);
	return text_from_datum(CStringGetTextDatum(OidOutputFunctionCall(output, PG_GETARG_DATUM(1))));
}

/* parse(board, message, mapping, key, headers, ...). A null message is a tombstone. */
Datum
ranking_parse(PG_FUNCTION_ARGS)
{
	const Board *board = board_argument(fcinfo);
	Decoder *decoder = decoder_create_checked(board, PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2));
	Headers headers = PG_ARGISNULL(4) ? (Headers){0} : headers_from(PG_GETARG_JSONB_P(4));
	Message message = {.get_headers = get_headers, .context = &headers};
	Oid type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, 1));
	FormatArguments format = format_arguments(fcinfo, 6);
	const char *transform = string_argument(fcinfo, 5);

	if (!PG_ARGISNULL(1))
		message.payload = payload_argument(fcinfo, type);
	if (!PG_ARGISNULL(3))
		message.key = text_from_datum(PG_GETARG_DATUM(3));
	if (type != BYTEAOID && format.format != NULL)
		unhex(&message.payload);
	if (type == BYTEAOID || format.format != NULL || format.schema != NULL)
		message = from_binary(board, decoder, message, format);
	if (transform != NULL && *transform != '\0')
		transform_try(transform, board, &message);
	InitMaterializedSRF(fcinfo, 0);

	Event fault = event_of_fault(&message);
	Event *events = &fault;
	int count = message.fault != NULL ? 1 : decoder_decode(decoder, &message, &events);

	for (int i = 0; i < count; i++)
		return_event((ReturnSetInfo *) fcinfo->resultinfo, board, &events[i]);
	return (Datum) 0;
}

/* as_json(board, message, headers, format, schema, cluster) */
Datum
ranking_as_json(PG_FUNCTION_ARGS)
{
	const Board *board = board_argument(fcinfo);
	Headers headers = PG_ARGISNULL(2) ? (Headers){0} : headers_from(PG_GETARG_JSONB_P(2));
	Message message = {.get_headers = get_headers, .context = &headers};

	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();
	message.payload = bytes_from_datum(PG_GETARG_DATUM(1));
	message = from_binary(board, decoder_create_checked(board, NULL), message,
	                      format_arguments(fcinfo, 3));
	if (message.fault != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION), errmsg("%s", message.fault));
	PG_RETURN_TEXT_P(cstring_to_text(readable(message.payload, message.payload.length)));
}

Datum
ranking_check_mapping(PG_FUNCTION_ARGS)
{
	decoder_create_checked(board_argument(fcinfo), PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1));
	PG_RETURN_VOID();
}

Datum
ranking_readable(PG_FUNCTION_ARGS)
{
	Text bytes = bytes_from_datum(PG_GETARG_DATUM(0));

	encoding_prepare();
	PG_RETURN_TEXT_P(cstring_to_text(readable(bytes, bytes.length)));
}

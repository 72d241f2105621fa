/* Turns a table's rows into the messages that the decoder reads. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type_d.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/decode/message.h"
#include "common/storage/attempt.h"
#include "common/storage/row_json.h"

/* A value of this size can't grow into more text than PostgreSQL can hold. Larger ones may. */
#define SAFE_VALUE_BYTES 4096

typedef struct ValueType
{
	Oid oid; /* with domains resolved */
	bool is_array;
	bool is_record;
	FmgrInfo output;
} ValueType;

typedef struct Column
{
	int index;
	bool is_varlena;
	Text label; /* the member's name and the colon, as JSON */
	ValueType type;
} Column;

struct RowWriter
{
	TupleDesc description;
	Datum *values;
	bool *nulls;
	int count;
	Column columns[FLEXIBLE_ARRAY_MEMBER];
};

static void append_value(StringInfo out, Datum value, ValueType *type);
static void append_object(StringInfo out, RowWriter *writer);

static ValueType
value_type(Oid declared)
{
	ValueType type = {.oid = getBaseType(declared)};
	Oid function;
	bool is_varlena;

	type.is_array = type_is_array(type.oid);
	type.is_record = type_is_rowtype(type.oid);
	getTypeOutputInfo(type.oid, &function, &is_varlena);
	fmgr_info(function, &type.output);
	return type;
}

RowWriter *
row_writer_create(TupleDesc description, const List *columns)
{
	RowWriter *writer = palloc0(sizeof(RowWriter) + list_length(columns) * sizeof(Column));
	ListCell *cell;

	writer->description = description;
	writer->values = palloc(description->natts * sizeof(Datum));
	writer->nulls = palloc(description->natts * sizeof(bool));
	foreach (cell, columns)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, lfirst_int(cell) - 1);
		StringInfoData label;

		initStringInfo(&label);
		escape_json(&label, NameStr(attribute->attname));
		appendStringInfoChar(&label, ':');
		writer->columns[writer->count++] = (Column){.index = lfirst_int(cell) - 1,
		                                            .is_varlena = attribute->attlen == -1,
		                                            .label = {label.data, label.len},
		                                            .type = value_type(attribute->atttypid)};
	}
	return writer;
}

static void
append_string(StringInfo out, Text string)
{
	for (int i = 0; i < string.length; i++)
		if ((unsigned char) string.data[i] < ' ' || string.data[i] == '"' || string.data[i] == '\\')
		{
			escape_json(out, pnstrdup(string.data, string.length));
			return;
		}
	appendStringInfoCharMacro(out, '"');
	appendBinaryStringInfo(out, string.data, string.length);
	appendStringInfoCharMacro(out, '"');
}

static Text
without_padding(Text padded)
{
	return (Text){padded.data, bpchartruelen(unconstify(char *, padded.data), padded.length)};
}

static void
append_integer(StringInfo out, int64 value)
{
	enlargeStringInfo(out, MAXINT8LEN + 1);
	out->len += pg_lltoa(value, out->data + out->len);
}

/* NaN and the infinities are not JSON, so they become strings. */
static void
append_number(StringInfo out, const char *number)
{
	if (isdigit((unsigned char) number[number[0] == '-']))
		appendStringInfoString(out, number);
	else
		append_string(out, text_of(number));
}

static void
append_time(StringInfo out, Datum value, Oid type)
{
	static const int utc = 0;
	char written[MAXDATELEN + 1];

	append_string(out, text_of(JsonEncodeDateTime(written, value, type, &utc)));
}

static void
append_elements(StringInfo out, ArrayIterator elements, ValueType *type, const int *lengths,
                int dimensions)
{
	appendStringInfoChar(out, '[');
	for (int i = 0; dimensions > 0 && i < lengths[0]; i++)
	{
		Datum value;
		bool isnull;

		if (i > 0)
			appendStringInfoChar(out, ',');
		if (dimensions > 1)
			append_elements(out, elements, type, lengths + 1, dimensions - 1);
		else if (array_iterate(elements, &value, &isnull) && !isnull)
			append_value(out, value, type);
		else
			appendStringInfoString(out, "null");
	}
	appendStringInfoChar(out, ']');
}

static void
append_array(StringInfo out, ArrayType *array)
{
	ValueType type = value_type(ARR_ELEMTYPE(array));

	append_elements(out, array_create_iterator(array, 0, NULL), &type, ARR_DIMS(array),
	                ARR_NDIM(array));
}

static void
append_record(StringInfo out, HeapTupleHeader record)
{
	TupleDesc description =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record), HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};
	List *columns = NIL;

	check_stack_depth();
	for (int i = 0; i < description->natts; i++)
		if (!TupleDescAttr(description, i)->attisdropped)
			columns = lappend_int(columns, i + 1);

	RowWriter *writer = row_writer_create(description, columns);

	heap_deform_tuple(&tuple, description, writer->values, writer->nulls);
	append_object(out, writer);
	ReleaseTupleDesc(description);
}

static void
append_value(StringInfo out, Datum value, ValueType *type)
{
	switch (type->oid)
	{
		case INT4OID:
			append_integer(out, DatumGetInt32(value));
			break;
		case INT8OID:
			append_integer(out, DatumGetInt64(value));
			break;
		case INT2OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
			append_number(out, OutputFunctionCall(&type->output, value));
			break;
		case CASHOID:
			/* Its own output has a currency sign, and separators that depend on the locale. */
			value = DirectFunctionCall1(cash_numeric, value);
			append_number(out, DatumGetCString(DirectFunctionCall1(numeric_out, value)));
			break;
		case BOOLOID:
			appendStringInfoString(out, DatumGetBool(value) ? "true" : "false");
			break;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			append_time(out, value, type->oid);
			break;
		case TEXTOID:
		case VARCHAROID:
			append_string(out, bytes_from_datum(value));
			break;
		case BPCHAROID:
			append_string(out, without_padding(bytes_from_datum(value)));
			break;
		case JSONOID:
		case JSONBOID:
			appendStringInfoString(out, OutputFunctionCall(&type->output, value));
			break;
		default:
			if (type->is_array)
				append_array(out, DatumGetArrayTypeP(value));
			else if (type->is_record)
				append_record(out, DatumGetHeapTupleHeader(value));
			else
				append_string(out, text_of(OutputFunctionCall(&type->output, value)));
	}
}

static void
append_object(StringInfo out, RowWriter *writer)
{
	appendStringInfoCharMacro(out, '{');
	for (int i = 0; i < writer->count; i++)
	{
		Column *column = &writer->columns[i];

		if (i > 0)
			appendStringInfoCharMacro(out, ',');
		appendBinaryStringInfo(out, column->label.data, column->label.length);
		if (writer->nulls[column->index])
			appendStringInfoString(out, "null");
		else
			append_value(out, writer->values[column->index], &column->type);
	}
	appendStringInfoCharMacro(out, '}');
}

static Size
variable_bytes(const RowWriter *writer)
{
	Size bytes = 0;

	for (int i = 0; i < writer->count; i++)
		if (writer->columns[i].is_varlena && !writer->nulls[writer->columns[i].index])
			bytes += toast_raw_datum_size(writer->values[writer->columns[i].index]);
	return bytes;
}

typedef struct LargeRow
{
	StringInfo out;
	RowWriter *writer;
} LargeRow;

static void
append_large_row(void *argument)
{
	LargeRow *row = argument;

	append_object(row->out, row->writer);
}

/* If a character has no equivalent, the bytes are left alone, and are rejected as not UTF-8. */
static void
convert_to_utf8(StringInfo out, int start)
{
	int encoding = GetDatabaseEncoding();
	int length = out->len - start;

	if (database_holds_utf8() || pg_is_ascii(out->data + start))
		return;

	int room = length * MAX_CONVERSION_GROWTH + 1;
	char *converted = palloc(room);

	if (pg_do_encoding_conversion_buf(FindDefaultConversionProc(encoding, PG_UTF8), encoding,
	                                  PG_UTF8, (unsigned char *) out->data + start, length,
	                                  (unsigned char *) converted, room, true) != length)
		return;
	out->len = start;
	appendStringInfoString(out, converted);
}

void
row_json_append(StringInfo out, RowWriter *writer, HeapTuple row)
{
	int start = out->len;
	bool fits = true;

	heap_deform_tuple(row, writer->description, writer->values, writer->nulls);

	Size bytes = variable_bytes(writer);

	if (bytes <= SAFE_VALUE_BYTES)
		append_object(out, writer);
	else
		fits = bytes <= MAX_MESSAGE_BYTES &&
		       attempt_on_input(append_large_row, &(LargeRow){out, writer});

	if (fits && out->len - start <= MAX_MESSAGE_BYTES)
		convert_to_utf8(out, start);
	else
	{
		/* The decoder looks no further than the length of a message that is too long. */
		out->len = start;
		appendStringInfoSpaces(out, MAX_MESSAGE_BYTES + 1);
	}
}

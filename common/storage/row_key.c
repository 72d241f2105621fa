/* Writes and reads primary keys as text. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/storage/row_key.h"

PrimaryKey
primary_key_of(Relation table)
{
	PrimaryKey key = {0};

	if (get_primary_key_attnos(RelationGetRelid(table), true, &key.constraint) == NULL)
		return key;
	key.index = get_constraint_index(key.constraint);

	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(key.index));

	if (!HeapTupleIsValid(tuple))
		return key;

	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);

	for (; key.count < index->indnkeyatts; key.count++)
	{
		AttrNumber column = index->indkey.values[key.count];

		key.columns[key.count] = column;
		key.types[key.count] =
			getBaseType(TupleDescAttr(RelationGetDescr(table), column - 1)->atttypid);
	}
	ReleaseSysCache(tuple);
	return key;
}

void
pin_output_settings(void)
{
	static const char *const settings[][2] = {
		{"DateStyle", "ISO, YMD"},   {"IntervalStyle", "postgres"}, {"TimeZone", "UTC"},
		{"extra_float_digits", "1"}, {"bytea_output", "hex"},       {"lc_monetary", "C"}};

	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
		                         GUC_ACTION_SAVE, true, 0, false);
}

static char *
output(Datum value, Oid type)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(type, &function, &is_varlena);
	return OidOutputFunctionCall(function, value);
}

/* The common types of keys are told apart because changing the settings takes microseconds. */
static const char *
value_text(Datum value, Oid type, char digits[MAXINT8LEN + 1])
{
	static const int utc = 0;

	switch (type)
	{
		case INT4OID:
		case INT8OID:
			pg_lltoa(type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value), digits);
			return digits;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return JsonEncodeDateTime(NULL, value, type, &utc);
		case INT2OID:
		case NUMERICOID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case UUIDOID:
			return output(value, type);
		default:
			break;
	}

	int level = NewGUCNestLevel();

	pin_output_settings();

	char *written = output(value, type);

	AtEOXact_GUC(true, level);
	return written;
}

static void
append_escaped(StringInfo out, const char *value)
{
	bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;

	for (const unsigned char *c = (const unsigned char *) value; *c != '\0'; c++)
		if (*c < ' ' || *c == ',' || *c == '\\' || (IS_HIGHBIT_SET(*c) && !is_utf8))
			appendStringInfo(out, "\\x%02x", *c);
		else
			appendStringInfoCharMacro(out, (char) *c);
}

void
row_key_append(StringInfo out, const PrimaryKey *key, HeapTuple row, TupleDesc columns)
{
	for (int i = 0; i < key->count; i++)
	{
		char digits[MAXINT8LEN + 1];
		bool isnull;
		Datum value = heap_getattr(row, key->columns[i], columns, &isnull);

		appendStringInfoCharMacro(out, i == 0 ? '(' : ',');
		if (!isnull)
			append_escaped(out, value_text(value, key->types[i], digits));
	}
	appendStringInfoCharMacro(out, ')');
}

/* Returns the value that begins at *at, and moves that past the comma or bracket after it. */
static char *
unescape(Text written, int *at)
{
	char *value = palloc(written.length);
	int length = 0;

	for (; *at < written.length - 1 && written.data[*at] != ','; length++)
		if (written.data[*at] == '\\' && *at + 4 < written.length)
		{
			hex_decode(written.data + *at + 2, 2, value + length);
			*at += 4;
		}
		else
			value[length] = written.data[(*at)++];
	value[length] = '\0';
	pg_verifymbstr(value, length, false);
	(*at)++;
	return value;
}

void
row_key_parse(Text written, const PrimaryKey *key, Datum *values)
{
	int at = 1;
	int count = 0;

	for (; count < key->count && at < written.length; count++)
	{
		Oid function;
		Oid parameter;

		getTypeInputInfo(key->types[count], &function, &parameter);
		values[count] = OidInputFunctionCall(function, unescape(written, &at), parameter, -1);
	}
	if (count != key->count || at != written.length)
		elog(ERROR, "the primary key has another number of columns");
}

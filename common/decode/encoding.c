/* Fits the bytes that producers send to the database's encoding. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "common/decode/encoding.h"

#define CONVERTED_BYTES (MAX_ITEM_BYTES * MAX_CONVERSION_GROWTH + 1)

static FmgrInfo conversion;

static bool
database_holds_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII;
}

void
encoding_prepare(void)
{
	if (database_holds_utf8() || OidIsValid(conversion.fn_oid))
		return;

	Oid function = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());

	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("events cannot be converted from UTF8 to %s", GetDatabaseEncodingName()));
	fmgr_info_cxt(function, &conversion, TopMemoryContext);
}

static bool
is_utf8(Text bytes)
{
	return pg_encoding_verifymbstr(PG_UTF8, bytes.data, bytes.length) == bytes.length;
}

/* Writes valid UTF-8 as a string in the database's encoding, if that can hold all of it. */
static bool
convert(Text utf8, char *converted)
{
	if (database_holds_utf8())
	{
		memcpy(converted, utf8.data, utf8.length);
		converted[utf8.length] = '\0';
		return true;
	}
	return DatumGetInt32(FunctionCall6(
			   &conversion, Int32GetDatum(PG_UTF8), Int32GetDatum(GetDatabaseEncoding()),
			   CStringGetDatum(utf8.data), CStringGetDatum(converted), Int32GetDatum(utf8.length),
			   BoolGetDatum(true))) == utf8.length;
}

const char *
encoding_objection(Text bytes)
{
	char converted[CONVERTED_BYTES];
	int plain = 0;

	while (plain < bytes.length && (signed char) bytes.data[plain] > 0)
		plain++;
	if (plain == bytes.length)
		return NULL;
	if (memchr(bytes.data, '\0', bytes.length) != NULL)
		return "contains a NUL character";
	if (!is_utf8(bytes))
		return "is not valid UTF-8";
	if (!convert(bytes, converted))
		return "has a character that the database's encoding cannot hold";
	return NULL;
}

char *
readable(Text bytes, int limit)
{
	StringInfoData result;
	int at = 0;

	initStringInfo(&result);
	while (at < Min(bytes.length, limit))
	{
		char converted[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];
		Text next = {bytes.data + at, pg_utf_mblen((const unsigned char *) bytes.data + at)};

		if ((signed char) *next.data > 0)
			appendStringInfoCharMacro(&result, bytes.data[at++]);
		else if (next.length <= bytes.length - at && is_utf8(next) && convert(next, converted))
		{
			appendStringInfoString(&result, converted);
			at += next.length;
		}
		else
			appendStringInfo(&result, "\\x%02x", (unsigned char) bytes.data[at++]);
	}
	if (at < bytes.length)
		appendStringInfoString(&result, "...");
	return result.data;
}

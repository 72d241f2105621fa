/* Fits the bytes that producers send to the database's encoding. */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace_d.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "common/decode/encoding.h"
#include "common/decode/json.h"

#define CONVERTED_BYTES (MAX_ITEM_BYTES * MAX_CONVERSION_GROWTH + 1)

/*
 * This is always one of PostgreSQL's built-in conversions. When asked to raise no error, those only
 * look characters up in constant tables, so any thread may call them.
 */
static FmgrInfo conversion;

void
encoding_prepare(void)
{
	if (database_holds_utf8() || OidIsValid(conversion.fn_oid))
		return;

	Oid function = FindDefaultConversion(PG_CATALOG_NAMESPACE, PG_UTF8, GetDatabaseEncoding());

	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("events cannot be converted from UTF8 to %s", GetDatabaseEncodingName()));
	fmgr_info_cxt(function, &conversion, TopMemoryContext);
}

static bool
is_utf8(Text bytes)
{
	return memchr(bytes.data, '\0', bytes.length) == NULL && json_is_utf8(bytes.data, bytes.length);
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

bool
encoding_convert(Text bytes, char *converted)
{
	return is_utf8(bytes) && convert(bytes, converted);
}

static pg_noinline const char *
objection_beyond_ascii(Text item)
{
	char converted[CONVERTED_BYTES];

	if (memchr(item.data, '\0', item.length) != NULL)
		return "contains a NUL character";
	if (!json_is_utf8(item.data, item.length))
		return "is not valid UTF-8";
	if (!convert(item, converted))
		return "has a character that the database's encoding cannot hold";
	return NULL;
}

const char *
encoding_objection(Text item)
{
	uint64 top_bits = 0;
	int at = 0;

	/* Subtracting 1 from each byte sets the top bit of one that is NUL. */
	for (; at + 8 < item.length; at += 8)
		top_bits |= word_at(item.data + at) | (word_at(item.data + at) - EACH_BYTE(1));
	top_bits |= (word_at(item.data + at) | (word_at(item.data + at) - EACH_BYTE(1))) &
	            word_mask(item.length - at);
	return (top_bits & EACH_BYTE(0x80)) == 0 ? NULL : objection_beyond_ascii(item);
}

void
write_readable(char *string, Text bytes, int limit)
{
	int at = 0;

	while (at < Min(bytes.length, limit))
	{
		unsigned char first = bytes.data[at];
		Text next = {bytes.data + at, first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2};

		if (first > 0 && first < 0x80)
			*string++ = bytes.data[at++];
		else if (next.length <= bytes.length - at && is_utf8(next) && convert(next, string))
		{
			string += strlen(string);
			at += next.length;
		}
		else
			string += sprintf(string, "\\x%02x", (unsigned char) bytes.data[at++]);
	}
	stpcpy(string, at < bytes.length ? "..." : "");
}

/* Conversions between Text and SQL values. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/base/text.h"

Text
bytes_from_datum(Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);

	return (Text){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)};
}

Datum
bytes_to_datum(Text value)
{
	return PointerGetDatum(cstring_to_text_with_len(value.data, value.length));
}

bool
database_holds_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII;
}

Text
text_from_server(const char *data, int length)
{
	const char *converted = pg_server_to_any(data, length, PG_UTF8);

	return converted == data ? (Text){data, length} : text_of(converted);
}

Text
text_from_datum(Datum datum)
{
	Text value = bytes_from_datum(datum);

	return text_from_server(value.data, value.length);
}

Datum
text_to_datum(Text value)
{
	if (GetDatabaseEncoding() == PG_UTF8)
		return bytes_to_datum(value);

	const char *converted = pg_any_to_server(value.data, value.length, PG_UTF8);

	return bytes_to_datum(converted == value.data ? value : text_of(converted));
}

bool
text_is_name(Text value)
{
	return value.length >= 1 && value.length <= MAX_ITEM_BYTES &&
	       pg_verify_mbstr(PG_UTF8, value.data, value.length, true);
}

bool
datum_is_name(Datum datum)
{
	Text value = bytes_from_datum(datum);
	int encoding = GetDatabaseEncoding();
	char utf8[MAX_ITEM_BYTES * 2 * MAX_CONVERSION_GROWTH + 1];

	if (database_holds_utf8())
		return text_is_name(value);

	/* The conversion stops short at a character that UTF-8 lacks, or when the buffer is full. */
	int converted = pg_do_encoding_conversion_buf(FindDefaultConversionProc(encoding, PG_UTF8),
	                                              encoding, PG_UTF8, (uint8 *) value.data,
	                                              value.length, (uint8 *) utf8, sizeof(utf8), true);

	return converted == value.length && text_is_name(text_of(utf8));
}

void
replace_invalid_bytes(char *string)
{
	char *end = string + strlen(string);

	while (string < end)
	{
		string += pg_encoding_verifymbstr(GetDatabaseEncoding(), string, (int) (end - string));
		if (string < end)
			*string++ = '?';
	}
}

char *
topic_phrase(const char *topic, const char *cluster)
{
	return *cluster ? psprintf("topic \"%s\" on cluster \"%s\"", topic, cluster)
	                : psprintf("topic \"%s\"", topic);
}

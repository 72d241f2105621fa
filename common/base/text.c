/* Conversions between Text and SQL values. */
#include "postgres.h"

#include "access/htup_details.h"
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

Text
text_from_datum(Datum datum)
{
	Text value = bytes_from_datum(datum);
	const char *converted = pg_server_to_any(value.data, value.length, PG_UTF8);

	return converted == value.data ? value : text_of(converted);
}

Datum
text_to_datum(Text value)
{
	if (GetDatabaseEncoding() == PG_UTF8)
		return bytes_to_datum(value);

	const char *converted = pg_any_to_server(value.data, value.length, PG_UTF8);

	return bytes_to_datum(converted == value.data ? value : text_of(converted));
}

/* Looks up the names of items. */
#include "postgres.h"

#include "utils/array.h"

#include "common/storage/item_names.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"

static Rows
read_names(const RankingList *list, const Text *items, int64 count)
{
	Datum *values = palloc(count * sizeof(Datum));

	for (int64 i = 0; i < count; i++)
		values[i] = text_to_datum(items[i]);

	ArrayType *array = construct_array(values, (int) count, TEXTOID, -1, false, TYPALIGN_INT);

	query_insist_on_indexes();
	return query_active("SELECT (SELECT name FROM ranking.items WHERE board = $1 AND item = u.item)"
	                    " FROM unnest($2) WITH ORDINALITY u (item, n) ORDER BY n",
	                    ARG_STRING(list_of_items(list)->name),
	                    ARG(TEXTARRAYOID, PointerGetDatum(array)));
}

NullableDatum *
item_names_load(const RankingList *list, const Text *items, int64 count)
{
	NullableDatum *names = palloc_extended(count * sizeof(NullableDatum), MCXT_ALLOC_HUGE);
	bool readable = table_try_lock(extension_table("items"), AccessShareLock);
	Rows rows = readable ? read_names(list, items, count) : (Rows){0};

	for (int64 i = 0; i < count; i++)
		names[i] = readable ? (NullableDatum){rows_datum(rows, i, 0), rows_null(rows, i, 0)}
		                    : (NullableDatum){.isnull = true};
	return names;
}

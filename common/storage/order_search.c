/* Reads only the nodes on the keys' paths, and of those only the chunks whose checks match. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "common/storage/order_nodes.h"
#include "common/storage/order_search.h"

#define MAX_KEY_BYTES (16 * 1024 * 1024)
#define NODES_AT_ONCE 64

/* A key's check serves as its hash, so that a check alone can be looked for. */
static inline uint64
hash_of_check(const uint8 *check)
{
	uint32 hash;

	memcpy(&hash, check, CHECK_BYTES);
	return hash;
}

void
order_keys_init(ItemTable *keys)
{
	items_init(keys, sizeof(KeyEntries));
}

KeyEntries *
order_keys_add(ItemTable *keys, const OrderKey *key)
{
	Text text = {(const char *) key, sizeof(OrderKey)};

	return items_value(keys, items_enter(keys, text, 0, hash_of_check(check_of(key))));
}

uint32
order_keys_number(const ItemTable *keys, const OrderKey *key)
{
	Text text = {(const char *) key, sizeof(OrderKey)};

	return items_find(keys, text, 0, hash_of_check(check_of(key)));
}

KeyEntries *
order_keys_find(const ItemTable *keys, const OrderKey *key)
{
	uint32 number = order_keys_number(keys, key);

	return number != NO_ENTRY ? items_value(keys, number) : NULL;
}

/* One call of order_tree_find. */
typedef struct Search
{
	const OrderView *view;
	OrderEntryKind kind;
	ItemTable *keys;
	MemoryContext context; /* of the results */
	Entries found;
} Search;

static void
search_entries(Search *search, Unpacker from)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);
	OrderEntry entry;

	while (entries_next(&from, &entry))
	{
		if (entry.kind != search->kind || entry.kept_from < search->view->horizon)
			continue;

		KeyEntries *wanted = order_keys_find(search->keys, &entry.key);

		if (wanted == NULL || wanted->is_cut)
			continue;
		if (wanted->may_cut)
			wanted->bytes += (int32) sizeof(entry) + entry.body.length;
		wanted->is_cut = wanted->bytes > MAX_KEY_BYTES;
		entry.body.data = memcpy(palloc(entry.body.length), entry.body.data, entry.body.length);
		add_entry(&search->found, &entry);
	}
	MemoryContextSwitchTo(caller);
}

static bool
has_wanted_check(const Search *search, Unpacker checks)
{
	for (; checks.next + CHECK_BYTES <= checks.end; checks.next += CHECK_BYTES)
		if (items_prefetch_entry(search->keys, 0, hash_of_check(checks.next)) != NO_ENTRY)
			return true;
	return false;
}

/* With = ANY, a plan made while the table was empty would read the whole tree and filter it. */
static void
search_nodes(Search *search, Datum *nodes, int count)
{
	MemoryContext caller = begin_scratch();
	ArrayType *array = construct_array(nodes, count, INT4OID, sizeof(int32), true, TYPALIGN_INT);
	Rows rows =
		query_fresh("SELECT checks, entries FROM unnest($3) wanted, LATERAL ("
	                "    SELECT checks, entries FROM ranking._order_chunk"
	                "    WHERE board_id = $1 AND kind = $2 AND node = wanted OFFSET 0) chunks",
	                ARG_INT32(search->view->board->id), ARG_INT32(search->kind),
	                ARG(INT4ARRAYOID, PointerGetDatum(array)));

	for (int64 i = 0; i < rows.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (has_wanted_check(search, open_column(rows, i, 0)))
			search_entries(search, open_column(rows, i, 1));
		MemoryContextReset(CurrentMemoryContext);
	}
	rows_free(rows);
	end_scratch(caller);
}

/* Searches each node that is on the path of any key, up to the last that has chunks. */
static void
search_paths(Search *search, int32 last_node)
{
	bool *is_listed = palloc0(last_node + 1);
	int last_depth = depth_of(last_node);
	Datum nodes[NODES_AT_ONCE];
	int count = 0;

	for (uint32 i = 0; i < search->keys->count; i++)
		for (int depth = last_depth; depth >= 0; depth--)
		{
			int32 node =
				first_node(depth) + (int32) prefix_of(order_keys_key(search->keys, i), depth);

			if (node > last_node)
				continue;
			if (is_listed[node])
				break;
			is_listed[node] = true;
			nodes[count++] = Int32GetDatum(node);
			if (count < NODES_AT_ONCE)
				continue;
			search_nodes(search, nodes, count);
			count = 0;
		}
	if (count > 0)
		search_nodes(search, nodes, count);
	pfree(is_listed);
}

void
order_tree_find(const OrderView *view, OrderEntryKind kind, ItemTable *keys)
{
	Search search = {view, kind, keys, CurrentMemoryContext};

	if (keys->count == 0)
		return;

	Rows last =
		query_fresh("SELECT max(node) FROM ranking._order_chunk WHERE board_id = $1 AND kind = $2",
	                ARG_INT32(view->board->id), ARG_INT32(kind));

	if (!rows_null(last, 0, 0))
		search_paths(&search, rows_int32(last, 0, 0));
	search_entries(&search, entries_open(view->journaled));

	uint32 count = entries_cancel(search.found.array, search.found.count);

	for (OrderEntry *entry = search.found.array; count > 0; entry++, count--)
	{
		KeyEntries *wanted = order_keys_find(keys, &entry->key);

		if (!entry->is_removal && !wanted->is_cut)
			wanted->entries = lappend(wanted->entries, entry);
	}
}

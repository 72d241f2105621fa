/* The item table, against an array. */
#include "postgres.h"

#include "common/base/heap.h"
#include "common/base/items.h"
#include "test/unit/unit.h"

#define TAGS 3

/* Items differ at their end, and their lengths lie on both sides of what an entry can hold. */
static Text
item_named(int name, char *room)
{
	int width = name % 50 == 0 ? MAX_ITEM_BYTES : name % 20;

	return (Text){room, snprintf(room, MAX_ITEM_BYTES + 1, "%0*d", width, name)};
}

static void
fill_and_check(ItemTable *table, int names, uint64 hash_mask)
{
	uint32 *numbers = palloc(names * TAGS * sizeof(uint32));
	int32 *visits = palloc0(names * TAGS * sizeof(int32));
	uint32 count = 0;
	char room[MAX_ITEM_BYTES + 1];

	for (int step = 0; step < 5 * names; step++)
	{
		int key = (int) random_between(0, names * TAGS - 1);
		Text item = item_named(key / TAGS, room);
		uint64 hash = item_hash(item) & hash_mask;

		items_prefetch_entry(table, key % TAGS, hash);
		if (visits[key] == 0)
			numbers[key] = count++;
		assert_int_equal(items_enter(table, item, key % TAGS, hash), numbers[key]);
		assert_int_equal((*(int32 *) items_value(table, numbers[key]))++, visits[key]++);
	}
	assert_int_equal(table->count, count);
	for (int key = 0; key < names * TAGS; key++)
		if (visits[key] > 0)
			assert_true(text_equal(items_text(table, numbers[key]), item_named(key / TAGS, room)));
}

static void
entries_are_numbered_in_order_and_keep_their_values(void **state)
{
	int64 bytes = heap_bytes();
	ItemTable table;

	items_init_in(&table, HEAP, sizeof(int32));
	fill_and_check(&table, 5000, PG_UINT64_MAX);
	items_clear(&table);
	fill_and_check(&table, 8000, PG_UINT64_MAX);
	items_free(&table);
	assert_int_equal(heap_bytes(), bytes);
}

static void
items_with_the_same_hash_stay_apart(void **state)
{
	ItemTable table;

	items_init(&table, sizeof(int32));
	fill_and_check(&table, 300, 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_are_numbered_in_order_and_keep_their_values),
		cmocka_unit_test(items_with_the_same_hash_stay_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

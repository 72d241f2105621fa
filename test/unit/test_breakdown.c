/* Combinations and breakdowns, against an array of sums. */
#include "postgres.h"

#include "common/scoring/breakdown.h"
#include "common/scoring/combination.h"
#include "test/unit/unit.h"

#define COMBINATIONS 40
#define ITEMS 300

static const Board board = {.attribute_count = 3,
                            .attributes = {{1, "country"}, {7, "age"}, {255, "platform"}}};

static void
a_combination_keeps_the_values_that_fit(void **state)
{
	char longest[MAX_ATTRIBUTE_BYTES + 1] = {0};
	char buffer[MAX_COMBINATION_BYTES];
	Text values[] = {text_of("KR"), {longest, sizeof(longest)}, {longest, MAX_ATTRIBUTE_BYTES}};
	Text combination = combination_pack(&board, values, buffer);
	Board later = {.attribute_count = 2, .attributes = {{1, "country"}, {7, "age"}}};

	assert_true(text_equal(combination_value(combination, 1), values[0]));
	assert_null(combination_value(combination, 7).data);
	assert_true(text_equal(combination_value(combination, 255), values[2]));
	assert_true(combination_is_current(&board, combination));
	assert_false(combination_is_current(&later, combination));

	/* A value that is cut short is not read past its end. */
	combination.length--;
	assert_null(combination_value(combination, 255).data);
	assert_int_equal(combination_pack(&board, (Text[]){{0}, {"", 0}, {0}}, buffer).length, 0);
}

typedef int64 Lines[COMBINATIONS][ITEMS];

/* Combination 0 has many more entries than the others, and some entries cancel out. */
static Text
random_breakdown(Lines lines)
{
	BreakdownTally tally = {0};
	ByteBuffer breakdown = {CurrentMemoryContext};

	for (int i = (int) random_bits(11); i > 0; i--)
	{
		uint8 combination = random_bits(1) ? 0 : random_between(0, COMBINATIONS - 1);
		uint16 item = random_between(0, combination == 0 ? ITEMS - 1 : 1);
		ChunkEntry entry = {{(char *) &item, sizeof(item)}, 1, plain_total(random_between(-1, 2))};

		breakdown_tally_add(
			&tally, breakdown_tally_number(&tally, (Text){(char *) &combination, 1}), &entry);
		lines[combination][item] += entry.total.lines;
		if (random_bits(9) == 0)
			breakdown_tally_pack(&tally, &breakdown);
	}
	breakdown_tally_pack(&tally, &breakdown);
	assert_int_equal(breakdown_tally_bytes(&tally), 0);
	return buffer_text(&breakdown);
}

static void
a_sum_has_each_total_once(void **state)
{
	for (int run = 0; run < 50; run++)
	{
		Lines expected = {0}, found = {0};
		Text breakdowns[] = {random_breakdown(expected), {0}, random_breakdown(expected)};
		BreakdownReader reader = breakdown_open(breakdown_sum(breakdowns, lengthof(breakdowns)));
		BreakdownPart part;
		ChunkEntry entry;
		uint16 item;

		while (breakdown_next(&reader, &part))
			for (ChunkReader chunk = chunk_open(part.chunk); chunk_next(&chunk, &entry);)
			{
				memcpy(&item, entry.item.data, sizeof(item));
				assert_int_equal(found[(uint8) part.combination.data[0]][item], 0);
				found[(uint8) part.combination.data[0]][item] = entry.total.lines;
			}
		assert_memory_equal(found, expected, sizeof(Lines));
	}
}

static void
damage_is_noticed(void **state)
{
	assert_raises(breakdown_sum(&(Text){"\x7f", 1}, 1), "version");
	assert_raises(breakdown_sum(&(Text){"\1\1a\5b", 5}, 1), "damaged");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_combination_keeps_the_values_that_fit),
		cmocka_unit_test(a_sum_has_each_total_once),
		cmocka_unit_test(damage_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

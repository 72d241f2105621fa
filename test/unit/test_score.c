/* Scores, against GMP's integers. */
#include "postgres.h"

#include <gmp.h>
#include <math.h>

#include "common/scoring/chunk.h"
#include "common/scoring/quotient.h"
#include "common/scoring/scoring.h"
#include "test/unit/unit.h"

#define ITEMS 200
#define SIGNALS 4

/* One column of scores, and the same scores in GMP, in units of 10^-18. */
typedef struct Ledger
{
	Signal signals[SIGNALS];
	SignalWeights weights[SIGNALS];
	Board board;
	RankingList list;
	ItemTable items;
	Column column;
	mpz_t expected[ITEMS];
} Ledger;

/* Quotients need the server's numerics, so the system tests cover rates and rising scores. */
double
quotient_round(Score dividend, Score divisor)
{
	abort();
}

double
root_quotient_round(Score dividend, Score square)
{
	abort();
}

static void
set_int128(mpz_t number, int128 value)
{
	mpz_set_si(number, (long) (value >> 64));
	mpz_mul_2exp(number, number, 64);
	mpz_add_ui(number, number, (uint64) value);
}

/* Small and large magnitudes are equally likely. */
static int128
random_signed(int most_bits)
{
	int bits = (int) random_between(0, most_bits);
	int128 size = (int128) random_bits(Max(bits - 64, 0)) << 64 | random_bits(Min(bits, 64));

	return random_bits(1) ? -size : size;
}

static Text
item_named(int item)
{
	return text_of(psprintf("item %d", item));
}

static Ledger *
new_ledger(void)
{
	Ledger *ledger = palloc0(sizeof(Ledger));

	for (int i = 0; i < SIGNALS; i++)
	{
		ledger->signals[i] = (Signal){.id = i + 1};
		ledger->weights[i] = (SignalWeights){1 << MEASURE_TOTAL, {1}};
	}
	ledger->board = (Board){.signal_count = SIGNALS, .signals = ledger->signals};
	ledger->list = (RankingList){&ledger->board, .weights = ledger->weights};
	ledger->column = (Column){CurrentMemoryContext, &ledger->list};
	items_init(&ledger->items, 0);
	for (int item = 0; item < ITEMS; item++)
	{
		assert_int_equal(items_number(&ledger->items, item_named(item)), item);
		mpz_init(ledger->expected[item]);
	}
	return ledger;
}

/* Scores a chunk that has one total for each of the first `count` items. */
static void
add_totals(Ledger *ledger, int signal, const int128 *sums, int count, int64 factor, bool carried)
{
	Scoring scoring = {&ledger->board, &ledger->items};
	ItemTable totals;
	mpz_t product;

	scoring_add_term(&scoring, &ledger->column,
	                 (Term){.factor = factor, .kind = carried ? TERM_CARRIED : TERM_OWN});
	mpz_init(product);
	totals_init(&totals);
	for (int item = 0; item < count; item++)
	{
		ChunkEntry entry = {item_named(item), signal, {sums[item], 1}};

		totals_add(&totals, &entry, item_hash(entry.item));
		set_int128(product, sums[item]);
		mpz_mul_si(product, product, signal <= SIGNALS ? ledger->weights[signal - 1].of[0] : 0);
		mpz_addmul_ui(ledger->expected[item], product, factor);
	}
	score_chunk(totals_pack(&totals), &scoring);
	mpz_clear(product);
}

static void
fill_at_random(Ledger *ledger, int chunks, int total_bits)
{
	int128 sums[ITEMS];

	for (int i = 0; i < SIGNALS; i++)
		ledger->weights[i].of[0] = (int64) random_signed(40);
	for (int chunk = 0; chunk < chunks; chunk++)
	{
		for (int item = 0; item < ITEMS; item++)
			sums[item] = random_signed(total_bits);
		add_totals(ledger, (int) random_between(1, SIGNALS), sums, ITEMS,
		           random_between(1, MILLION), false);
	}
}

/* The distance from a double to a number of millionths. */
static void
set_error(mpq_t error, double value, const mpz_t millionths)
{
	mpq_t exact;

	mpq_init(exact);
	mpq_set_num(exact, millionths);
	mpz_set_ui(mpq_denref(exact), MILLION);
	mpq_canonicalize(exact);
	mpq_set_d(error, value);
	mpq_sub(error, error, exact);
	mpq_abs(error, error);
	mpq_clear(exact);
}

/* Rounded to six decimals, halves away from zero; and no other double is nearer to that. */
static void
assert_rounded(double score, const mpz_t exact)
{
	mpz_t millionths;
	mpq_t error, other;

	mpz_init_set_si(millionths, mpz_sgn(exact) * MILLION * MILLION / 2);
	mpz_add(millionths, millionths, exact);
	mpz_tdiv_q_ui(millionths, millionths, MILLION * MILLION);
	mpq_inits(error, other, NULL);
	set_error(error, score, millionths);
	for (int side = -1; side <= 1; side += 2)
	{
		set_error(other, nextafter(score, side * HUGE_VAL), millionths);
		if (mpq_cmp(other, error) < 0)
			fail_msg("%s millionths became %.17g", mpz_get_str(NULL, 10, millionths), score);
	}
	mpq_clears(error, other, NULL);
	mpz_clear(millionths);
}

static void
sums_are_exact_and_are_rounded_once(void **state)
{
	mpz_t actual;

	mpz_init(actual);
	for (int total_bits = 4; total_bits <= 100; total_bits += 4)
	{
		Ledger *ledger = new_ledger();

		fill_at_random(ledger, (int) random_between(1, 8), total_bits);
		for (int item = 0; item < ITEMS; item++)
		{
			const Cell *cell = &ledger->column.cells[item];
			double score;

			set_int128(actual, cell->sum.high);
			mpz_mul_2exp(actual, actual, 64);
			mpz_add_ui(actual, actual, cell->sum.low);
			assert_int_equal(mpz_cmp(actual, ledger->expected[item]), 0);
			assert_true(column_ranks(&ledger->column, item, &score));
			assert_rounded(score, ledger->expected[item]);
		}
	}
}

static void
scores_compare_as_their_exact_values_do(void **state)
{
	Ledger *ledger = new_ledger();

	fill_at_random(ledger, 1, 40);
	for (int a = 0; a < ITEMS; a++)
		for (int b = 0; b < ITEMS; b++)
		{
			int order = mpz_cmp(ledger->expected[a], ledger->expected[b]);

			assert_int_equal(
				score_compare(&ledger->column.cells[a].sum, &ledger->column.cells[b].sum),
				(order > 0) - (order < 0));
		}
}

/* The last pair has no bits in the low word, so negating it must carry into the high one. */
static void
halves_round_away_from_zero_and_carry_alone_ranks_only_if_it_shows(void **state)
{
	const int128 half = MILLION * MILLION / 2;
	const int128 sums[] = {
		half, -half, half - 1, 1 - half, 0, (int128) 1 << 64, -((int128) 1 << 64)};
	const double expected[] = {0.000001, -0.000001, 0, 0, 0, 18.446744, -18.446744};
	Ledger *ledger = new_ledger();

	add_totals(ledger, 1, sums, lengthof(sums), 1, true);
	for (size_t item = 0; item < lengthof(sums); item++)
	{
		double score;

		assert_int_equal(column_ranks(&ledger->column, item, &score), expected[item] != 0);
		assert_memory_equal(&score, &expected[item], sizeof(double));
	}
}

static void
a_line_ranks_an_item_at_zero_unless_its_signal_was_dropped(void **state)
{
	const int128 sums[] = {0, MILLION};
	Ledger *ledger = new_ledger();
	double score;

	add_totals(ledger, 1, sums, 1, MILLION, false);
	add_totals(ledger, SIGNALS + 1, sums, 2, MILLION, false);
	assert_true(column_ranks(&ledger->column, 0, &score));
	assert_true(score == 0);
	assert_false(column_ranks(&ledger->column, 1, &score));
}

static void
a_chunk_of_an_unknown_version_is_not_scored(void **state)
{
	Ledger *ledger = new_ledger();
	Scoring scoring = {&ledger->board, &ledger->items};

	assert_raises(score_chunk(text_of("\x7f"), &scoring), "version");
}

static void
a_changed_item_is_listed_once(void **state)
{
	const int128 sums[] = {1, 2, 3};
	Ledger *ledger = new_ledger();

	ledger->column.tracks_changes = true;
	add_totals(ledger, 1, sums, 2, MILLION, false);
	add_totals(ledger, 2, sums, 3, MILLION, false);
	assert_int_equal(ledger->column.change_count, 3);
	assert_memory_equal(ledger->column.changes, ((uint32[]){0, 1, 2}), 3 * sizeof(uint32));
}

static void
an_item_whose_lines_are_taken_back_is_unranked(void **state)
{
	Ledger *ledger = new_ledger();
	Scoring scoring = {&ledger->board, &ledger->items};
	ByteBuffer chunk = {CurrentMemoryContext};
	double score;

	add_totals(ledger, 1, (int128[]){0}, 1, MILLION, false);
	chunk_append(&chunk, &(ChunkEntry){item_named(0), 1, {.lines = -1}});
	scoring_add_term(&scoring, &ledger->column, (Term){.factor = MILLION});
	assert_true(column_ranks(&ledger->column, 0, &score));
	score_chunk(buffer_text(&chunk), &scoring);
	assert_false(column_ranks(&ledger->column, 0, &score));
}

/* Only item 0 is in a group at first, and all of them are moved about after they have scored. */
static void
a_group_is_the_sum_of_its_present_items(void **state)
{
	Ledger *ledger = new_ledger();
	ItemTable groups;
	Grouping grouping = {CurrentMemoryContext, &ledger->items, &groups};
	Column members = ledger->column;
	mpz_t expected;
	double score;

	items_init(&groups, 0);
	for (int group = 0; group < 3; group++)
		items_number(&groups, item_named(group));
	ledger->column.grouping = &grouping;
	ledger->column.members = &members;
	grouping_put(&grouping, 0, 2);
	fill_at_random(ledger, 4, 60);
	for (int move = 0; move < 5 * ITEMS; move++)
	{
		uint32 item = random_between(0, ITEMS - 1);
		uint32 group = (uint32) random_between(-1, 2);

		column_regroup(&ledger->column, item, grouping_find(&grouping, item), group);
		grouping_put(&grouping, item, group);
	}
	for (uint32 group = 0; group < 3; group++)
	{
		mpz_init(expected);
		for (int item = 0; item < ITEMS; item++)
			if (grouping_find(&grouping, item) == group)
				mpz_add(expected, expected, ledger->expected[item]);
		assert_true(column_ranks(&ledger->column, group, &score));
		assert_rounded(score, expected);
		mpz_clear(expected);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_are_exact_and_are_rounded_once),
		cmocka_unit_test(scores_compare_as_their_exact_values_do),
		cmocka_unit_test(halves_round_away_from_zero_and_carry_alone_ranks_only_if_it_shows),
		cmocka_unit_test(a_line_ranks_an_item_at_zero_unless_its_signal_was_dropped),
		cmocka_unit_test(a_chunk_of_an_unknown_version_is_not_scored),
		cmocka_unit_test(a_changed_item_is_listed_once),
		cmocka_unit_test(an_item_whose_lines_are_taken_back_is_unranked),
		cmocka_unit_test(a_group_is_the_sum_of_its_present_items),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Turns a column's sums into scores, and does all else to it but add totals. */
#include "postgres.h"

#include "common/scoring/column.h"
#include "common/scoring/quotient.h"

static void
fit_seconds(Column *column, uint32 old_capacity)
{
	if (list_has_second_sum(column->list) && column->capacity > 0)
		column->seconds =
			array_resize(column->context, column->seconds, old_capacity * sizeof(Score),
		                 column->capacity * sizeof(Score));
}

void
column_reserve(Column *column, uint32 count)
{
	uint32 old_capacity = column->capacity;

	if (likely(count <= old_capacity))
		return;
	array_reserve(column->context, column->cells, column->capacity, count);
	fit_seconds(column, old_capacity);
}

void
column_note_change(Column *column, uint32 item)
{
	if (item >= column->capacity || column->cells[item].changed)
		return;
	column->cells[item].changed = true;
	array_reserve(column->context, column->changes, column->change_capacity,
	              column->change_count + 1);
	column->changes[column->change_count++] = item;
}

static bool
reaches_minimum(const Column *column, uint32 item)
{
	Score minimum = score_of_millionths(column->list->minimum);
	const Score *sum = column->list->carry > 0 ? &column->seconds[item] : &column->cells[item].sum;

	return score_compare(sum, &minimum) >= 0;
}

static bool
rate_score(const RankingList *list, Score sum, Score denominator, double *score)
{
	score_add_product(&denominator, list->prior, UNITS_PER_MILLIONTH);
	if (score_sign(&denominator) <= 0)
		return false;
	*score = quotient_round(sum, denominator);
	return true;
}

/*
 * The score is (sum - expected) / sqrt(max(expected, 0) + prior), where expected is earlier / n.
 * Both sides of that quotient are multiplied by n here, which keeps them whole.
 */
static bool
rising_score(const RankingList *list, Score sum, Score earlier, double *score)
{
	int n = list->rising;
	Score excess = {0};
	Score square = score_of_millionths((int128) list->prior * n * n);

	score_add_multiple(&excess, sum, n);
	score_add_multiple(&excess, earlier, -1);
	if (score_sign(&earlier) > 0)
		score_add_multiple(&square, earlier, n);
	if (score_sign(&excess) <= 0 || score_sign(&square) <= 0)
		return false;
	*score = root_quotient_round(excess, square);
	return true;
}

bool
column_ranks(const Column *column, uint32 item, double *score)
{
	const RankingList *list = column->list;

	if (item >= column->capacity || (list->has_minimum && !reaches_minimum(column, item)))
		return false;

	const Cell *cell = &column->cells[item];

	if (list->per == NULL && list->rising == 0)
		*score = score_round(cell->sum);
	else if (!(list->per != NULL ? rate_score : rising_score)(list, cell->sum,
	                                                          column->seconds[item], score))
		return false;
	return cell->lines != 0 || *score != 0;
}

bool
column_is_blank(const Column *column, uint32 item)
{
	if (item >= column->capacity)
		return true;

	const Cell *cell = &column->cells[item];

	return cell->lines == 0 && !cell->changed && cell->mark == 0 && score_sign(&cell->sum) == 0 &&
	       (column->seconds == NULL || score_sign(&column->seconds[item]) == 0);
}

void
column_clear(Column *column)
{
	for (uint32 item = 0; item < column->capacity; item++)
	{
		column->cells[item].sum = (Score){0};
		column->cells[item].lines = 0;
	}
	array_free(column->context, column->seconds);
	column->seconds = NULL;
	fit_seconds(column, 0);
}

static void
add_member(Column *column, uint32 item, uint32 group, int sign)
{
	const Column *members = column->members;

	if (group == NO_GROUP)
		return;
	column_reserve(column, group + 1);
	score_add_multiple(&column->cells[group].sum, members->cells[item].sum, sign);
	column->cells[group].lines += members->cells[item].lines * sign;
	if (column->seconds != NULL)
		score_add_multiple(&column->seconds[group], members->seconds[item], sign);
	if (column->tracks_changes)
		column_note_change(column, group);
}

void
column_regroup(Column *column, uint32 item, uint32 from, uint32 to)
{
	if (column_is_blank(column->members, item))
		return;
	add_member(column, item, from, -1);
	add_member(column, item, to, 1);
}

void
column_renumber(Column *column, const uint32 *numbers, uint32 old_count, uint32 new_count)
{
	Column old = *column;

	*column = (Column){old.context, old.list, old.grouping, old.members,
	                   .tracks_changes = old.tracks_changes};
	column_reserve(column, Min(new_count, old.capacity));
	for (uint32 item = 0; item < Min(old_count, old.capacity); item++)
	{
		uint32 number = numbers[item];

		if (number == NO_ENTRY)
			continue;
		column->cells[number] = old.cells[item];
		column->cells[number].changed = false;
		if (old.seconds != NULL)
			column->seconds[number] = old.seconds[item];
		if (old.cells[item].changed)
			column_note_change(column, number);
	}
	array_free(old.context, old.cells);
	array_free(old.context, old.seconds);
	array_free(old.context, old.changes);
}

/* Staging and the tally together, against arrays of sums. */
#include "postgres.h"

#include "test/unit/unit.h"
#include "worker/count/staging.h"

#define HOURS 300 /* more than the tally caches */
#define FIRST_HOURLY 30
#define ITEMS 26
#define IDS 20000

/* India's hours begin at half past in UTC. */
#define OFFSET_SECONDS 19800
#define MIDNIGHT (9000 * USECS_PER_DAY - OFFSET_SECONDS * USECS_PER_SEC)

static const Zone zone = {1, &(Transition){0, OFFSET_SECONDS}};
static Signal signals[] = {{.id = 3}, {.id = 5}};
static const Board board = {.zone = &zone, .signal_count = 2, .signals = signals};

Bitmapset *
bms_add_member(Bitmapset *set, int member)
{
	return set;
}

/* What has been staged and not yet taken. A day's total is kept under its first hour. */
typedef struct Model
{
	Total totals[2][HOURS][ITEMS][2];
	bool seen[IDS];
	int64 new_ids;
	OutcomeCounts outcomes;
} Model;

/* An id decides its event's item and signal, as a redelivery has the same ones. */
static void
stage_event(Staging *staging, Tally *tally, Model *model)
{
	int id = (int) random_between(0, IDS - 1);
	int hour = (int) random_between(0, random_bits(1) ? HOURS - 1 : FIRST_HOURLY + 1);
	bool has_id = random_bits(1);
	int64 value = (id % 3 == 0 ? id % 19 - 9 : 1) * MILLION;
	Line line = {{&"abcdefghijklmnopqrstuvwxyz"[id % ITEMS], 1}, value, value, 7, id % 5 == 0};
	Event event = {.id = {has_id ? (const char *) &id : NULL, sizeof(id)},
	               .signal = &signals[id / ITEMS % 2],
	               .at =
	                   MIDNIGHT + hour * USECS_PER_HOUR + (random_bits(1) ? USECS_PER_HOUR - 1 : 0),
	               .line_count = 1,
	               .lines = &line};

	staging_add(staging, &event, tally_bucket(tally, event.at), false);
	staging_end_message(staging);
	if (has_id && model->seen[id])
	{
		model->outcomes.duplicates++;
		return;
	}

	bool hourly = hour >= FIRST_HOURLY;
	Total *total =
		&model->totals[hourly][hourly ? hour : hour / 24 * 24][id % ITEMS][id / ITEMS % 2];

	total->sum += line.value;
	total->lines++;
	total->quantity += line.units;
	total->amount += line.has_amount ? line.amount : 0;
	total->unpriced += !line.has_amount;
	model->seen[id] |= has_id;
	model->new_ids += has_id;
	model->outcomes.counted++;
}

static void
subtract_window(Model *model, const WindowCounts *counts)
{
	int64 hour = (counts->start - MIDNIGHT) / USECS_PER_HOUR;
	ChunkReader reader = chunk_open(counts->chunk);
	ChunkEntry entry;

	assert_int_equal(counts->start, MIDNIGHT + hour * USECS_PER_HOUR);
	while (chunk_next(&reader, &entry))
	{
		Total *total = &model->totals[counts->unit == PERIOD_HOUR][hour][*entry.item.data - 'a']
		                             [entry.signal == 5];

		total->sum -= entry.total.sum;
		total->lines -= entry.total.lines;
		total->quantity -= entry.total.quantity;
		total->amount -= entry.total.amount;
		total->unpriced -= entry.total.unpriced;
	}
	model->new_ids -= counts->ids.length / FINGERPRINT_BYTES;
	heap_free((char *) counts->chunk.data);
	heap_free((char *) counts->ids.data);
}

static void
take_and_check(Staging *staging, Tally *tally, Model *model)
{
	Bitmapset *used = NULL;
	OutcomeCounts outcomes = staging_take(staging, &used);
	const Total *totals = &model->totals[0][0][0][0];
	ListCell *cell;

	assert_memory_equal(&outcomes, &model->outcomes, sizeof(outcomes));
	model->outcomes = (OutcomeCounts){0};
	foreach (cell, tally_take(tally))
		subtract_window(model, lfirst(cell));
	assert_int_equal(model->new_ids, 0);
	for (Size i = 0; i < sizeof(model->totals) / sizeof(Total); i++)
		assert_true(total_is_zero(&totals[i]));
}

static void
every_event_is_taken_once_and_in_its_window(void **state)
{
	int64 bytes = heap_bytes();
	Model *model = palloc0(sizeof(Model));
	IdSet *ids = id_set_create();
	Tally tally = {&board, MIDNIGHT + FIRST_HOURLY * USECS_PER_HOUR, DT_NOEND};
	Staging staging;

	staging_init(&staging, &board, ids);
	for (int batch = 0; batch < 30; batch++)
	{
		for (int64 left = (int64) random_bits((int) random_between(0, 13)); left > 0; left--)
		{
			stage_event(&staging, &tally, model);
			if (random_bits(10) > 0)
				continue;
			staging_flush(&staging);
			tally_pack(&tally);
		}
		take_and_check(&staging, &tally, model);
		if (random_bits(1))
			tally_free(&tally);
	}
	tally_free(&tally);
	staging_free(&staging);
	id_set_free(ids);
	assert_int_equal(heap_bytes(), bytes);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_is_taken_once_and_in_its_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

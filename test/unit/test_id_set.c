/* The set of ids, against an array of flags. */
#include "postgres.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/heap.h"
#include "test/unit/unit.h"
#include "worker/count/id_set.h"

#define IDS 40000
#define CHECKS 400
#define THREADS 4

static Fingerprint
spread_id(int number)
{
	return fingerprint_of((Text){(const char *) &number, sizeof(number)}, 1, (LineHashes){0}, 7);
}

/* These all belong at either end of one shard, so their runs are long and wrap around. */
static Fingerprint
crowded_id(int number)
{
	return (Fingerprint){number % 2 ? PG_UINT32_MAX - number * 9999 : number * 9999, 0, number + 1};
}

static Text
bytes_of(const Fingerprint *id)
{
	return (Text){(const char *) id, sizeof(Fingerprint)};
}

/* added_by holds the number of the message that added each id, or 0 if it is absent. */
typedef struct Model
{
	Fingerprint (*id)(int number);
	int range;
	uint32 message;
	int64 count;
	uint32 added_by[IDS];
} Model;

static void
check_some(IdSet *set, Model *model)
{
	IdCheck checks[CHECKS];
	IdVerdict expected[CHECKS];
	int count = (int) random_between(1, CHECKS);
	int number = 0;

	model->message++;
	for (int i = 0; i < count; i++)
	{
		model->message += random_bits(1);
		if (random_bits(2))
			number = (int) random_between(0, model->range - 1);
		checks[i] = (IdCheck){model->id(number), model->message};
		expected[i] = model->added_by[number] == 0                ? ID_NEW
		              : model->added_by[number] == model->message ? ID_SIBLING
		                                                          : ID_DUPLICATE;
		if (expected[i] == ID_NEW)
			model->added_by[number] = model->message;
		model->count += expected[i] == ID_NEW;
	}
	id_set_check(set, checks, count);
	for (int i = 0; i < count; i++)
		assert_int_equal(checks[i].verdict, expected[i]);
}

static void
remove_some(IdSet *set, Model *model)
{
	for (int i = 0; i < 50; i++)
	{
		int number = (int) random_between(0, model->range - 1);
		Fingerprint id = model->id(number);

		id_set_remove(set, bytes_of(&id));
		model->count -= model->added_by[number] != 0;
		model->added_by[number] = 0;
	}
}

static void
follow_model(Fingerprint (*id)(int), int range, int64 expected)
{
	int64 bytes = heap_bytes();
	Model *model = palloc0(sizeof(Model));
	IdSet *set = id_set_create();

	model->id = id;
	model->range = range;
	id_set_expect(set, expected);
	for (int step = 0; step < 400; step++)
	{
		check_some(set, model);
		remove_some(set, model);
		assert_int_equal(id_set_count(set), model->count);
	}
	id_set_free(set);
	assert_int_equal(heap_bytes(), bytes);
}

static void
verdicts_hold_as_it_grows_and_shrinks(void **state)
{
	follow_model(spread_id, IDS, 0);
	follow_model(spread_id, IDS, 1000000);
}

static void
verdicts_hold_in_runs_that_wrap_around(void **state)
{
	follow_model(crowded_id, 200, 0);
}

static IdCheck
measured(int measures, uint32 message)
{
	IdCheck check = {spread_id(0), message};

	check.fingerprint.measures = measures;
	return check;
}

static IdVerdict
verdict_on(IdSet *set, int measures)
{
	IdCheck check = measured(measures, 0);

	id_set_check(set, &check, 1);
	return check.verdict;
}

static void
other_measures_are_a_change_unless_one_message_had_them(void **state)
{
	for (int count = 1; count < 100; count += 3)
	{
		IdSet *set = id_set_create(), *reloaded = id_set_create();
		IdCheck checks[100];

		for (int i = 0; i < count; i++)
			checks[i] = measured(i + 1, 1);
		id_set_check(set, checks, count);
		for (int i = 0; i < count; i++)
		{
			assert_in_range(checks[i].verdict, ID_NEW, ID_SIBLING);
			if (checks[i].verdict == ID_NEW)
				id_set_add(reloaded, bytes_of(&checks[i].fingerprint));
		}
		for (int i = 0; i < count; i++)
			assert_int_equal(verdict_on(reloaded, i + 1), ID_DUPLICATE);
		assert_int_equal(verdict_on(reloaded, 500), count <= 8 ? ID_CHANGED : ID_DUPLICATE);
		assert_int_equal(id_set_count(reloaded), Min(count, 9));
		for (int i = 0; i < count; i++)
			id_set_remove(set, bytes_of(&checks[i].fingerprint));
		assert_int_equal(id_set_count(set), 0);
		id_set_free(set);
		id_set_free(reloaded);
	}
}

static void
stored_ids_need_not_be_aligned(void **state)
{
	IdSet *set = id_set_create();
	char *stored = (char *) palloc(IDS * sizeof(Fingerprint) + 1) + 1;
	IdCheck checks[] = {{spread_id(0), 1}, {spread_id(IDS - 1), 2}};

	for (int i = 0; i < IDS; i++)
	{
		Fingerprint id = spread_id(i);

		memcpy(stored + i * sizeof(id), &id, sizeof(id));
	}
	id_set_add(set, (Text){stored, IDS * sizeof(Fingerprint)});
	assert_int_equal(id_set_count(set), IDS);
	id_set_remove(set, (Text){stored, (IDS - 1) * sizeof(Fingerprint)});
	assert_int_equal(id_set_count(set), 1);
	id_set_check(set, checks, 2);
	assert_int_equal(checks[0].verdict, ID_NEW);
	assert_int_equal(checks[1].verdict, ID_DUPLICATE);
}

typedef struct Race
{
	IdSet *set;
	pthread_barrier_t start;
	atomic_int wins[IDS];
} Race;

static void *
check_every_id(void *argument)
{
	Race *race = argument;
	IdCheck checks[CHECKS];

	for (int first = 0; first < IDS; first += CHECKS)
	{
		for (int i = 0; i < CHECKS; i++)
			checks[i] = (IdCheck){spread_id(first + i), i};
		pthread_barrier_wait(&race->start);
		id_set_check(race->set, checks, CHECKS);
		for (int i = 0; i < CHECKS; i++)
			race->wins[first + i] += checks[i].verdict != ID_DUPLICATE;
	}
	return NULL;
}

/* Meanwhile the main thread adds and forgets other ids, as the worker's does. */
static void
each_id_is_new_to_exactly_one_thread(void **state)
{
	Race *race = palloc0(sizeof(Race));
	pthread_t threads[THREADS];

	race->set = id_set_create();
	pthread_barrier_init(&race->start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, check_every_id, race), 0);
	for (int i = 0; i < IDS / 10; i++)
	{
		Fingerprint other = spread_id(IDS + i);

		id_set_expect(race->set, id_set_count(race->set));
		id_set_add(race->set, bytes_of(&other));
		id_set_remove(race->set, bytes_of(&other));
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < IDS; i++)
		assert_int_equal(race->wins[i], 1);
	assert_int_equal(id_set_count(race->set), IDS);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts_hold_as_it_grows_and_shrinks),
		cmocka_unit_test(verdicts_hold_in_runs_that_wrap_around),
		cmocka_unit_test(other_measures_are_a_change_unless_one_message_had_them),
		cmocka_unit_test(stored_ids_need_not_be_aligned),
		cmocka_unit_test(each_id_is_new_to_exactly_one_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Sightings, sets of users and their corrections together, against arrays of line counts. */
#include "postgres.h"

#include "common/scoring/chunk.h"
#include "test/unit/unit.h"
#include "worker/count/repeats.h"
#include "worker/count/sighting.h"

#define USERS 400
#define ITEMS 20

enum
{
	VIEW,
	ORDER,
	CANCEL,
	REFUND,
	SIGNALS
};

static Signal signals[SIGNALS] = {{.id = 1, .keeps_people = true, .value = VALUE_PEOPLE},
                                  {.id = 2, .keeps_people = true, .is_reversed = true},
                                  {.id = 3, .keeps_people = true, .reverses = 2},
                                  {.id = 4, .keeps_people = true, .reverses = 2}};
static const Board board = {.signal_count = SIGNALS, .signals = signals};

typedef struct Model
{
	int lines[ITEMS][USERS][SIGNALS];
	int64 people[ITEMS][SIGNALS]; /* as a tally counts them, plus the corrections */
	UserSet users;
	ByteBuffer records;
} Model;

/* Some lines are taken back before they were added, as when held counts come out of order. */
static void
add_sighting(Model *model, SightingBuffer *sightings)
{
	int item = (int) random_between(0, ITEMS - 1);
	int user = (int) random_between(0, USERS - 1);
	int signal = (int) random_between(0, SIGNALS - 1);
	Sighting sighting = {.user = user + 1,
	                     .lines = random_bits(2) > 0 ? 1 : -1,
	                     .signal = signal + 1,
	                     .lasting = random_bits(1),
	                     .item = {&"abcdefghijklmnopqrst"[item], 1}};

	for (int left = random_bits(9) > 0 ? 1 : 3 * MAX_RECORD_LINES; left > 0; left--)
	{
		sighting_append(sightings, &sighting, item_hash(sighting.item));
		model->lines[item][user][signal] += sighting.lines;
		model->people[item][signal] += sighting.lines;
	}
}

static void
count_batch(Model *model, int size)
{
	RepeatCheck check = {&board, 1, .users = {&model->users}};
	SightingBuffer sightings = {0};
	ChunkEntry entry;
	ListCell *cell;

	while (size-- > 0)
		add_sighting(model, &sightings);

	WindowCounts counts = {.sightings = buffer_text(&sightings.packed)};

	foreach (cell, repeats_correct(&check, &counts))
		for (ChunkReader reader = chunk_open(((WindowCounts *) lfirst(cell))->chunk);
		     chunk_next(&reader, &entry);)
		{
			model->people[*entry.item.data - 'a'][entry.signal - 1] += entry.total.people;
			assert_true(entry.total.sum ==
			            (entry.signal - 1 == VIEW) * entry.total.people * MILLION);
		}
	buffer_add(&model->records, counts.users.data, counts.users.length);
	buffer_add(&model->records, counts.lasting_users.data, counts.lasting_users.length);
	heap_free(sightings.packed.data);
}

static void
assert_people(const Model *model, int item)
{
	int64 people[SIGNALS] = {0};

	for (int user = 0; user < USERS; user++)
	{
		const int *lines = model->lines[item][user];
		int reversed = Max(lines[CANCEL], 0) + Max(lines[REFUND], 0);

		people[VIEW] += lines[VIEW] > 0;
		people[ORDER] += lines[ORDER] > 0 && lines[ORDER] >= reversed;
		people[lines[CANCEL] > 0 ? CANCEL : REFUND] += reversed > 0 && reversed >= lines[ORDER];
	}
	assert_memory_equal(people, model->people[item], sizeof(people));
}

static void
people_are_exact_in_any_order_and_after_loading(void **state)
{
	int64 bytes = heap_bytes();
	Model *model = palloc0(sizeof(Model));

	for (int batch = 0; batch < 40; batch++)
	{
		count_batch(model, (int) random_between(1, 3000));
		for (int item = 0; item < ITEMS; item++)
			assert_people(model, item);
		if (random_bits(2) > 0)
			continue;
		user_set_free(&model->users);
		user_set_add_records(&model->users, buffer_text(&model->records));
	}
	user_set_free(&model->users);
	heap_free(model->records.data);
	assert_int_equal(heap_bytes(), bytes);
}

static void
a_key_takes_at_most_24_bytes(void **state)
{
	int64 bytes = heap_bytes();
	UserSet users = {0};

	for (int64 keys = 1; keys <= 300000; keys++)
	{
		assert_int_equal(user_set_add(&users, user_key(keys, text_of("mug")), 1), 0);
		if (keys >= 10000)
			assert_true(heap_bytes() - bytes <= 24 * keys);
	}
	user_set_free(&users);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(people_are_exact_in_any_order_and_after_loading),
		cmocka_unit_test(a_key_takes_at_most_24_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

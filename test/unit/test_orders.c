/* Refunds, the versions of a row, and the entries that store both. */
#include "postgres.h"

#include "test/unit/unit.h"
#include "common/base/items.h"
#include "worker/orders/refunds.h"
#include "worker/orders/row.h"

#define ORDER 1
#define CANCEL 2
#define RETURN 3
#define ALL (-1)
#define MAX_EVENTS 8

static const Zone utc = {1, &(Transition){0, 0}};

static Line
sold(const char *item, int64 units, int64 amount)
{
	return (Line){text_of(item), amount, units * MILLION, amount, true, true};
}

static Line
asked(const char *item, int64 units)
{
	return (Line){text_of(item), .units = Max(units, 1) * MILLION, .has_quantity = units != ALL};
}

static KeptEvent
event_of(int signal, TimestampTz at, const char *id, Line *lines, int count)
{
	return (KeptEvent){.signal = signal,
	                   .reverses = signal == ORDER ? 0 : ORDER,
	                   .rule = VALUE_AMOUNT,
	                   .scale = MILLION,
	                   .has_time = true,
	                   .at = at,
	                   .has_order = true,
	                   .id = text_of(id),
	                   .lines = lines,
	                   .line_count = count};
}

static Refunds
settle(const KeptEvent *events, int count)
{
	const KeptEvent *pointers[MAX_EVENTS];

	for (int i = 0; i < count; i++)
		pointers[i] = &events[i];
	return refunds_of(pointers, count);
}

static void
thirds_of_an_amount_add_up_to_it(void **state)
{
	Line three = sold("mug", 3, 100), one = asked("mug", 1);
	KeptEvent events[] = {event_of(ORDER, 5, "", &three, 1), event_of(CANCEL, 1, "", &one, 1),
	                      event_of(CANCEL, 2, "", &one, 1), event_of(CANCEL, 3, "", &one, 1),
	                      event_of(CANCEL, 4, "", &one, 1)};
	Refunds refunds = settle(events, lengthof(events));

	assert_int_equal(refunds.count, 3);
	for (int i = 0; i < 3; i++)
	{
		assert_int_equal(refunds.array[i].line.amount, i == 1 ? 34 : 33);
		assert_int_equal(refunds.array[i].line.value, refunds.array[i].line.amount);
		assert_int_equal(refunds.array[i].is_partial, i < 2);
	}
}

static void
lines_go_in_order_of_time_and_id(void **state)
{
	Line lines[] = {sold("mug", 1, 10), sold("mug", 1, 20), sold("mug", 1, 30), asked("mug", 2)};
	KeptEvent events[] = {
		event_of(ORDER, 2, "a", &lines[0], 1), event_of(ORDER, 1, "c", &lines[1], 1),
		event_of(ORDER, 1, "b", &lines[2], 1), event_of(CANCEL, 0, "", &lines[3], 1)};
	Refunds refunds = settle(events, lengthof(events));

	assert_int_equal(refunds.count, 2);
	assert_ptr_equal(refunds.array[0].order, &events[2]);
	assert_ptr_equal(refunds.array[1].order, &events[1]);
}

static void
a_person_goes_with_the_last_line_of_an_item(void **state)
{
	Line lines[] = {sold("mug", 1, 10), sold("mug", 1, 20)}, one = asked("mug", 1);
	KeptEvent events[] = {event_of(ORDER, 0, "", lines, 2), event_of(CANCEL, 1, "", &one, 1),
	                      event_of(RETURN, 2, "", &one, 1)};

	assert_false(settle(events, 2).array[0].takes_person);
	assert_true(settle(events, 3).array[0].takes_person);
	assert_false(settle(events, 3).array[1].takes_person);
}

static void
a_reversal_with_no_order_stands_alone(void **state)
{
	Line all = asked("mug", ALL);
	KeptEvent events[] = {event_of(CANCEL, 0, "", &all, 1), event_of(ORDER, 0, "", NULL, 0)};

	assert_null(settle(events, 1).array[0].order);
	assert_int_equal(settle(events, 2).count, 0);
}

static void
each_item_loses_what_is_asked_or_all_that_it_has(void **state)
{
	const char *items[] = {"a", "b", "c"};

	for (int trial = 0; trial < 2000; trial++)
	{
		int64 ordered[3] = {0}, wanted[3] = {0}, taken[3] = {0}, money[3] = {0};
		Line lines[MAX_EVENTS][2];
		KeptEvent events[MAX_EVENTS];

		for (int i = 0; i < MAX_EVENTS; i++)
		{
			bool is_order = i == 0 || random_bits(1);

			for (int j = 0; j < 2; j++)
			{
				int item = (int) random_between(0, 2);
				int64 units = !is_order && random_bits(3) == 0 ? ALL : random_between(1, 5);

				lines[i][j] = is_order ? sold(items[item], units, random_between(-99, 999))
				                       : asked(items[item], units);
				(is_order ? ordered : wanted)[item] += units == ALL ? 1000 : units;
				money[item] += lines[i][j].amount;
			}
			events[i] = event_of(is_order ? ORDER : CANCEL, random_between(0, 3), "", lines[i], 2);
		}

		Refunds refunds = settle(events, MAX_EVENTS);

		for (uint32 i = 0; i < refunds.count; i++)
		{
			taken[refunds.array[i].line.item.data[0] - 'a'] += refunds.array[i].line.units;
			money[refunds.array[i].line.item.data[0] - 'a'] -= refunds.array[i].line.amount;
		}
		for (int item = 0; item < 3; item++)
		{
			assert_int_equal(taken[item], Min(ordered[item], wanted[item]) * MILLION);
			assert_true(wanted[item] < ordered[item] || money[item] == 0);
		}
	}
}

static void
a_kept_event_comes_back_as_it_was_packed(void **state)
{
	Line lines[] = {sold("mug", -3, -7), asked("rug", ALL), sold("hat", 1, MILLION)};
	KeptEvent event = event_of(CANCEL, -5, "e1", lines, 3), read;
	ByteBuffer packed = {HEAP}, again = {HEAP};

	lines[1].units = 1;
	event.user = PG_UINT64_MAX - 1;
	event.from_row = true;
	event.order = order_key_of(text_of("A"), 0, 1);
	event.minutes_since = 77;
	kept_event_append(&packed, &event);

	Unpacker from = entries_open(buffer_text(&packed));

	assert_true(kept_event_next(&from, &read));
	assert_true(read.user == event.user && read.at == -5 && read.minutes_since == 77);
	assert_true(order_keys_equal(&read.order, &event.order));
	assert_true(read.lines[0].units == -3 * MILLION && read.lines[0].value == -7);
	assert_true(read.lines[1].units == 1 && !read.lines[1].has_quantity);
	kept_event_append(&again, &read);
	assert_true(text_equal(buffer_text(&again), buffer_text(&packed)));

	from = entries_open((Text){packed.data, (int) packed.length - 1});
	assert_raises(kept_event_next(&from, &read), "orders");
}

static void
a_removal_cancels_one_equal_entry(void **state)
{
	OrderEntry entry = {order_key_of(text_of("A"), 0, 1), .body = text_of("x")};
	OrderEntry later = entry, entries[5];
	ByteBuffer packed = {HEAP};
	uint32 count = 0;

	later.kept_from = USECS_PER_SEC;
	entry_append_removal(&packed, &entry);
	entry_append(&packed, &entry);
	entry_append(&packed, &entry);
	entry_append_removal(&packed, &later);
	for (Unpacker from = entries_open(buffer_text(&packed)); entries_next(&from, &entries[count]);)
		count++;
	assert_int_equal(entries_cancel(entries, count), 2);
	assert_true(!entries[0].is_removal && entries[1].is_removal);
}

/* Each change passes through the packed form, as it would between commits. */
static void
change(Row *row, RowChange change)
{
	ByteBuffer packed = {HEAP};

	row_apply(row, &change, &utc);
	if (!row->exists)
		return;
	row_append(&packed, row);
	row_unpack(buffer_text(&packed), row);
}

static RowChange
version_at(int day, int64 offset, const char *events)
{
	return (RowChange){
		.record_time = day * USECS_PER_DAY,
		.version = {.offset = offset, .own_time = day * USECS_PER_DAY, .events = text_of(events)}};
}

static RowChange
read_again(RowChange change)
{
	change.is_read_again = true;
	return change;
}

#define assert_counts(row, events) assert_true(text_equal(row_events(row), text_of(events)))

/* After a replay from any day, the greatest of the versions before that day counts. */
static void
a_replay_leaves_the_latest_earlier_version(void **state)
{
	static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7"};

	for (int trial = 0; trial < 2000; trial++)
	{
		int since = (int) random_between(0, 5), best = -1, start = (int) random_bits(3);
		Row row;

		row_clear(&row);
		for (int i = 0; i < 8; i++)
		{
			int day = (int) random_between(0, 4), number = (start + i * 5) % 8;
			RowChange version = version_at(day, i, names[number]);

			version.version.has_number = true;
			version.version.number = number;
			change(&row, version);
			best = day < since ? Max(best, number) : best;
		}
		assert_counts(&row, "7");
		change(&row, (RowChange){.action = ROW_REWIND, .version.own_time = since * USECS_PER_DAY});
		assert_counts(&row, best < 0 ? "" : names[best]);
	}
}

static void
offsets_order_versions_until_the_log_begins_again(void **state)
{
	Row row;

	row_clear(&row);
	change(&row, version_at(0, 900, "old log"));
	change(&row, read_again(version_at(1, 800, "retried")));
	assert_counts(&row, "old log");

	change(&row, version_at(2, 5, "new log"));
	change(&row, (RowChange){.action = ROW_REWIND, .version.own_time = USECS_PER_DAY});
	assert_counts(&row, "old log");
	change(&row, read_again(version_at(2, 5, "new log")));
	assert_counts(&row, "new log");
}

static void
a_tables_row_is_swept_only_with_its_reading(void **state)
{
	RowChange version = version_at(1, 0, "sold");
	Row row;

	row_clear(&row);
	version.from_table = version.only_if_known = true;
	change(&row, version);
	assert_false(row.exists);

	version.only_if_known = false;
	change(&row, version);
	change(&row, (RowChange){.action = ROW_KEEP, .reading = 2});
	change(&row, (RowChange){.action = ROW_SWEEP, .reading = 0});
	assert_counts(&row, "sold");
	change(&row, (RowChange){.action = ROW_SWEEP, .reading = 2});
	assert_false(row.exists);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thirds_of_an_amount_add_up_to_it),
		cmocka_unit_test(lines_go_in_order_of_time_and_id),
		cmocka_unit_test(a_person_goes_with_the_last_line_of_an_item),
		cmocka_unit_test(a_reversal_with_no_order_stands_alone),
		cmocka_unit_test(each_item_loses_what_is_asked_or_all_that_it_has),
		cmocka_unit_test(a_kept_event_comes_back_as_it_was_packed),
		cmocka_unit_test(a_removal_cancels_one_equal_entry),
		cmocka_unit_test(a_replay_leaves_the_latest_earlier_version),
		cmocka_unit_test(offsets_order_versions_until_the_log_begins_again),
		cmocka_unit_test(a_tables_row_is_swept_only_with_its_reading),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

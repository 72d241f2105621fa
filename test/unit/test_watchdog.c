/* How a slot turns the worker's reports into time without progress. */
#include "postgres.h"

#include "common/base/clock.h"
#include "common/storage/shared.h"
#include "test/unit/unit.h"

static int64 now_ms;

int64
clock_ms(void)
{
	return now_ms;
}

int
s_lock(volatile slock_t *lock, const char *file, int line, const char *function)
{
	fail_msg("a spinlock was taken twice at %s:%d", file, line);
	return 0;
}

/* Reports Kafka's work a second after the last report. The inbox is busy and the rest are idle. */
static int64
stalled_after(BoardSlot *slot, bool waiting, int64 progress)
{
	now_ms += 1000;
	slot_report(slot, (Work[WORK_KINDS]){
						  [WORK_KAFKA] = {waiting, progress}, [WORK_INBOX] = {true, now_ms}});
	assert_int_equal(slot->activity.reported_ms, now_ms);
	assert_int_equal(slot->activity.stalled_ms[WORK_INBOX], 0);
	assert_int_equal(slot->activity.stalled_ms[WORK_REDIS], 0);
	return slot->activity.stalled_ms[WORK_KAFKA];
}

static void
only_waiting_without_progress_counts(void **state)
{
	BoardSlot slot = {0};

	assert_int_equal(stalled_after(&slot, false, 5), 0);
	assert_int_equal(stalled_after(&slot, true, 5), 0);
	assert_int_equal(stalled_after(&slot, true, 5), 1000);
	assert_int_equal(stalled_after(&slot, true, 5), 2000);
	assert_int_equal(stalled_after(&slot, true, 6), 0);
	assert_int_equal(stalled_after(&slot, true, 6), 1000);
	assert_int_equal(stalled_after(&slot, false, 6), 0);
}

static void
loading_neither_counts_nor_hides_a_stall(void **state)
{
	BoardSlot slot = {0};

	(void) stalled_after(&slot, true, 5);
	assert_int_equal(stalled_after(&slot, true, 5), 1000);
	now_ms += 60000;
	slot_report(&slot, NULL);
	assert_int_equal(stalled_after(&slot, true, 5), 2000);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_waiting_without_progress_counts),
		cmocka_unit_test(loading_neither_counts_nor_hides_a_stall),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

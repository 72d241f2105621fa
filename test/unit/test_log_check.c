/* The rule that tells a replaced Kafka log from the one that was read. */
#include "postgres.h"

#include "common/kafka/log_check.h"
#include "test/unit/unit.h"

#define FINGERPRINT 77

/* The last record read is at offset 7, and transaction markers fill offsets 8 and 9. */
static LogEvidence
log_with(Fetched fetched)
{
	return (LogEvidence){.stored_topic_id = "a",
	                     .next_offset = 10,
	                     .last_offset = 7,
	                     .last_fingerprint = FINGERPRINT,
	                     .topic_id = "a",
	                     .high = 20,
	                     .fetched = fetched};
}

static LogVerdict
verdict_on(LogEvidence log)
{
	const char *reason;
	LogVerdict verdict = log_check(&log, &reason);

	assert_int_equal(reason != NULL, verdict == LOG_REPLACED);
	return verdict;
}

static void
the_last_record_decides_if_it_is_there(void **state)
{
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_NOTHING})), LOG_NEEDS_RECORD);
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_RECORD, 7, FINGERPRINT})), LOG_SAME);
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_RECORD, 7, 1})), LOG_REPLACED);
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_RECORD, 9, FINGERPRINT})), LOG_REPLACED);
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_END, 9})), LOG_REPLACED);
	assert_int_equal(verdict_on(log_with((Fetched){FETCHED_DAMAGE, 5})), LOG_PRESUMED_SAME);
}

static void
a_matching_record_does_not_outweigh_other_evidence(void **state)
{
	const LogEvidence same = log_with((Fetched){FETCHED_RECORD, 7, FINGERPRINT});
	LogEvidence missing = same, shorter = same, recreated = same;

	missing.is_missing = true;
	shorter.high = 9;
	recreated.topic_id = "b";
	assert_int_equal(verdict_on(missing), LOG_REPLACED);
	assert_int_equal(verdict_on(shorter), LOG_REPLACED);
	assert_int_equal(verdict_on(recreated), LOG_REPLACED);
}

static void
an_unknown_topic_id_says_nothing(void **state)
{
	LogEvidence never_stored = log_with((Fetched){FETCHED_RECORD, 7, FINGERPRINT});
	LogEvidence not_given = never_stored;

	never_stored.stored_topic_id = not_given.topic_id = "";
	assert_int_equal(verdict_on(never_stored), LOG_SAME);
	assert_int_equal(verdict_on(not_given), LOG_SAME);
}

static void
only_retention_or_compaction_explains_a_missing_record(void **state)
{
	LogEvidence log = log_with((Fetched){FETCHED_RECORD, 10, 1});

	assert_int_equal(verdict_on(log), LOG_NEEDS_POLICY);
	log.compaction = COMPACTION_POSSIBLE;
	assert_int_equal(verdict_on(log), LOG_PRESUMED_SAME);
	log.compaction = COMPACTION_OFF;
	assert_int_equal(verdict_on(log), LOG_REPLACED);
	log.low = 8;
	assert_int_equal(verdict_on(log), LOG_PRESUMED_SAME);
}

static void
a_stopped_partition_goes_on_only_with_proof(void **state)
{
	LogEvidence log = log_with((Fetched){FETCHED_RECORD, 7, FINGERPRINT});

	log.stopped = true;
	assert_int_equal(verdict_on(log), LOG_SAME);
	log.fetched = (Fetched){FETCHED_NOTHING};
	log.last_offset = -1;
	assert_int_equal(verdict_on(log), LOG_REPLACED);
	log.next_offset = 0;
	assert_int_equal(verdict_on(log), LOG_SAME);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_record_decides_if_it_is_there),
		cmocka_unit_test(a_matching_record_does_not_outweigh_other_evidence),
		cmocka_unit_test(an_unknown_topic_id_says_nothing),
		cmocka_unit_test(only_retention_or_compaction_explains_a_missing_record),
		cmocka_unit_test(a_stopped_partition_goes_on_only_with_proof),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

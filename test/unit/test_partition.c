/* The states of a partition. A record's fingerprint here is its offset. */
#include "postgres.h"

#include "test/unit/unit.h"
#include "worker/consume/partition.h"

static Partition
read_up_to(int64 next_offset)
{
	StoredPartition stored = {.position = {.next_offset = next_offset,
	                                       .end_offset = next_offset,
	                                       .last = {next_offset - 1, next_offset - 1}}};
	Partition partition;

	partition_init(&partition, &stored);
	return partition;
}

static void
answer(Partition *partition, int64 low, int64 high, Compaction compaction)
{
	PartitionBounds bounds = {.low = low, .high = high};
	TopicMetadata metadata = {.partitions = &bounds,
	                          .partition_count = 1,
	                          .ask_policy = compaction != COMPACTION_NOT_ASKED,
	                          .may_compact = compaction == COMPACTION_POSSIBLE};

	partition->offset_when_asked = partition->stored.position.next_offset;
	partition_take_metadata(partition, &metadata);
}

static void
list_bounds(Partition *partition, int64 low, int64 high)
{
	answer(partition, low, high, COMPACTION_NOT_ASKED);
}

static Fetched
record_at(int64 offset)
{
	return (Fetched){FETCHED_RECORD, offset, offset};
}

static Partition
being_checked(void)
{
	Partition partition = read_up_to(10);

	list_bounds(&partition, 0, 20);
	assert_int_equal(partition.state, PARTITION_CHECKING);
	assert_int_equal(partition.fetch_from, 9);
	return partition;
}

static void
a_changed_record_stops_it_for_good(void **state)
{
	Partition partition = being_checked();

	partition_check(&partition, (Fetched){FETCHED_RECORD, 9, 1234});
	list_bounds(&partition, 0, 30);
	partition_restart(&partition);
	assert_int_equal(partition.state, PARTITION_REPLACED);
	assert_true(partition_is_stopped(&partition) && partition.has_changed);
	assert_int_equal(partition_lag(&partition), 0);
}

static void
a_short_log_stops_it_until_the_record_is_back(void **state)
{
	Partition partition = being_checked();

	partition_reach_end(&partition, 5);
	assert_true(partition_is_stopped(&partition) && !partition_is_fetched(&partition));
	list_bounds(&partition, 0, 20);
	assert_true(partition_is_stopped(&partition));
	partition_check(&partition, record_at(9));
	assert_false(partition_is_stopped(&partition));
	assert_int_equal(partition_lag(&partition), 10);
}

static void
only_compaction_explains_a_missing_record(void **state)
{
	Partition compacted = being_checked();

	partition_check(&compacted, record_at(12));
	assert_true(compacted.wants_metadata);
	list_bounds(&compacted, 0, 20);
	assert_int_equal(compacted.state, PARTITION_IDLE);

	Partition plain = compacted;

	answer(&compacted, 0, 20, COMPACTION_POSSIBLE);
	answer(&plain, 0, 20, COMPACTION_OFF);
	assert_int_equal(compacted.state, PARTITION_READING);
	assert_int_equal(compacted.stored.position.next_offset, 10);
	assert_int_equal(plain.state, PARTITION_REPLACED);
}

static void
a_second_gap_waits_until_the_first_is_stored(void **state)
{
	Partition partition = read_up_to(10);

	list_bounds(&partition, 15, 30);
	assert_int_equal(partition.fetch_from, 15);
	partition_fail(&partition, RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE, 15);
	list_bounds(&partition, 20, 30);
	assert_int_equal(partition.state, PARTITION_IDLE);
	assert_true(partition.gap_from == 10 && partition.gap_until == 15);

	partition.gap_from = NO_OFFSET;
	list_bounds(&partition, 20, 30);
	assert_true(partition.gap_from == 15 && partition.gap_until == 20);
	assert_int_equal(partition.state, PARTITION_READING);
}

/* A client that follows the partition's starts, and how often it has counted each offset. */
typedef struct Client
{
	uint32 starts;
	int64 offset;
	int64 end;
	int counted[20000];
} Client;

static void
fetch_one(Partition *partition, Client *client)
{
	if (client->starts != partition->starts)
		client->offset = partition->fetch_from;
	client->starts = partition->starts;
	if (client->offset == client->end)
	{
		partition_reach_end(partition, client->end);
		return;
	}

	RecordMark mark = {client->offset, client->offset};

	client->offset++;
	if (partition->state == PARTITION_CHECKING)
		partition_check(partition, record_at(mark.offset));
	assert_int_equal(partition->state, PARTITION_READING);
	if (mark.offset <= partition->stored.position.last.offset)
		return;
	client->counted[mark.offset] += mark.offset >= partition->stored.position.next_offset;
	partition_advance(partition, mark, mark, 0);
}

static void
moves_doubts_and_errors_skip_and_repeat_nothing(void **state)
{
	Partition partition = read_up_to(0);
	Client *client = palloc0(sizeof(Client));

	for (int step = 0; step < lengthof(client->counted); step++)
	{
		int64 choice = random_between(0, 19);

		client->end += random_bits(2) == 0;
		if (choice == 0)
			partition_restart(&partition);
		else if (choice == 1)
			partition_doubt(&partition);
		else if (choice == 2 || !partition_is_fetched(&partition))
			list_bounds(&partition, random_between(0, partition.stored.position.next_offset),
			            client->end);
		else if (choice == 3)
			partition_fail(&partition, RD_KAFKA_RESP_ERR__TRANSPORT, client->offset);
		else
			fetch_one(&partition, client);
		assert_false(partition_is_stopped(&partition));
	}

	int64 read = partition.stored.position.next_offset;

	assert_in_range(read, client->end - 100, client->end);
	assert_int_equal(partition.gap_from, NO_OFFSET);
	for (int64 offset = 0; offset < client->end; offset++)
		assert_int_equal(client->counted[offset], offset < read);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_changed_record_stops_it_for_good),
		cmocka_unit_test(a_short_log_stops_it_until_the_record_is_back),
		cmocka_unit_test(only_compaction_explains_a_missing_record),
		cmocka_unit_test(a_second_gap_waits_until_the_first_is_stored),
		cmocka_unit_test(moves_doubts_and_errors_skip_and_repeat_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

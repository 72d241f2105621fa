/* The consumer's round: take a batch of records, keep a survey going, and mirror the offsets. */
#include "postgres.h"

#include <unistd.h>

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/kafka/metadata_thread.h"
#include "worker/kafka/consumer.h"
#include "worker/kafka/fetcher.h"
#include "worker/kafka/position.h"
#include "worker/kafka/progress.h"
#include "worker/kafka/records.h"
#include "worker/worker.h"

#define SURVEY_INTERVAL_MS 2000
#define SURVEY_RETRY_MS 100
#define UPKEEP_INTERVAL_MS 100
#define MIRROR_INTERVAL_MS 5000

static MemoryContext scratch;
static int wake[2] = {PGINVALID_SOCKET, PGINVALID_SOCKET};
static const char *group;
static MetadataThread *surveyor; /* NULL until the clients can be made */

static bool surveying;
static bool survey_serves_sync; /* it began after the last consumer_mark_ends */
static TimestampTz surveyed_at;
static TimestampTz upkept_at;
static TimestampTz mirrored_at;
static bool mirror_is_stale = true;
static bool behind;
static bool ends_await_commit; /* a survey has found where all partitions end */

void
consumer_start(void)
{
	topics_load();
	if (all_topics == NIL)
	{
		progress_report();
		return;
	}
	scratch = AllocSetContextCreate(TopMemoryContext, "ranking consumer", ALLOCSET_SMALL_SIZES);
	group = MemoryContextStrdup(
		TopMemoryContext,
		psprintf("ranking.%s.%s", get_database_name(MyDatabaseId), MyWorker->board->name));
	kafka_pipe(wake);
}

/* Also true if the clock has been set back. */
static bool
is_due(TimestampTz last, TimestampTz now, int interval_ms)
{
	return now < last || TimestampDifferenceExceeds(last, now, interval_ms);
}

/* A faulty properties file is no ERROR, so that events from record() go on counting. */
static void
open_clients(TimestampTz now)
{
	List *names = NIL;
	char *failure = NULL;
	ListCell *cell;

	foreach (cell, all_topics)
		names = lappend(names, (char *) ((Topic *) lfirst(cell))->source->topic);
	if (fetcher_open(wake[1], &failure))
		surveyor = metadata_thread_create(names, group, wake[1], &failure);
	if (surveyor != NULL)
		return;
	surveyed_at = now;
	progress_set_failure(failure);
	progress_report();
}

static void
begin_survey(void)
{
	ListCell *cell;

	foreach (cell, all_topics)
		position_prepare_survey(lfirst(cell),
		                        metadata_thread_topic(surveyor, foreach_current_index(cell)));
	metadata_thread_ask(surveyor);
	surveying = survey_serves_sync = true;
}

static void
end_survey(TimestampTz now)
{
	const char *failure = NULL;
	bool found_all = true;
	ListCell *cell;

	foreach (cell, all_topics)
	{
		const TopicMetadata *survey = metadata_thread_topic(surveyor, foreach_current_index(cell));

		position_surveyed(lfirst(cell), survey);
		found_all &= ((Topic *) lfirst(cell))->found || ((Topic *) lfirst(cell))->partitions == NIL;
		if (survey_serves_sync)
			progress_take_ends(lfirst(cell), survey);
		if (failure == NULL)
			failure = metadata_thread_failure(surveyor, foreach_current_index(cell));
	}
	surveying = false;
	surveyed_at = now;
	ends_await_commit = found_all && topics_have_news();
	if (!ends_await_commit)
		slot_set_lag_known(MyWorker->slot, found_all);
	progress_set_failure(failure);
	progress_report();
}

static void
tend_survey(TimestampTz now)
{
	if (surveying && metadata_thread_is_idle(surveyor))
		end_survey(now);
	if (surveying)
		return;

	bool urgent = position_wants_survey() || progress_lacks_ends();

	if (!survey_serves_sync ||
	    is_due(surveyed_at, now, urgent ? SURVEY_RETRY_MS : SURVEY_INTERVAL_MS))
		begin_survey();
}

/* For the usual lag tools alone: nothing reads these back, and a failure is of no account. */
static void
mirror_offsets(void)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->topic->found && partition->stored_offset != NO_OFFSET)
			rd_kafka_topic_partition_list_add(list, partition->topic->source->topic, partition->id)
				->offset = partition->stored_offset;
	}
	if (list->cnt > 0)
		rd_kafka_commit(metadata_thread_client(surveyor), list, true);
	rd_kafka_topic_partition_list_destroy(list);
}

static void
upkeep(TimestampTz now)
{
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		Partition *partition = lfirst(cell);
		int64 end = fetcher_end(partition);

		if (end > partition->end_offset)
		{
			partition->end_offset = end;
			partition->changed = true;
		}
	}
	behind = consumer_lag() > 0;
	fetcher_discard_events();

	/* Until the first survey ends, what the last worker reported still stands. */
	if (surveyed_at != 0)
		progress_report();

	/* Kafka forgets the offsets of a group that is silent for long, so they are repeated. */
	if (is_due(mirrored_at, now, mirror_is_stale ? MIRROR_INTERVAL_MS : 12 * MIRROR_INTERVAL_MS))
	{
		mirror_offsets();
		mirrored_at = now;
		mirror_is_stale = false;
	}
	upkept_at = now;
}

/* The pipe is written only when the queue stops being empty, so look again after emptying it. */
static Batch *
take_batch(void)
{
	Batch *batch = lookahead_take(behind);
	char bytes[256];

	if (batch->count > 0 || read(wake[0], bytes, sizeof(bytes)) <= 0)
		return batch;
	lookahead_release(batch);
	return lookahead_take(false);
}

static int
read_batch(void)
{
	Batch *batch = take_batch();
	int count = batch->count;
	TimestampTz now = GetCurrentTimestamp();
	bool doubts = fetcher_has_doubts(now);

	if (doubts)
		position_doubt_all();
	records_deliver(batch);
	lookahead_release(batch);
	if (doubts)
		position_check_doubted();

	MemoryContext previous = MemoryContextSwitchTo(scratch);

	tend_survey(now);
	if (is_due(upkept_at, now, UPKEEP_INTERVAL_MS))
		upkeep(now);
	MemoryContextSwitchTo(previous);
	return count;
}

int
consumer_poll(void)
{
	if (all_topics == NIL)
		return 0;
	MemoryContextReset(scratch);
	if (surveyor == NULL && is_due(surveyed_at, GetCurrentTimestamp(), SURVEY_INTERVAL_MS))
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);

		open_clients(GetCurrentTimestamp());
		MemoryContextSwitchTo(previous);
	}
	return surveyor != NULL ? read_batch() : 0;
}

pgsocket
consumer_socket(void)
{
	return surveyor != NULL ? wake[0] : PGINVALID_SOCKET;
}

bool
consumer_has_news(void)
{
	return topics_have_news();
}

void
consumer_save(void)
{
	topics_save();
}

void
consumer_committed(void)
{
	mirror_is_stale = true;
	if (ends_await_commit)
		slot_set_lag_known(MyWorker->slot, true);
	ends_await_commit = false;
}

void
consumer_mark_ends(void)
{
	progress_forget_ends();
	survey_serves_sync = false;
	if (surveyor != NULL && !surveying)
		begin_survey();
}

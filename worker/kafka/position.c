/*
 * Decides where each partition is read from, and stops one whose log is no longer the same.
 *
 * Offsets mean nothing in a log that was recreated or truncated, and Kafka does not say that one
 * was. So fetching always begins at the last record read, which must come back unchanged unless
 * retention or compaction has removed it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "worker/kafka/fetcher.h"
#include "worker/kafka/position.h"
#include "worker/worker.h"

static bool survey_wanted;

static void
stop(Partition *partition, const char *evidence)
{
	fetcher_stop(partition);
	if (partition->error != NULL)
		return;
	partition->error = MemoryContextStrdup(
		TopMemoryContext,
		psprintf("partition %d of topic \"%s\" was recreated or truncated (%s); call "
	             "ranking.seek('%s', '%s', 'earliest') to count what is new in it",
	             partition->id, partition->topic->source->topic, evidence, MyWorker->board->name,
	             partition->topic->source->topic));
	partition->changed = true;
}

/* It may have been stopped by a look at the wrong cluster, or at a lagging broker. */
static void
absolve(Partition *partition)
{
	partition->changed |= partition->error != NULL;
	partition->error = NULL;
}

/* What is known without a fresh look at Kafka. */
static LogEvidence
evidence_of(const Partition *partition)
{
	return (LogEvidence){
		.stored_topic_id = partition->topic_id,
		.next_offset = partition->next_offset,
		.last_offset = partition->last.offset,
		.last_fingerprint = partition->last.fingerprint,
		.stopped = partition->error != NULL,
		.topic_id = "",
		.low = partition->low_offset,
		.high = PG_INT64_MAX,
	};
}

static LogVerdict
apply_evidence(Partition *partition, const LogEvidence *evidence)
{
	const char *reason;
	LogVerdict verdict = log_check(evidence, &reason);

	if (verdict == LOG_REPLACED)
		stop(partition, reason);
	else if (verdict == LOG_SAME)
		absolve(partition);
	return verdict;
}

static void
start(Partition *partition)
{
	LogEvidence evidence = evidence_of(partition);

	if (apply_evidence(partition, &evidence) == LOG_NEEDS_RECORD)
	{
		fetcher_start(partition, partition->last.offset, FETCH_CHECKING);
		return;
	}
	if (partition->error != NULL)
		return;
	if (partition->next_offset < partition->low_offset)
	{
		partition_note_gap(partition, partition->low_offset);
		partition->next_offset = partition->low_offset;
		partition->changed = true;
	}

	/* The record before is not counted, but serves to recognise the log by. */
	fetcher_start(partition, Max(partition->next_offset - 1, partition->low_offset), FETCH_READING);
}

bool
position_wants_survey(void)
{
	return survey_wanted;
}

void
position_prepare_survey(Topic *topic, TopicMetadata *survey)
{
	ListCell *cell;

	survey->time_ms = topic->partitions == NIL && topic->start_time != DT_NOBEGIN
	                      ? Max(0, timestamp_to_unix_ms(topic->start_time))
	                      : NOT_ASKED;
	survey->ask_policy = false;
	foreach (cell, topic->partitions)
	{
		Partition *partition = lfirst(cell);

		partition->offset_when_asked = partition->next_offset;
		survey->ask_policy |= partition->last_is_gone;
	}
	survey_wanted = false;
}

static LogVerdict
apply_metadata(Partition *partition, const TopicMetadata *metadata)
{
	LogEvidence evidence = evidence_of(partition);

	evidence.next_offset = partition->offset_when_asked;
	if (partition->last_is_gone)
		evidence.fetched = (Fetched){FETCHED_END, partition->next_offset};
	metadata_add_evidence(metadata, partition->id, &evidence);

	LogVerdict verdict = apply_evidence(partition, &evidence);

	if (partition->last_is_gone && verdict != LOG_NEEDS_POLICY)
	{
		partition->last_is_gone = false;
		partition->refuted = verdict == LOG_REPLACED;
		if (!partition->refuted)
			partition->last.offset = NO_OFFSET;
	}
	return verdict;
}

static void
take_extent(Partition *partition, const TopicMetadata *survey)
{
	const PartitionBounds *extent = &survey->partitions[partition->id];

	partition->keeping_up = partition->next_offset >= partition->surveyed_end;
	partition->surveyed_end = extent->high;
	partition->low_offset = extent->low;
	if (partition->end_offset < extent->high)
	{
		partition->end_offset = extent->high;
		partition->changed = true;
	}

	if (apply_metadata(partition, survey) == LOG_REPLACED)
		return;
	if (partition->fetch == FETCH_NONE && !partition->refuted && !partition->last_is_gone)
		start(partition);

	/* Until the log has passed its check, the id may be that of another cluster's topic. */
	if (partition->fetch == FETCH_READING && !*partition->topic_id && *survey->topic_id)
	{
		strlcpy(partition->topic_id, survey->topic_id, TOPIC_ID_BYTES);
		partition->changed = true;
	}
}

/* A source's start applies to the partitions that it first finds. Later ones are read whole. */
static void
add_partitions(Topic *topic, const TopicMetadata *survey)
{
	bool first_sight = topic->partitions == NIL;

	for (int id = 0; first_sight && id < survey->partition_count; id++)
		if (survey->partitions[id].error)
			return;
	if (list_length(topic->partitions) < survey->partition_count)
		fetcher_refresh(topic);
	for (int id = list_length(topic->partitions); id < survey->partition_count; id++)
		partition_add(topic, first_sight ? survey->partitions[id].at_time : 0);
}

void
position_surveyed(Topic *topic, const TopicMetadata *survey)
{
	ListCell *cell;

	/* The fetcher can't be made to forget a topic, and would go on asking for it. */
	topic->missing = topic_is_missing(survey);
	if (topic->missing && topic->handle != NULL)
		worker_restart(MyWorker);

	if (!survey->error)
		add_partitions(topic, survey);
	topic->found = !survey->error && topic->partitions != NIL;
	if (!topic->found)
		return;

	foreach (cell, topic->partitions)
	{
		Partition *partition = lfirst(cell);

		if (partition->id >= survey->partition_count)
			apply_metadata(partition, survey);
		else if (survey->partitions[partition->id].error)
			topic->found = false;
		else
			take_extent(partition, survey);
	}
}

void
position_doubt_all(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		Partition *partition = lfirst(cell);

		if (partition->fetch != FETCH_NONE && partition->last.offset >= partition->low_offset)
		{
			fetcher_stop(partition);
			partition->fetch = FETCH_DOUBTED;
		}
	}
}

void
position_check_doubted(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
		if (((Partition *) lfirst(cell))->fetch == FETCH_DOUBTED)
			start(lfirst(cell));
}

void
position_check(Partition *partition, const rd_kafka_message_t *record)
{
	LogEvidence evidence = evidence_of(partition);

	evidence.fetched = fetched_from_message(record);

	LogVerdict verdict = apply_evidence(partition, &evidence);

	if (verdict == LOG_SAME)
		partition->fetch = FETCH_READING;
	else if (verdict == LOG_REPLACED)
		partition->refuted = !record->err || record->offset >= partition->next_offset;
	else
	{
		fetcher_stop(partition);
		survey_wanted = true;
		partition->last_is_gone = verdict == LOG_NEEDS_POLICY;
		if (verdict == LOG_PRESUMED_SAME)
			partition->last.offset = NO_OFFSET;
	}
}

/* The end of a partition lies past any transaction markers and aborted records. */
static void
reach_end(Partition *partition, int64 offset)
{
	partition->at_end = true;
	partition->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
	if (offset > partition->next_offset)
	{
		partition->next_offset = offset;
		partition->changed = true;
	}
}

void
position_event(Partition *partition, const rd_kafka_message_t *event)
{
	if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		if (partition->fetch == FETCH_CHECKING)
			position_check(partition, event);
		if (partition->fetch == FETCH_READING)
			reach_end(partition, event->offset);
		return;
	}

	/* Damage that lies wholly before next_offset keeps nothing from being counted. */
	if (kafka_is_damage(event->err) && event->offset < partition->next_offset &&
	    partition->fetched_from < partition->next_offset)
	{
		if (partition->fetch == FETCH_CHECKING)
			position_check(partition, event);
		else
			fetcher_start(partition, partition->next_offset, FETCH_READING);
		return;
	}

	/* librdkafka may pass over what it could not read, so nothing after an error is taken. */
	fetcher_stop(partition);
	switch (event->err)
	{
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
		case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
			fetcher_refresh(partition->topic);
			survey_wanted = true;
			break;
		case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
		case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
			survey_wanted = true;
			break;
		default:
			partition->failure = event->err;
			partition->failure_offset = event->offset;
	}
}

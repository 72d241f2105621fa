/* Moves a partition from state to state. */
#include "postgres.h"

#include "worker/consume/partition.h"

void
partition_init(Partition *partition, const StoredPartition *stored)
{
	*partition = (Partition){
		.stored = *stored,
		.fetched_end = NO_OFFSET,
		.listed_end = PG_INT64_MAX,
		.sync_end = NO_OFFSET,
		.committed_offset = stored->position.next_offset,
		.gap_from = NO_OFFSET,
		.counted_until = DT_NOBEGIN + 1,
	};
}

static void
enter(Partition *partition, PartitionState state)
{
	partition->state = state;
	partition->at_end = false;
	partition->fetched_end = NO_OFFSET;
}

static void
start(Partition *partition, PartitionState state, int64 offset)
{
	enter(partition, state);
	partition->fetch_from = offset;
	partition->starts = Max(partition->starts + 1, 1);
}

static void
stop(Partition *partition, PartitionState state, const char *reason)
{
	enter(partition, state);
	if (partition_is_stopped(partition))
		return;
	partition->new_error = reason;
	partition->has_changed = true;
}

/* A stop can be a false alarm, caused by the wrong cluster or by a broker that lags. */
static void
clear_error(Partition *partition)
{
	partition->has_changed |= partition_is_stopped(partition);
	partition->stored.error = partition->new_error = NULL;
}

static void
start_reading(Partition *partition)
{
	ReadPosition *position = &partition->stored.position;

	if (position->next_offset < partition->low_offset)
	{
		/* One gap is stored before the next is noted, so that they don't run together. */
		if (partition->gap_from != NO_OFFSET)
			return;
		partition->gap_from = position->next_offset;
		partition->gap_until = position->next_offset = partition->low_offset;
		partition->has_moved = partition->has_changed = true;
	}

	/* The previous record is fetched too. It is not counted, but identifies the log later. */
	start(partition, PARTITION_READING, Max(position->next_offset - 1, partition->low_offset));
}

static LogEvidence
stored_evidence(const Partition *partition, int64 next_offset, Fetched fetched)
{
	return (LogEvidence){.stored_topic_id = partition->stored.topic_id,
	                     .next_offset = next_offset,
	                     .last_offset = partition->stored.position.last.offset,
	                     .last_fingerprint = partition->stored.position.last.fingerprint,
	                     .stopped = partition_is_stopped(partition),
	                     .topic_id = "",
	                     .low = partition->low_offset,
	                     .high = PG_INT64_MAX,
	                     .fetched = fetched};
}

static void
take_bounds(Partition *partition, const PartitionBounds *bounds)
{
	ReadPosition *position = &partition->stored.position;

	partition->keeping_up = position->next_offset >= partition->listed_end;
	partition->listed_end = bounds->high;
	partition->low_offset = bounds->low;
	partition->has_moved |= position->end_offset < bounds->high;
	position->end_offset = Max(position->end_offset, bounds->high);
}

static void
start_by_verdict(Partition *partition, LogVerdict verdict)
{
	ReadPosition *position = &partition->stored.position;

	if (verdict == LOG_NEEDS_POLICY)
		return;
	if (partition->unexplained.outcome != FETCHED_NOTHING)
		position->last.offset = NO_OFFSET;
	partition->unexplained.outcome = FETCHED_NOTHING;
	if (verdict == LOG_SAME)
		clear_error(partition);
	if (verdict == LOG_NEEDS_RECORD)
		start(partition, PARTITION_CHECKING, position->last.offset);
	else
		start_reading(partition);
}

void
partition_take_metadata(Partition *partition, const TopicMetadata *metadata)
{
	int32 id = partition->stored.position.partition;
	bool has_fetched = partition->unexplained.outcome != FETCHED_NOTHING;
	int64 next_offset =
		has_fetched ? partition->stored.position.next_offset : partition->offset_when_asked;
	LogEvidence evidence = stored_evidence(partition, next_offset, partition->unexplained);
	const char *reason;

	metadata_add_evidence(metadata, id, &evidence);
	evidence.fetched = partition->unexplained;
	if (!evidence.is_missing)
		take_bounds(partition, &metadata->partitions[id]);

	/* An answer that lacks the cleanup policy predates the fetch, so its end may be outdated. */
	if (partition->state == PARTITION_REPLACED || (has_fetched && !metadata->ask_policy))
		return;

	LogVerdict verdict = log_check(&evidence, &reason);

	if (verdict == LOG_REPLACED)
		stop(partition, has_fetched ? PARTITION_REPLACED : PARTITION_IDLE, reason);
	else if (partition->state == PARTITION_IDLE && !partition->waits_for_schema)
		start_by_verdict(partition, verdict);

	if (partition->state == PARTITION_READING && *metadata->topic_id &&
	    strcmp(partition->stored.topic_id, metadata->topic_id) != 0)
	{
		strlcpy(partition->stored.topic_id, metadata->topic_id, TOPIC_ID_BYTES);
		partition->has_changed = true;
	}
}

void
partition_check(Partition *partition, Fetched fetched)
{
	int64 next_offset = partition->stored.position.next_offset;
	LogEvidence evidence = stored_evidence(partition, next_offset, fetched);
	const char *reason;
	LogVerdict verdict = log_check(&evidence, &reason);

	Assert(partition->state == PARTITION_CHECKING);
	if (verdict == LOG_SAME)
	{
		clear_error(partition);
		partition->state = PARTITION_READING;
	}
	else if (verdict == LOG_REPLACED)
	{
		/* A log that is too short may be that of a broker which has yet to catch up. */
		bool is_short = fetched.outcome == FETCHED_END && fetched.offset < next_offset;

		stop(partition, is_short ? PARTITION_IDLE : PARTITION_REPLACED, reason);
	}
	else
	{
		enter(partition, PARTITION_IDLE);
		partition->unexplained = fetched;
		partition->wants_metadata = true;
	}
}

void
partition_restart(Partition *partition)
{
	int64 last_offset = partition->stored.position.last.offset;

	if (!partition_is_fetched(partition))
		return;
	if (partition->state == PARTITION_CHECKING || last_offset >= partition->low_offset)
		start(partition, PARTITION_CHECKING, last_offset);
	else
	{
		enter(partition, PARTITION_IDLE);
		start_reading(partition);
	}
}

void
partition_wait_for_schema(Partition *partition, const SchemaId *id)
{
	enter(partition, PARTITION_IDLE);
	partition->waits_for_schema = true;
	partition->schema_id = *id;
}

/* If its log has come into doubt meanwhile, it is left to the next metadata. */
void
partition_resume(Partition *partition)
{
	partition->waits_for_schema = false;
	if (partition->state != PARTITION_IDLE || partition_is_stopped(partition))
		return;
	partition->state = PARTITION_READING;
	partition_restart(partition);
}

/* With neither a last record nor a topic id, there is nothing to check it by. */
void
partition_doubt(Partition *partition)
{
	if (partition->stored.position.last.offset >= partition->low_offset)
		partition_restart(partition);
	else if (partition_is_fetched(partition) && *partition->stored.topic_id)
	{
		enter(partition, PARTITION_IDLE);
		partition->wants_metadata = true;
	}
}

void
partition_advance(Partition *partition, RecordMark first, RecordMark last, TimestampTz last_time)
{
	ReadPosition *position = &partition->stored.position;

	Assert(partition->state == PARTITION_READING && last.offset > position->last.offset);
	if (partition->stored.first.offset == NO_OFFSET)
	{
		partition->stored.first = first;
		partition->has_changed = true;
	}
	position->next_offset = Max(position->next_offset, last.offset + 1);
	position->last = last;
	position->last_time = last_time;
	partition->at_end = false;
	partition->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
	partition->has_moved = true;
}

void
partition_reach_end(Partition *partition, int64 offset)
{
	ReadPosition *position = &partition->stored.position;

	if (partition->state == PARTITION_CHECKING)
		partition_check(partition, (Fetched){FETCHED_END, offset});
	if (partition->state != PARTITION_READING)
		return;
	partition->at_end = true;
	partition->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
	partition->has_moved |= position->next_offset < offset;
	position->next_offset = Max(position->next_offset, offset);
}

/* Damage that lies wholly before next_offset keeps nothing from being counted. */
static void
pass_over_damage(Partition *partition, int64 offset)
{
	if (partition->state == PARTITION_CHECKING)
		partition_check(partition, (Fetched){FETCHED_DAMAGE, offset});
	else
		start(partition, PARTITION_READING, partition->stored.position.next_offset);
}

void
partition_fail(Partition *partition, rd_kafka_resp_err_t error, int64 offset)
{
	int64 next_offset = partition->stored.position.next_offset;

	Assert(partition_is_fetched(partition));
	if (kafka_is_damage(error) && offset < next_offset && partition->fetch_from < next_offset)
	{
		pass_over_damage(partition, offset);
		return;
	}

	/* librdkafka may pass over what it could not read, so nothing after an error is taken. */
	enter(partition, PARTITION_IDLE);
	switch (error)
	{
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
		case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
		case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
			partition->wants_metadata = true;
			break;
		default:
			partition->failure = error;
			partition->failure_offset = offset;
	}
}

void
partition_note_high_watermark(Partition *partition, int64 offset)
{
	ReadPosition *position = &partition->stored.position;

	partition->fetched_end = offset;
	partition->has_moved |= position->end_offset < offset;
	position->end_offset = Max(position->end_offset, offset);
}

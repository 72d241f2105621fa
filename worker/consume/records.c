/* Cuts what was fetched into runs of one partition, and counts each run. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/base/clock.h"
#include "worker/consume/records.h"

#define PREFETCH_DISTANCE 8

/* A producer can write any timestamp. Later ones than the year 9999 are taken as that. */
#define LATEST_UNIX_MS INT64CONST(253402300799000)

static int
unpack_headers(void *context, const Header **headers)
{
	const HeaderSource *source = context;
	RecordReader *reader = source->reader;
	rd_kafka_headers_t *packed;

	if (rd_kafka_message_headers(source->record, &packed))
		return 0;

	uint32 count = rd_kafka_header_cnt(packed);

	array_reserve(HEAP, reader->headers, reader->header_capacity, count);
	for (uint32 i = 0; i < count; i++)
	{
		const char *name;
		const void *value;
		size_t size;

		rd_kafka_header_get_all(packed, i, &name, &value, &size);
		reader->headers[i] = (Header){text_of(name), {value, (int) size}};
	}
	*headers = reader->headers;
	return (int) count;
}

static inline TimestampTz
record_time(const rd_kafka_message_t *record)
{
	int64 unix_ms = rd_kafka_message_timestamp(record, NULL);

	return unix_ms > 0 ? timestamp_from_unix_ms(Min(unix_ms, LATEST_UNIX_MS)) : DT_NOBEGIN;
}

static inline void
describe(RecordReader *reader, int index, rd_kafka_message_t *record, const StoredPartition *stored)
{
	__builtin_prefetch(record->payload);
	__builtin_prefetch((char *) record->payload + 64);
	reader->header_sources[index] = (HeaderSource){reader, record};
	reader->messages[index] = (Message){.payload = {record->payload, (int) record->len},
	                                    .key = {record->key, (int) record->key_len},
	                                    .get_headers = unpack_headers,
	                                    .context = &reader->header_sources[index]};
	reader->origins[index] = (Origin){
		.source_id = stored->position.source_id,
		.partition = stored->position.partition,
		.offset = record->offset,
		.record_time = record_time(record),
		.counts_from = record->offset < stored->reread_until ? stored->reread_from : DT_NOBEGIN,
		.counts_until = DT_NOEND};
}

/* Replay must know where each day begins in the partition. */
static void
note_day(const Board *board, Partition *partition, int64 offset, TimestampTz at)
{
	array_reserve(HEAP, partition->days, partition->day_capacity, partition->day_count + 1);
	partition->days[partition->day_count++] = (DayStart){offset, at};
	partition->counted_until = window_at(board->zone, PERIOD_DAY, at).end;
}

static RecordMark
mark_of(const rd_kafka_message_t *record)
{
	return (RecordMark){record->offset, kafka_fingerprint(record)};
}

static void
advance(Partition *partition, const rd_kafka_message_t *first, const rd_kafka_message_t *last)
{
	const StoredPartition *stored = &partition->stored;

	if (last->offset > stored->position.last.offset)
		partition_advance(partition,
		                  stored->first.offset == NO_OFFSET ? mark_of(first) : stored->first,
		                  mark_of(last), record_time(last));
}

static int
count_described(RecordReader *reader, int count, TransformJob *job, int first_result)
{
	if (job == NULL)
		return counter_count(reader->counter, reader->messages, reader->origins, count,
		                     reader->latest);
	return counter_count_rewritten(
		reader->counter, reader->messages,
		transform_job_results(job, reader->messages, first_result, count), reader->origins, count,
		reader->latest);
}

static void
read_run(RecordReader *reader, Partition *partition, rd_kafka_message_t **records, int length,
         TransformJob *job, int first_result)
{
	const StoredPartition *stored = &partition->stored;
	const rd_kafka_message_t *last = records[length - 1];
	int count = 0;

	if (partition->state == PARTITION_CHECKING)
		partition_check(partition, fetched_from_message(records[0]));
	if (partition->state != PARTITION_READING || last->offset <= stored->position.last.offset)
		return;

	for (int i = 0; i < length; i++)
		if (likely(records[i]->offset >= stored->position.next_offset))
			describe(reader, count++, records[i], stored);

	int old = length - count;
	int counted = count_described(reader, count, job, first_result + old);

	for (int i = 0; i < counted; i++)
		if (unlikely(reader->latest[i] >= partition->counted_until))
			note_day(reader->board, partition, reader->origins[i].offset, reader->latest[i]);
	if (old + counted > 0)
		advance(partition, records[0], records[old + counted - 1]);
	if (counted < count)
		partition_wait_for_schema(partition, counter_missing_schema(reader->counter));
}

static void
read_error(RecordReader *reader, Partition *partition, const rd_kafka_message_t *error)
{
	if (error->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		partition_reach_end(partition, error->offset);
		return;
	}
	partition_fail(partition, error->err, error->offset);
	if (partition->wants_metadata)
		fetcher_refresh(reader->fetcher, partition->topic_index);
}

int
records_run_length(rd_kafka_message_t **records, int count)
{
	const rd_kafka_message_t *first = records[0];
	int length = 1;

	for (; !first->err && length < Min(count, RUN_RECORDS); length++)
	{
		const rd_kafka_message_t *next = records[length];

		__builtin_prefetch(records[Min(length + PREFETCH_DISTANCE, count - 1)]);
		if (next->err || next->partition != first->partition || next->rkt != first->rkt)
			break;
	}
	return length;
}

void
records_describe_run(RecordReader *reader, const Partition *partition, rd_kafka_message_t **records,
                     int length)
{
	for (int i = 0; i < length; i++)
		if (!records[i]->err && records[i]->offset >= partition->stored.position.next_offset)
			describe(reader, i, records[i], &partition->stored);
		else
			reader->messages[i] = (Message){0};
}

void
records_read_run(RecordReader *reader, Partition *partition, rd_kafka_message_t **records,
                 int length, TransformJob *job, int first)
{
	if (partition != NULL && records[0]->err)
		read_error(reader, partition, records[0]);
	else if (partition != NULL)
		read_run(reader, partition, records, length, job, first);
	for (int i = 0; i < length; i++)
		rd_kafka_message_destroy(records[i]);
}

void
records_read(RecordReader *reader, rd_kafka_message_t **records, int count)
{
	for (int done = 0, length; done < count; done += length)
	{
		length = records_run_length(records + done, count - done);
		records_read_run(reader, fetcher_partition(reader->fetcher, records[done]), records + done,
		                 length, NULL, 0);
	}
}

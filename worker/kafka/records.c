/* Passes fetched records to ingest, and moves their partitions' offsets. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "worker/ingest.h"
#include "worker/kafka/position.h"
#include "worker/kafka/records.h"

#define PREFETCH_DISTANCE 8

/* Enough for a usual message's text, or for its nodes. */
#define PREFETCH_LINES 3

/* A producer can write any timestamp. Later ones than the year 9999 are taken as that. */
#define LATEST_UNIX_MS INT64CONST(253402300799000)

static int
unpack_headers(void *record, const Header **result)
{
	static Header *headers;
	static size_t capacity;
	rd_kafka_headers_t *packed;

	if (rd_kafka_message_headers(record, &packed))
		return 0;

	size_t count = rd_kafka_header_cnt(packed);

	if (count > capacity)
	{
		if (headers != NULL)
			pfree(headers);
		capacity = count * 2;
		headers = MemoryContextAllocHuge(TopMemoryContext, capacity * sizeof(Header));
	}
	for (size_t i = 0; i < count; i++)
	{
		const char *name;
		const void *value;
		size_t size;

		rd_kafka_header_get_all(packed, i, &name, &value, &size);
		headers[i] = (Header){text_of(name), {value, (int) size}};
	}
	*result = headers;
	return (int) count;
}

static inline TimestampTz
record_time(const Record *record)
{
	return record->unix_ms > 0 ? timestamp_from_unix_ms(Min(record->unix_ms, LATEST_UNIX_MS))
	                           : DT_NOBEGIN;
}

static inline void
prefetch_lines(const void *start)
{
	for (ptrdiff_t line = 0; line < PREFETCH_LINES; line++)
		__builtin_prefetch((const char *) start + line * CACHE_LINE_BYTES);
}

static void
ingest_run(Partition *partition, Batch *batch, int first, int end)
{
	Delivery delivery = {
		.source = partition->topic->source,
		.message.get_headers = unpack_headers,
		.partition = partition->id,
		.counts_until = DT_NOEND,
	};

	for (int i = first; i < end; i++)
	{
		const Record *record = &batch->records[i];

		if (i + PREFETCH_DISTANCE < end)
			prefetch_lines(batch->payloads[i + PREFETCH_DISTANCE].data);
		if (unlikely(record->offset < partition->next_offset))
			continue;

		delivery.message.payload = batch->payloads[i];
		delivery.message.key = record->key;
		delivery.message.context = batch->messages[i];
		delivery.offset = record->offset;
		delivery.record_time = record_time(record);
		delivery.counts_from =
			record->offset < partition->reread_until ? partition->reread_from : DT_NOBEGIN;

		TimestampTz at = ingest(&delivery);

		if (unlikely(at >= partition->counted_until))
			partition_note_day(partition, record->offset, at);
		partition->next_offset = record->offset + 1;
	}
}

static Landmark
landmark_of(const rd_kafka_message_t *record)
{
	return (Landmark){record->offset, kafka_fingerprint(record)};
}

static void
deliver_run(Partition *partition, Batch *batch, int first, int count)
{
	rd_kafka_message_t **records = batch->messages + first;
	const rd_kafka_message_t *last = records[count - 1];

	if (partition->fetch == FETCH_CHECKING)
		position_check(partition, records[0]);
	if (partition->fetch != FETCH_READING || last->offset <= partition->last.offset)
		return;

	ingest_run(partition, batch, first, first + count);
	if (partition->first.offset == NO_OFFSET)
		partition->first = landmark_of(records[0]);
	partition->last = landmark_of(last);
	partition->last_time = record_time(&batch->records[first + count - 1]);
	partition->at_end = false;
	partition->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
	partition->changed = true;
}

/* NULL unless the record is of a partition that is being fetched, since it was last started. */
static Partition *
partition_of(const rd_kafka_message_t *record, uint64 take)
{
	const Topic *topic = record->rkt ? rd_kafka_topic_opaque(record->rkt) : NULL;

	if (topic == NULL || record->partition < 0 ||
	    record->partition >= list_length(topic->partitions))
		return NULL;

	Partition *partition = list_nth(topic->partitions, record->partition);

	return partition->fetch >= FETCH_CHECKING && take >= partition->first_take ? partition : NULL;
}

/* How many records from this one on are of one partition. An error stands alone. */
static int
run_length(const Batch *batch, int first)
{
	int end = first + 1;

	while (end < batch->count && batch->records[end].continues_run)
		end++;
	return end - first;
}

void
records_deliver(Batch *batch)
{
	for (int done = 0; done < batch->count;)
	{
		const rd_kafka_message_t *first = batch->messages[done];
		Partition *partition = partition_of(first, batch->take);
		int length = run_length(batch, done);

		if (partition != NULL && first->err)
			position_event(partition, first);
		else if (partition != NULL)
			deliver_run(partition, batch, done, length);
		done += length;
	}
}

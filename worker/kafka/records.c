/* Passes fetched records to ingest, and moves their partitions' offsets. */
#include "postgres.h"

#include "utils/memutils.h"

#include "extension/settings.h"
#include "worker/ingest.h"
#include "worker/kafka/position.h"
#include "worker/kafka/records.h"

#define PREFETCH_DISTANCE 6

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
record_time(const rd_kafka_message_t *record)
{
	int64 ms = rd_kafka_message_timestamp(record, NULL);

	return ms > 0 ? timestamp_from_unix_ms(Min(ms, LATEST_UNIX_MS)) : DT_NOBEGIN;
}

/* Other threads wrote the payloads and documents, so they are not in this core's cache. */
static inline void
prefetch(const Batch *batch, int index, int prepared)
{
	const char *document = index < prepared ? (const char *) batch->documents[index] : NULL;
	const char *start = document != NULL ? document - 192 : batch->records[index]->payload;

	/* The library keeps the timestamp behind the part of the record that it shows. */
	__builtin_prefetch(batch->records[index] + 1);
	__builtin_prefetch((const char *) (batch->records[index] + 1) + 48);
	for (int line = 0; line < (document != NULL ? 7 : 3); line++)
		__builtin_prefetch(start + (ptrdiff_t) 64 * line);
}

static void
ingest_run(Partition *partition, Batch *batch, int first, int end)
{
	int prepared = atomic_load_explicit(&batch->prepared, memory_order_acquire);
	Delivery delivery = {
		.source = partition->topic->source,
		.message.get_headers = unpack_headers,
		.partition = partition->id,
		.counts_until = DT_NOEND,
	};

	for (int i = first; i < end; i++)
	{
		rd_kafka_message_t *record = batch->records[i];

		if (i + PREFETCH_DISTANCE < end)
			prefetch(batch, i + PREFETCH_DISTANCE, prepared);
		if (unlikely(record->offset < partition->next_offset))
			continue;

		delivery.message.payload = (Text){record->payload, (int) record->len};
		delivery.message.key = (Text){record->key, (int) record->key_len};
		delivery.message.document = i < prepared ? batch->documents[i] : NULL;
		delivery.message.context = record;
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
	rd_kafka_message_t **records = batch->records + first;
	const rd_kafka_message_t *last = records[count - 1];

	if (partition->fetch == FETCH_CHECKING)
		position_check(partition, records[0]);
	if (partition->fetch != FETCH_READING || last->offset <= partition->last.offset)
		return;

	ingest_run(partition, batch, first, first + count);
	if (partition->first.offset == NO_OFFSET)
		partition->first = landmark_of(records[0]);
	partition->last = landmark_of(last);
	partition->last_time = record_time(last);
	partition->at_end = false;
	partition->failure = NULL;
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

/* How many records at the front are of one partition. An error stands alone. */
static int
run_length(rd_kafka_message_t **records, int count)
{
	const rd_kafka_message_t *first = records[0];
	int length = 1;

	while (!first->err && length < count && !records[length]->err &&
	       records[length]->partition == first->partition && records[length]->rkt == first->rkt)
		length++;
	return length;
}

void
records_deliver(Batch *batch)
{
	rd_kafka_message_t **records = batch->records;
	int count = batch->count;

	for (int done = 0; done < count;)
	{
		Partition *partition = partition_of(records[done], batch->take);
		int length = run_length(records + done, count - done);

		if (partition != NULL && records[done]->err)
			position_event(partition, records[done]);
		else if (partition != NULL)
			deliver_run(partition, batch, done, length);
		done += length;
	}
}

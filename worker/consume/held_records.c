/* Keeps fetched records in order until the transform has answered for them. */
#include "postgres.h"

#include "common/base/heap.h"
#include "worker/consume/held_records.h"

#define MAX_HELD_BYTES ((Size) 16 * 1024 * 1024)

/* What one fetcher_take gave, and the job that has a message for each. */
typedef struct HeldBatch
{
	TransformJob *job;
	Size bytes;
	int count;
	int read;        /* how many have been read and freed */
	Transcoded json; /* how many are in the job, and why no more; its messages are long gone */
	rd_kafka_message_t *records[FETCH_BATCH];
	uint32
		starts[FETCH_BATCH]; /* which start of its partition fetched each, or 0 for a stale one */
} HeldBatch;

bool
held_has_room(const HeldRecords *held, Size max_bytes)
{
	return held->count < MAX_HELD_BATCHES && held->bytes < Min(MAX_HELD_BYTES, max_bytes);
}

void
held_add(HeldRecords *held, RecordReader *reader, rd_kafka_message_t **records, int count)
{
	HeldBatch *batch = heap_alloc(sizeof(HeldBatch));
	Message messages[FETCH_BATCH] = {0};
	HeaderSource header_sources[FETCH_BATCH];
	int32 source_id = RECORD_SOURCE;

	Assert(held->count < MAX_HELD_BATCHES && count <= FETCH_BATCH);
	for (int first = 0, length; first < count; first += length)
	{
		const Partition *partition = fetcher_partition(reader->fetcher, records[first]);

		length = records_run_length(records + first, count - first);
		if (partition == NULL)
			continue;
		records_describe_run(reader, partition, records + first, length);
		memcpy(messages + first, reader->messages, length * sizeof(Message));
		source_id = partition->stored.position.source_id;
		for (int i = first; i < first + length; i++)
		{
			header_sources[i] = (HeaderSource){reader, records[i]};
			messages[i].context = &header_sources[i];
			batch->starts[i] = partition->starts;
			batch->bytes += records[i]->len + records[i]->key_len;
		}
	}
	memcpy(batch->records, records, count * sizeof(rd_kafka_message_t *));
	batch->count = count;
	batch->json = counter_transcode(reader->counter, source_id, messages, count);
	for (int i = 0; batch->json.messages != messages && i < batch->json.count; i++)
		batch->bytes += batch->json.messages[i].payload.length;
	batch->job = transform_job_create(batch->json.messages, batch->json.count);
	transform_job_set_pipe(batch->job, held->wake_fd);
	transformer_submit(held->transformer, batch->job);
	held->batches[(held->oldest + held->count++) % MAX_HELD_BATCHES] = batch;
	held->bytes += batch->bytes;
}

/* Returns NULL if the next record's partition has been stopped or started again since its fetch. */
static Partition *
next_partition(const HeldBatch *batch, const RecordReader *reader)
{
	Partition *partition = fetcher_partition(reader->fetcher, batch->records[batch->read]);

	return partition != NULL && partition->starts == batch->starts[batch->read] ? partition : NULL;
}

/* A record that is not in the job is fetched again, once its schema has come if it lacks one. */
static void
fetch_again(const HeldBatch *batch, Partition *partition)
{
	if (batch->read == batch->json.count && batch->json.lacks_schema)
		partition_wait_for_schema(partition, &batch->json.missing);
	else
		partition_restart(partition);
}

/* Stale records need no results, so they never wait for a transform that is stuck. */
static void
read_batch(HeldBatch *batch, RecordReader *reader)
{
	int done = transform_job_done(batch->job);

	while (batch->read < batch->count)
	{
		Partition *partition = next_partition(batch, reader);
		rd_kafka_message_t **records = batch->records + batch->read;
		int ready = (partition != NULL ? done : batch->count) - batch->read;

		if (partition != NULL && batch->read >= batch->json.count)
		{
			fetch_again(batch, partition);
			continue;
		}
		if (ready <= 0)
			return;

		int length = records_run_length(records, ready);

		records_read_run(reader, partition, records, length, batch->job, batch->read);
		batch->read += length;
	}
}

int
held_read(HeldRecords *held, RecordReader *reader)
{
	if (held->count == 0)
		return 0;

	HeldBatch *batch = held->batches[held->oldest];
	int before = batch->read;

	read_batch(batch, reader);

	int count = batch->read - before;

	if (batch->read == batch->count)
	{
		held->oldest = (held->oldest + 1) % MAX_HELD_BATCHES;
		held->count--;
		held->bytes -= batch->bytes;
		transform_job_release(batch->job);
		heap_free(batch);
	}
	return count;
}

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
	int read; /* how many have been read and freed */
	rd_kafka_message_t *records[FETCH_BATCH];
	uint32
		starts[FETCH_BATCH]; /* which start of its partition fetched each, or 0 for a stale one */
} HeldBatch;

bool
held_has_room(const HeldRecords *held)
{
	return held->count < MAX_HELD_BATCHES && held->bytes < MAX_HELD_BYTES;
}

void
held_add(HeldRecords *held, RecordReader *reader, rd_kafka_message_t **records, int count)
{
	HeldBatch *batch = heap_alloc(sizeof(HeldBatch));
	Message messages[FETCH_BATCH] = {0};

	Assert(held_has_room(held) && count <= FETCH_BATCH);
	for (int first = 0, length; first < count; first += length)
	{
		const Partition *partition = fetcher_partition(reader->fetcher, records[first]);

		length = records_run_length(records + first, count - first);
		if (partition == NULL)
			continue;
		records_describe_run(reader, partition, records + first, length);
		memcpy(messages + first, reader->messages, length * sizeof(Message));
		for (int i = first; i < first + length; i++)
		{
			batch->starts[i] = partition->starts;
			batch->bytes += records[i]->len + records[i]->key_len;
		}
	}
	memcpy(batch->records, records, count * sizeof(rd_kafka_message_t *));
	batch->count = count;
	batch->job = transform_job_create(messages, count);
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

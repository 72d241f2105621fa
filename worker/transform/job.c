/* Holds a job's entries and results, between its owner's thread and the main one. */
#include "postgres.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/thread.h"
#include "common/transform/entries.h"
#include "worker/transform/job.h"

/* A copy of one reply. */
typedef struct ResultBlock
{
	struct ResultBlock *next;
	int end; /* the number of the first message after it */
	int length;
	char entries[FLEXIBLE_ARRAY_MEMBER];
} ResultBlock;

struct TransformJob
{
	/* These don't change once it is submitted. */
	int count;
	ByteBuffer entries;
	int wake_fd;
	bool nothing_is_tombstone;

	const char *unanswered; /* in entries; the main thread owns it */
	Message *rewritten;     /* the owner owns it */
	uint32 rewritten_capacity;

	/* The mutex guards these. A released job's pipe may have been closed. */
	pthread_mutex_t mutex;
	bool is_released;
	ResultBlock *oldest;
	ResultBlock *newest;
	Size block_bytes;

	/* The main thread writes a result before it raises done past it. */
	atomic_int done;
	const char *results[FLEXIBLE_ARRAY_MEMBER];
};

/* Leading entries that need no call are done at once, even if the function can't be called. */
TransformJob *
transform_job_create(const Message *messages, int count)
{
	TransformJob *job = heap_alloc(sizeof(TransformJob) + count * sizeof(char *));

	job->count = count;
	job->wake_fd = -1;
	pthread_mutex_init(&job->mutex, NULL);
	for (int i = 0; i < count; i++)
		entry_add(&job->entries, entry_of_message(&messages[i]));

	job->unanswered = job->entries.data;
	while (job->done < count && entry_at(job->unanswered).kind != ENTRY_JSON)
	{
		job->results[job->done++] = job->unanswered;
		job->unanswered = entry_end(entry_at(job->unanswered));
	}
	return job;
}

void
transform_job_set_pipe(TransformJob *job, int wake_fd)
{
	job->wake_fd = wake_fd;
}

int
transform_job_done(const TransformJob *job)
{
	return job->done;
}

static void
free_blocks_before(TransformJob *job, int number)
{
	pthread_mutex_lock(&job->mutex);
	while (job->oldest != NULL && job->oldest->end <= number)
	{
		ResultBlock *block = job->oldest;

		job->oldest = block->next;
		job->block_bytes -= block->length;
		heap_free(block);
	}
	pthread_mutex_unlock(&job->mutex);
}

const Message *
transform_job_results(TransformJob *job, const Message *messages, int first, int count)
{
	Assert(first + count <= job->done);
	free_blocks_before(job, first);
	array_reserve(HEAP, job->rewritten, job->rewritten_capacity, (uint32) count);
	for (int i = 0; i < count; i++)
	{
		Entry entry = entry_at(job->results[first + i]);

		if (entry.kind == ENTRY_NOTHING && job->nothing_is_tombstone)
			entry.kind = ENTRY_TOMBSTONE;
		job->rewritten[i] = messages[i];
		entry_apply(entry, &job->rewritten[i]);
	}
	return job->rewritten;
}

void
transform_job_release(TransformJob *job)
{
	pthread_mutex_lock(&job->mutex);
	job->is_released = true;
	pthread_mutex_unlock(&job->mutex);
}

void
job_take_nothing_as_tombstone(TransformJob *job)
{
	job->nothing_is_tombstone = true;
}

Text
job_unanswered_entries(const TransformJob *job)
{
	return (Text){job->unanswered,
	              (int) (job->entries.data + job->entries.length - job->unanswered)};
}

void
job_add_results(TransformJob *job, Text entries)
{
	ResultBlock *block = heap_resize(NULL, sizeof(ResultBlock) + entries.length);
	int done = job->done;

	memcpy(block->entries, entries.data, entries.length);
	for (const char *next = block->entries; next < block->entries + entries.length; done++)
	{
		Assert(done < job->count);
		job->results[done] = next;
		next = entry_end(entry_at(next));
		job->unanswered = entry_end(entry_at(job->unanswered));
	}
	block->next = NULL;
	block->end = done;
	block->length = entries.length;

	pthread_mutex_lock(&job->mutex);
	*(job->oldest == NULL ? &job->oldest : &job->newest->next) = block;
	job->newest = block;
	job->block_bytes += block->length;
	job->done = done;

	if (job->wake_fd >= 0 && !job->is_released)
		pipe_wake(job->wake_fd);
	pthread_mutex_unlock(&job->mutex);
}

bool
job_is_finished(const TransformJob *job)
{
	return job->done == job->count;
}

bool
job_is_released(TransformJob *job)
{
	pthread_mutex_lock(&job->mutex);

	bool is_released = job->is_released;

	pthread_mutex_unlock(&job->mutex);
	return is_released;
}

Size
job_unread_bytes(TransformJob *job)
{
	pthread_mutex_lock(&job->mutex);

	Size bytes = job->wake_fd >= 0 && !job->is_released ? job->block_bytes : 0;

	pthread_mutex_unlock(&job->mutex);
	return bytes;
}

void
job_free(TransformJob *job)
{
	free_blocks_before(job, job->count);
	pthread_mutex_destroy(&job->mutex);
	heap_free(job->entries.data);
	heap_free(job->rewritten);
	heap_free(job);
}

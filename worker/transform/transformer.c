/* Keeps a process for each transform that has work, and moves jobs through its channel. */
#include "postgres.h"

#include <pthread.h>

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/base/background.h"
#include "common/base/settings.h"
#include "common/storage/sources.h"
#include "worker/memory.h"
#include "worker/process.h"
#include "worker/transform/channel.h"
#include "worker/transform/transformer.h"

/* An idle process gives its slot back after this long. */
#define IDLE_MS 30000
#define RESTART_MS 1000

/*
 * When slots are short, a process keeps its own for a turn, and is then not started again until
 * those that wait have had time to take it. The turn begins at the first reply, so that even the
 * slowest function gets something done in it.
 */
#define TURN_MS 3000
#define GIVE_WAY_MS (2 * (int64) RESTART_MS)

/* A process that is this much later than the time limit allows is shown as stuck. */
#define LATE_MS 10000

/* A function can return far more than it is given, so results wait for the threads to catch up. */
#define MAX_UNREAD_BYTES ((Size) 64 * 1024 * 1024)

struct Transformer
{
	const StoredSource *source;
	const Worker *worker;

	/* The mutex guards the jobs that the main thread has yet to look at. */
	pthread_mutex_t mutex;
	TransformJob **submitted;
	uint32 submitted_count;
	uint32 submitted_capacity;

	List *unfinished;  /* in the order in which they are sent and answered */
	int sent;          /* how many of those the process has */
	Text sending;      /* the request for the next one, if the queue has taken only part of it */
	List *finished;    /* until their owners release them */
	int64 progress_ms; /* when there was last a reply, or a job after none */
	int64 wanted_ms;   /* when the process was last seen at a job that still has an owner */

	dsm_segment *segment; /* NULL while there is no process */
	BackgroundWorkerHandle *process;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	int64 next_start_ms;
	int64 turn_ends_ms; /* PG_INT64_MAX until the process has replied */

	char trouble[TROUBLE_BYTES];
	bool is_unusable;
};

struct Transformers
{
	Worker *worker;
	int count;
	Transformer all[FLEXIBLE_ARRAY_MEMBER];
};

Transformers *
transformers_create(Worker *worker, const List *sources)
{
	Transformers *transformers =
		palloc0(sizeof(Transformers) + list_length(sources) * sizeof(Transformer));
	ListCell *cell;

	transformers->worker = worker;
	foreach (cell, sources)
	{
		const StoredSource *source = lfirst(cell);
		Transformer *transformer = &transformers->all[transformers->count];

		if (source->transform == NULL)
			continue;
		*transformer = (Transformer){.source = source, .worker = worker};
		pthread_mutex_init(&transformer->mutex, NULL);
		transformers->count++;
	}
	return transformers;
}

Transformer *
transformers_find(const Transformers *transformers, int32 source_id)
{
	for (int i = 0; i < transformers->count; i++)
		if (transformers->all[i].source->id == source_id)
			return (Transformer *) &transformers->all[i];
	return NULL;
}

void
transformer_submit(Transformer *transformer, TransformJob *job)
{
	if (transformer->source->relation != NULL)
		job_take_nothing_as_tombstone(job);
	pthread_mutex_lock(&transformer->mutex);
	array_reserve(HEAP, transformer->submitted, transformer->submitted_capacity,
	              transformer->submitted_count + 1);
	transformer->submitted[transformer->submitted_count++] = job;
	pthread_mutex_unlock(&transformer->mutex);
}

static void
take_submitted(Transformer *transformer)
{
	pthread_mutex_lock(&transformer->mutex);
	for (uint32 i = 0; i < transformer->submitted_count; i++)
	{
		TransformJob *job = transformer->submitted[i];
		List **list = job_is_finished(job) ? &transformer->finished : &transformer->unfinished;

		if (list == &transformer->unfinished && *list == NIL)
			transformer->progress_ms = clock_ms();
		*list = lappend(*list, job);
	}
	transformer->submitted_count = 0;
	pthread_mutex_unlock(&transformer->mutex);
}

static List *
free_released(List *jobs)
{
	ListCell *cell;

	foreach (cell, jobs)
		if (job_is_released(lfirst(cell)))
		{
			job_free(lfirst(cell));
			jobs = foreach_delete_current(jobs, cell);
		}
	return jobs;
}

static void
set_trouble(Transformer *transformer, bool is_unusable, const char *what)
{
	snprintf(transformer->trouble, sizeof(transformer->trouble), "%s waits, as its transform %s %s",
	         transformer->source->description, transformer->source->transform->function, what);
	transformer->is_unusable = is_unusable;
}

static void
clear_trouble(Transformer *transformer)
{
	transformer->trouble[0] = '\0';
	transformer->is_unusable = false;
}

static Channel *
channel_of(const Transformer *transformer)
{
	return dsm_segment_address(transformer->segment);
}

/* Returns NULL if the server has as many segments as it may. */
static dsm_segment *
create_channel(const Transformer *transformer)
{
	const StoredTransform *transform = transformer->source->transform;
	const char *names[] = {transformer->worker->board->name,
	                       transformer->worker->board->zone_name,
	                       transform->function,
	                       transform->role,
	                       transform->owner,
	                       transform->search_path};
	Size bytes = sizeof(Channel);

	for (size_t i = 0; i < lengthof(names); i++)
		bytes += strlen(names[i]) + 1;

	dsm_segment *segment = dsm_create(bytes, DSM_CREATE_NULL_IF_MAXSEGMENTS);

	if (segment == NULL)
		return NULL;

	Channel *channel = dsm_segment_address(segment);
	char *next = channel->names;

	channel->database = MyDatabaseId;
	pg_atomic_init_u32(&channel->epoch, 0);
	for (size_t i = 0; i < lengthof(names); i++)
		next = stpcpy(next, names[i]) + 1;
	shm_mq_set_sender(shm_mq_create(channel->requests, QUEUE_BYTES), MyProc);
	shm_mq_set_receiver(shm_mq_create(channel->replies, QUEUE_BYTES), MyProc);
	return segment;
}

static bool
register_process(Transformer *transformer, dsm_segment *segment)
{
	BackgroundWorker process = background_process("ranking transform", "ranking_transform_main");

	return process_start(&process, UInt32GetDatum(dsm_segment_handle(segment)),
	                     &transformer->process);
}

static void
start_process(Transformer *transformer)
{
	dsm_segment *segment = create_channel(transformer);

	if (segment == NULL || !register_process(transformer, segment))
	{
		if (segment != NULL)
			dsm_detach(segment);
		set_trouble(transformer, false, "needs a process, and " NO_WORKER_SLOT);
		transformer->next_start_ms = clock_ms() + RESTART_MS;
		return;
	}

	transformer->segment = segment;
	transformer->turn_ends_ms = PG_INT64_MAX;
	transformer->progress_ms = transformer->wanted_ms = clock_ms();
	transformer->requests =
		shm_mq_attach((shm_mq *) channel_of(transformer)->requests, segment, transformer->process);
	transformer->replies =
		shm_mq_attach((shm_mq *) channel_of(transformer)->replies, segment, transformer->process);
}

/* The process ends by itself at its next use of the channel. The next one is sent what is left. */
static void
let_process_go(Transformer *transformer)
{
	shm_mq_detach(transformer->requests);
	shm_mq_detach(transformer->replies);
	dsm_detach(transformer->segment);
	pfree(transformer->process);
	transformer->segment = NULL;
	transformer->sent = 0;
	transformer->sending = (Text){0};
}

/* A process that has gone is noticed when its replies are read. */
static void
send_requests(Transformer *transformer)
{
	while (transformer->sent < list_length(transformer->unfinished))
	{
		Text *request = &transformer->sending;

		if (request->data == NULL)
			*request = job_unanswered_entries(list_nth(transformer->unfinished, transformer->sent));
		if (shm_mq_send(transformer->requests, request->length, request->data, true, true) !=
		    SHM_MQ_SUCCESS)
			return;
		*request = (Text){0};
		transformer->sent++;
	}
}

static void
take_results(Transformer *transformer, Text entries)
{
	TransformJob *job = linitial(transformer->unfinished);

	clear_trouble(transformer);
	job_add_results(job, entries);
	if (!job_is_finished(job))
		return;
	transformer->unfinished = list_delete_first(transformer->unfinished);
	transformer->finished = lappend(transformer->finished, job);
	transformer->sent--;
}

static void
take_reply(Transformer *transformer, const ReplyHeader *header, Size length)
{
	Text body = {(const char *) (header + 1), (int) (length - sizeof(ReplyHeader))};
	char cause[TROUBLE_BYTES];

	transformer->progress_ms = clock_ms();
	transformer->turn_ends_ms = Min(transformer->turn_ends_ms, clock_ms() + TURN_MS);
	if (header->kind == REPLY_RESULTS)
		take_results(transformer, body);
	else if (header->kind == REPLY_LOCKED_OUT)
		set_trouble(transformer, false, "is waiting for a lock; see pg_locks");
	else
	{
		snprintf(cause, sizeof(cause),
		         "cannot be called (%.*s); restore that, or set the source's transform again",
		         body.length, body.data);
		set_trouble(transformer,
		            header->epoch == pg_atomic_read_u32(&channel_of(transformer)->epoch), cause);
	}
}

static bool
has_room_for_results(const Transformer *transformer)
{
	Size bytes = job_unread_bytes(linitial(transformer->unfinished));
	ListCell *cell;

	foreach (cell, transformer->finished)
		bytes += job_unread_bytes(lfirst(cell));
	return bytes < Min(MAX_UNREAD_BYTES, memory_for_buffer(transformer->worker));
}

/* Returns whether there were any. */
static bool
receive_replies(Transformer *transformer)
{
	for (bool any = false;; any = true)
	{
		Size length;
		void *reply;

		if (transformer->unfinished != NIL && !has_room_for_results(transformer))
		{
			transformer->progress_ms = clock_ms();
			return any;
		}

		shm_mq_result result = shm_mq_receive(transformer->replies, &length, &reply, true);

		if (result == SHM_MQ_DETACHED)
		{
			if (transformer->unfinished != NIL)
				set_trouble(transformer, false, "has lost its process; see the server log");
			transformer->next_start_ms = clock_ms() + RESTART_MS;
			let_process_go(transformer);
		}
		if (result != SHM_MQ_SUCCESS)
			return any;
		take_reply(transformer, reply, length);
	}
}

/* A process has no use once it is idle, or slow over a job that nobody wants any more. */
static bool
is_process_wanted(const Transformer *transformer)
{
	if (transformer->unfinished == NIL)
		return clock_ms() - transformer->progress_ms < IDLE_MS;
	return clock_ms() - transformer->wanted_ms < RESTART_MS;
}

/* A board's worker never gives up its slot, so boards get theirs and transforms share the rest. */
static void
give_way_if_asked(Transformer *transformer)
{
	if (clock_ms() < transformer->turn_ends_ms || !process_wanted_take())
		return;
	let_process_go(transformer);
	transformer->next_start_ms = clock_ms() + GIVE_WAY_MS;
}

static bool
step(Transformer *transformer)
{
	take_submitted(transformer);
	transformer->finished = free_released(transformer->finished);
	if (transformer->unfinished == NIL || !job_is_released(linitial(transformer->unfinished)))
		transformer->wanted_ms = clock_ms();
	if (transformer->segment != NULL && !is_process_wanted(transformer))
		let_process_go(transformer);
	if (transformer->segment != NULL)
		give_way_if_asked(transformer);
	if (transformer->segment == NULL)
		transformer->unfinished = free_released(transformer->unfinished);
	if (transformer->unfinished == NIL)
		clear_trouble(transformer);
	else if (transformer->segment == NULL && clock_ms() >= transformer->next_start_ms)
		start_process(transformer);
	if (transformer->segment == NULL)
		return false;

	send_requests(transformer);

	bool has_replies = receive_replies(transformer);

	if (transformer->unfinished != NIL &&
	    clock_ms() - transformer->progress_ms > 2 * (int64) ranking_transform_timeout + LATE_MS)
		set_trouble(transformer, false, "does not answer; look for it in pg_stat_activity");
	return has_replies;
}

bool
transformers_step(Transformers *transformers)
{
	const char *trouble = NULL;
	bool has_replies = false;

	/* The lists of jobs and the handles of a process must outlast the pass. */
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(transformers));

	for (int i = 0; i < transformers->count; i++)
	{
		has_replies |= step(&transformers->all[i]);
		if (trouble == NULL)
			trouble = transformer_trouble(&transformers->all[i]);
	}
	MemoryContextSwitchTo(caller);
	trouble_show(transformers->worker, TROUBLE_TRANSFORM, trouble);
	return has_replies;
}

void
transformers_doubt_failures(Transformers *transformers)
{
	for (int i = 0; i < transformers->count; i++)
	{
		transformers->all[i].is_unusable = false;
		if (transformers->all[i].segment != NULL)
			pg_atomic_fetch_add_u32(&channel_of(&transformers->all[i])->epoch, 1);
	}
}

const char *
transformer_trouble(const Transformer *transformer)
{
	return transformer->trouble[0] != '\0' ? transformer->trouble : NULL;
}

bool
transformer_is_unusable(const Transformer *transformer)
{
	return transformer->is_unusable;
}

/* Divides a board's topics into groups, and sums up what the groups have read. */
#include "postgres.h"

#include <unistd.h>

#include "worker/consume/consumer.h"

#define LOOK_MS 100

struct Consumer
{
	Worker *worker;
	int wake[2];
	ConsumerStatus status;
	int64 looked_ms;
	int64 lag_known_ms; /* the least of the groups', as the slot was last told */
	int count;
	SourceGroup *groups[FLEXIBLE_ARRAY_MEMBER];
};

static bool
are_read_together(const StoredSource *a, const StoredSource *b)
{
	return a->transform == NULL && b->transform == NULL && strcmp(a->cluster, b->cluster) == 0;
}

/* Takes and returns a list of lists of StoredSource. */
static List *
add_to_group(List *groups, StoredSource *source)
{
	ListCell *cell;

	foreach (cell, groups)
		if (are_read_together(linitial(lfirst(cell)), source))
		{
			lfirst(cell) = lappend(lfirst(cell), source);
			return groups;
		}
	return lappend(groups, list_make1(source));
}

/* A failed group lets the others finish, so that their events count before sync fails. */
static bool
decides_sync(SyncReach reach, SyncReach so_far)
{
	return so_far != REACH_WAITING && (reach == REACH_WAITING || reach > so_far);
}

static void
sum_statuses(Consumer *consumer)
{
	ConsumerStatus *sum = &consumer->status;

	*sum = (ConsumerStatus){.progress = NO_READ_PROGRESS, .reach = REACH_DONE};
	for (int i = 0; i < consumer->count; i++)
	{
		const ConsumerStatus *status = &consumer->groups[i]->status;

		progress_merge(&sum->progress, &status->progress);
		sum->has_backlog |= status->has_backlog;
		sum->read_messages += status->read_messages;
		if (decides_sync(status->reach, sum->reach))
		{
			sum->reach = status->reach;
			strlcpy(sum->why, status->why, sizeof(sum->why));
		}
	}
}

Consumer *
consumer_create(Worker *worker, const List *sources, IdSet *ids)
{
	List *groups = NIL;
	ListCell *cell;

	foreach (cell, sources)
		if (((StoredSource *) lfirst(cell))->topic != NULL)
			groups = add_to_group(groups, lfirst(cell));

	Consumer *consumer = palloc0(sizeof(Consumer) + list_length(groups) * sizeof(SourceGroup *));

	consumer->worker = worker;
	consumer->lag_known_ms = -1;
	kafka_pipe(consumer->wake);
	foreach (cell, groups)
	{
		worker_note_cluster(worker, ((StoredSource *) linitial(lfirst(cell)))->cluster);
		consumer->groups[consumer->count++] =
			group_create(worker, lfirst(cell), ids, consumer->wake[1], list_length(groups));
	}
	sum_statuses(consumer);
	return consumer;
}

static void
pause_threads(Consumer *consumer)
{
	for (int i = 0; i < consumer->count; i++)
		pool_pause(&consumer->groups[i]->pool);
}

static void
resume_threads(Consumer *consumer)
{
	for (int i = 0; i < consumer->count; i++)
		pool_resume(&consumer->groups[i]->pool);
	sum_statuses(consumer);
}

/* Each kind of trouble is shown for the first group that has it, once Kafka has answered that. */
static void
trouble_shows(Consumer *consumer)
{
	const char *stoppage = NULL, *failure = NULL, *gap = NULL;

	for (int i = 0; i < consumer->count; i++)
	{
		const SourceGroup *group = consumer->groups[i];

		if (group->answered_ms == 0)
			continue;
		stoppage = stoppage ? stoppage : progress_stoppage(group->topics);
		failure = failure ? failure : group_failure(group);
		gap = gap ? gap : topics_recent_gap(group->topics);
	}
	trouble_show(consumer->worker, TROUBLE_PARTITION, stoppage);
	trouble_show(consumer->worker, TROUBLE_KAFKA, failure);
	trouble_show(consumer->worker, TROUBLE_GAP, gap);
}

/* The board's lag is known only as freshly as that of each group. */
static void
show_whether_lag_is_known(Consumer *consumer)
{
	int64 known_ms = PG_INT64_MAX;

	for (int i = 0; i < consumer->count; i++)
		known_ms = Min(known_ms, consumer->groups[i]->lag_known_ms);
	if (known_ms != consumer->lag_known_ms)
		slot_set_lag_known(consumer->worker->slot, known_ms != 0);
	consumer->lag_known_ms = known_ms;
}

/* Pausing the threads costs them time, so it is done only on a timer and for certain news. */
static bool
must_look(Consumer *consumer, bool may_count)
{
	bool has_news = false;
	char bytes[256];

	(void) !read(consumer->wake[0], bytes, sizeof(bytes));
	for (int i = 0; i < consumer->count; i++)
		has_news |= group_has_news(consumer->groups[i], may_count);
	return has_news || clock_ms() - consumer->looked_ms >= LOOK_MS;
}

static void
look(Consumer *consumer, bool may_count)
{
	pause_threads(consumer);
	for (int i = 0; i < consumer->count; i++)
		group_look(consumer->groups[i], may_count);
	trouble_shows(consumer);
	resume_threads(consumer);
	show_whether_lag_is_known(consumer);
	consumer->looked_ms = clock_ms();
}

void
consumer_step(Consumer *consumer, bool may_count)
{
	bool has_schemas = false;

	if (!must_look(consumer, may_count))
		return;
	look(consumer, may_count);
	for (int i = 0; i < consumer->count; i++)
		has_schemas |= schema_loader_step(consumer->groups[i]->schemas);
	if (has_schemas)
		look(consumer, may_count);
}

pgsocket
consumer_socket(const Consumer *consumer)
{
	return consumer->wake[0];
}

const ConsumerStatus *
consumer_status(const Consumer *consumer)
{
	return &consumer->status;
}

CounterLoad
consumer_load(const Consumer *consumer)
{
	CounterLoad sum = {0};

	for (int i = 0; i < consumer->count; i++)
	{
		CounterLoad load = pool_load(&consumer->groups[i]->pool);

		sum.messages += load.messages;
		sum.counted += load.counted;
		sum.is_full |= load.is_full;
	}
	return sum;
}

bool
consumer_prepare(Consumer *consumer)
{
	bool packed = true;

	for (int i = 0; i < consumer->count; i++)
		packed &= pool_pack(&consumer->groups[i]->pool);
	return packed;
}

/*
 * All threads are taken at one moment. Otherwise a duplicate could be committed as read while the
 * first copy, which another thread had counted, was not.
 */
void
consumer_take(Consumer *consumer, Counts *counts)
{
	pause_threads(consumer);
	for (int i = 0; i < consumer->count; i++)
		group_take(consumer->groups[i], counts);
	resume_threads(consumer);
}

void
consumer_note_stored(Consumer *consumer)
{
	for (int i = 0; i < consumer->count; i++)
		group_note_stored(consumer->groups[i]);
	show_whether_lag_is_known(consumer);
}

void
consumer_begin_sync(Consumer *consumer)
{
	pause_threads(consumer);
	for (int i = 0; i < consumer->count; i++)
		group_begin_sync(consumer->groups[i]);
	resume_threads(consumer);
}

void
consumer_end_sync(Consumer *consumer)
{
	for (int i = 0; i < consumer->count; i++)
		consumer->groups[i]->is_syncing = false;
}

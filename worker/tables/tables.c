/* Gives each source table its turn, and sums up how they stand. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/table_spool.h"
#include "worker/tables/table_feed.h"
#include "worker/tables/tables.h"

/*
 * A scan fills the counter several times for each commit, since large batches of rows are stored
 * with less rewriting. The board's other events wait meanwhile, so the time is bounded too.
 */
#define DRAIN_FILLINGS 4
#define DRAIN_MS 300
#define TALLY_BYTES (32 * 1024 * 1024)

struct Tables
{
	Worker *worker;
	Orders *orders;
	List *feeds;
	Counter *counter; /* NULL if there are no feeds */
	List *spooled;    /* the files that the last mark copied into the log */
	int64 drains;
};

Tables *
tables_create(Worker *worker, const List *sources, IdSet *ids, Orders *orders)
{
	Tables *tables = palloc0(sizeof(Tables));
	List *own_sources = NIL;
	ListCell *cell;

	tables->worker = worker;
	tables->orders = orders;
	foreach (cell, sources)
	{
		StoredSource *source = lfirst(cell);

		if (source->relation == NULL)
			continue;
		own_sources = lappend(own_sources, source);
		tables->feeds = lappend(tables->feeds, table_feed_create(worker, source));
	}
	if (own_sources != NIL)
		tables->counter = counter_create(worker->board, own_sources, ids);
	table_changes_delete_unwanted(worker->board->id);
	return tables;
}

static void
load_spool(Tables *tables)
{
	ListCell *cell;

	table_spool_remove(tables->spooled);
	list_free_deep(tables->spooled);
	tables->spooled = NIL;

	List *paths = table_spool_load(tables->worker->board->id);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(tables));

	foreach (cell, paths)
		tables->spooled = lappend(tables->spooled, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(caller);
}

void
tables_mark(Tables *tables)
{
	ListCell *cell;

	if (tables->feeds != NIL)
		load_spool(tables);
	foreach (cell, tables->feeds)
		table_feed_mark(lfirst(cell));
}

void
tables_drain(Tables *tables, Counts *counts)
{
	int64 deadline_ms = clock_ms() + DRAIN_MS;
	bool has_more = true;
	ListCell *cell;

	if (tables->feeds == NIL)
		return;

	/* A sweep sees only committed rows, so it goes first, or it could end without seeing some. */
	foreach (cell, tables->feeds)
		table_feed_sweep(lfirst(cell), tables->orders);
	counter_set_limits(tables->counter, count_limits_now(tables->worker));
	for (int fillings = 0; has_more && fillings < DRAIN_FILLINGS && clock_ms() < deadline_ms;)
	{
		has_more = false;
		foreach (cell, tables->feeds)
			has_more |= table_feed_count(lfirst(cell), tables->counter, counts);
		if (counter_load(tables->counter, TALLY_BYTES).is_full)
		{
			counter_take(tables->counter, counts);
			fillings++;
		}
	}
	counter_take(tables->counter, counts);
	tables->drains++;
}

bool
tables_are_ready(const Tables *tables)
{
	ListCell *cell;

	foreach (cell, tables->feeds)
		if (table_feed_is_ready(lfirst(cell)))
			return true;
	return false;
}

bool
tables_are_scanning(const Tables *tables)
{
	ListCell *cell;

	foreach (cell, tables->feeds)
		if (table_feed_is_scanning(lfirst(cell)))
			return true;
	return false;
}

/* Returns the first answer that any feed gives, or NULL. */
static const char *
ask_feeds(const Tables *tables, const char *(*question)(const TableFeed *) )
{
	const char *answer = NULL;

	for (int i = 0; i < list_length(tables->feeds) && answer == NULL; i++)
		answer = question(list_nth(tables->feeds, i));
	return answer;
}

const char *
tables_obstacle(const Tables *tables)
{
	return ask_feeds(tables, table_feed_obstacle);
}

const char *
tables_failure(const Tables *tables)
{
	return ask_feeds(tables, table_feed_failure);
}

const char *
tables_warning(const Tables *tables)
{
	const char *trouble = ask_feeds(tables, table_feed_trouble);

	return trouble != NULL ? trouble : "";
}

Work
tables_report(Tables *tables)
{
	const char *trouble = ask_feeds(tables, table_feed_trouble);

	trouble_show(tables->worker, TROUBLE_TABLE, trouble);
	return (Work){tables_are_ready(tables), tables->drains};
}

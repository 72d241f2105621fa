/* Hands a commit's changes to the rows and then to the ties, and paces replays and purges. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/progress.h"
#include "worker/orders/orders.h"
#include "worker/orders/rows.h"
#include "worker/orders/ties.h"

/* A purge rewrites a tree, so it waits until an entry is overdue by this share of the retention. */
#define OVERDUE_SHARE 4
#define PURGE_CHECK_USECS USECS_PER_HOUR

/* A way through the trees, one kind after another. */
typedef struct Walk
{
	int kind; /* ENTRY_KINDS at the end */
	int64 cursor;
} Walk;

struct Orders
{
	Worker *worker;
	Counter *counter; /* these two are as in Recount */
	Counter *hourly_counter;
	ByteBuffer journaled; /* the entries of the batches in the journal */
	int64 journaled_sequence;
	OrderChanges found; /* by a sweep or a replay, in this transaction */

	TimestampTz rewinds_from; /* DT_NOEND if it is not rewinding */
	Walk rewind;
	Walk purge;
	TimestampTz purged_at;
};

Orders *
orders_create(Worker *worker, IdSet *ids)
{
	Orders *orders = palloc(sizeof(Orders));

	*orders = (Orders){.worker = worker,
	                   .counter = counter_create(worker->board, NIL, ids),
	                   .hourly_counter = counter_create(worker->board, NIL, ids),
	                   .rewinds_from = order_replay_load(worker->board)};
	return orders;
}

static void
forget_journaled(Orders *orders)
{
	heap_free(orders->journaled.data);
	orders->journaled = (ByteBuffer){HEAP};
}

static OrderView
current_view(Orders *orders, TimestampTz now)
{
	const Board *board = orders->worker->board;

	/* A change to the board applies the journal too. */
	if (orders->journaled.length > 0 && progress_load(board).sequence >= orders->journaled_sequence)
		forget_journaled(orders);
	return (OrderView){board,
	                   Max(timestamp_minus(now, &board->order_retention), board->order_floor),
	                   buffer_text(&orders->journaled)};
}

static void
add_found_row(Orders *orders, RowChange change)
{
	OrderChanges *found = &orders->found;

	/* It comes after whatever else this commit does to the row. */
	change.version.offset = PG_INT64_MAX;
	array_reserve(HEAP, found->rows, found->row_capacity, found->row_count + 1);
	found->rows[found->row_count++] = change;
}

typedef struct Sweep
{
	Orders *orders;
	int32 source_id;
	const uint32 *live;
	int live_count;
} Sweep;

static void
sweep_row(void *context, const OrderEntry *entry)
{
	const Sweep *sweep = context;
	Row row;

	row_unpack(entry->body, &row);
	if (row.source_id != sweep->source_id)
		return;
	for (int i = 0; i < sweep->live_count; i++)
		if (row.reading == sweep->live[i])
			return;
	add_found_row(sweep->orders,
	              (RowChange){entry->key, .action = ROW_SWEEP, .reading = row.reading});
}

bool
orders_sweep_source(Orders *orders, int32 source_id, const uint32 *live, int live_count,
                    int64 *cursor)
{
	OrderView view = current_view(orders, clock_now());
	Sweep sweep = {orders, source_id, live, live_count};

	if (order_tree_scan(&view, ENTRY_ROW, cursor, sweep_row, &sweep))
		return true;
	orders->purged_at = 0;
	return false;
}

static void
rewind_row(Orders *orders, const OrderEntry *entry)
{
	Row row;

	row_unpack(entry->body, &row);
	if (row.version_count > 0 &&
	    row.versions[row.version_count - 1].own_time >= orders->rewinds_from)
		add_found_row(orders, (RowChange){entry->key, .action = ROW_REWIND,
		                                  .version.own_time = orders->rewinds_from});
}

/* A row's events go with the row. */
static void
rewind_event(Orders *orders, const OrderEntry *entry)
{
	Unpacker from = entries_open(entry->body);
	OrderEntry gone = *entry;
	KeptEvent event;

	gone.is_removal = true;
	if (kept_event_next(&from, &event) && !event.from_row && event.at >= orders->rewinds_from)
		entry_append(&orders->found.entries, &gone);
}

static void
rewind_entry(void *orders, const OrderEntry *entry)
{
	if (entry->kind == ENTRY_ROW)
		rewind_row(orders, entry);
	else
		rewind_event(orders, entry);
}

/*
 * The replay has deleted the totals from its start on. Those before follow each change as usual, so
 * a worker that dies meanwhile can simply begin again.
 */
static void
rewind_some(Orders *orders, const OrderView *view)
{
	Walk *walk = &orders->rewind;

	while (walk->kind < ENTRY_ALIAS &&
	       !order_tree_scan(view, walk->kind, &walk->cursor, rewind_entry, orders))
		*walk = (Walk){walk->kind + 1};
	if (walk->kind < ENTRY_ALIAS)
		return;
	order_replay_end(view->board);
	orders->rewinds_from = DT_NOEND;
	orders->purged_at = 0;
}

bool
orders_are_rewinding(const Orders *orders)
{
	return orders->rewinds_from != DT_NOEND;
}

static OrderChanges *
take_found(Orders *orders)
{
	OrderChanges *found = palloc(sizeof(OrderChanges));

	*found = orders->found;
	orders->found = (OrderChanges){0};
	return found;
}

static void
add_entries(Batch *batch, const ByteBuffer *entries)
{
	if (entries->length == 0)
		return;

	Text *text = palloc(sizeof(Text));

	*text = buffer_text(entries);
	batch->orders = lappend(batch->orders, text);
}

/* Takes a list of OrderChanges. The batch's entries may point into them. */
static void
apply_changes(Recount *recount, const List *all_changes, Batch *batch)
{
	ByteBuffer ties_of_rows = {CurrentMemoryContext};
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "ranking orders", ALLOCSET_DEFAULT_SIZES));
	List *ties = list_make1(&ties_of_rows);
	List *rows = NIL;
	ListCell *cell;

	foreach (cell, all_changes)
	{
		OrderChanges *changes = lfirst(cell);

		for (uint32 i = 0; i < changes->row_count; i++)
			rows = lappend(rows, &changes->rows[i]);
		ties = lappend(ties, &changes->entries);
	}
	if (rows != NIL)
		rows_apply(recount, rows, &ties_of_rows);
	ties_apply(recount, ties);

	MemoryContext scratch = MemoryContextSwitchTo(caller);

	foreach (cell, ties)
		add_entries(batch, lfirst(cell));
	add_entries(batch, &recount->entries);
	MemoryContextDelete(scratch);
}

void
orders_apply(Orders *orders, Counts *counts)
{
	if (counts->orders == NIL && orders->found.row_count == 0 && !orders_are_rewinding(orders))
		return;

	CountLimits limits = count_limits_now(orders->worker);
	Recount recount = {.view = current_view(orders, limits.ages.now),
	                   .now = limits.ages.now / USECS_PER_SEC * USECS_PER_SEC,
	                   .minutes_since = limits.minutes_since,
	                   .counter = orders->counter,
	                   .hourly_counter = orders->hourly_counter,
	                   .discarded_from = orders->rewinds_from,
	                   .entries.context = CurrentMemoryContext};

	if (orders_are_rewinding(orders))
		rewind_some(orders, &recount.view);
	counter_set_limits(orders->counter, limits);
	limits.minutes_from = DT_NOEND;
	counter_set_limits(orders->hourly_counter, limits);
	counts->orders = lappend(counts->orders, take_found(orders));
	apply_changes(&recount, counts->orders, &counts->batch);
	counter_take(orders->counter, counts);
	counter_take(orders->hourly_counter, counts);
}

void
orders_note_commit(Orders *orders, const Batch *batch, bool is_journaled)
{
	ListCell *cell;

	if (order_tree_is_bulk(batch->orders))
		orders->purged_at = 0;
	if (!is_journaled)
	{
		forget_journaled(orders);
		return;
	}
	foreach (cell, batch->orders)
	{
		const Text *entries = lfirst(cell);

		buffer_add(&orders->journaled, entries->data, entries->length);
		orders->journaled_sequence = batch->sequence;
	}
}

bool
orders_purge_step(Orders *orders)
{
	TimestampTz now = clock_now();
	Walk *walk = &orders->purge;

	if (walk->kind == ENTRY_KINDS && now - orders->purged_at < PURGE_CHECK_USECS)
		return false;
	if (walk->kind == ENTRY_KINDS)
		*walk = (Walk){0};
	if (walk->kind == 0 && walk->cursor == 0)
		orders->purged_at = now;
	transaction_begin(orders->worker);

	OrderView view = current_view(orders, now);
	TimestampTz overdue = view.horizon - (now - view.horizon) / OVERDUE_SHARE;

	while (walk->kind < ENTRY_KINDS &&
	       ((walk->cursor == 0 && !order_tree_needs_purge(view.board, walk->kind, overdue)) ||
	        !order_tree_purge(&view, walk->kind, &walk->cursor)))
		*walk = (Walk){walk->kind + 1};
	transaction_commit_async(orders->worker);
	return true;
}

/* Looks up the rows that have changed, all at once, and replaces what each of them counts. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/storage/order_search.h"
#include "worker/orders/rows.h"

typedef struct RowWork
{
	Recount *recount;
	ByteBuffer *ties;
	ByteBuffer body;    /* of the entry in hand */
	ByteBuffer emptied; /* the events of the row in hand, if keep_orders_named has made them */
} RowWork;

typedef struct SortedChange
{
	uint32 row; /* rows are numbered as they first appear */
	uint32 place;
	const RowChange *change;
} SortedChange;

/* What a row counts, and what else is stored for it. */
typedef struct RowState
{
	Text events;
	TimestampTz first_time;
	TimestampTz kept_from;
	bool has_alias;
	OrderKey alias;
} RowState;

static OrderEntry
alias_entry(const OrderKey *alias, const OrderKey *row, TimestampTz kept_from)
{
	return (OrderEntry){*alias, ENTRY_ALIAS, .kept_from = kept_from,
	                    .body = {(const char *) row, sizeof(OrderKey)}};
}

static bool
is_tombstone(const RowChange *change)
{
	return change->action == ROW_DELETE && !change->from_table;
}

/* Fills a table with the keys of the tombstones, and the rows that have had those as aliases. */
static void
find_aliases(Recount *recount, const List *changes, ItemTable *aliases)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		const RowChange *change = lfirst(cell);

		if (is_tombstone(change))
			order_keys_add(aliases, &change->alias);
	}
	if (aliases->count == 0)
		return;
	order_tree_find(&recount->view, ENTRY_ALIAS, aliases);
	foreach (cell, changes)
	{
		const RowChange *change = lfirst(cell);
		KeyEntries *rows = change->has_alias ? order_keys_find(aliases, &change->alias) : NULL;

		if (rows == NULL)
			continue;

		OrderEntry *entry = palloc(sizeof(OrderEntry));

		*entry = alias_entry(&change->alias, &change->key, recount->now);
		rows->entries = lappend(rows->entries, entry);
	}
}

/* The last tombstone for each key in a table of them. It deletes all that the others would. */
static const RowChange **
last_tombstones(const List *changes, const ItemTable *aliases)
{
	const RowChange **last = palloc0(aliases->count * sizeof(RowChange *));
	ListCell *cell;

	foreach (cell, changes)
	{
		const RowChange *change = lfirst(cell);

		if (!is_tombstone(change))
			continue;

		uint32 number = order_keys_number(aliases, &change->alias);

		if (last[number] == NULL || last[number]->version.offset < change->version.offset)
			last[number] = change;
	}
	return last;
}

/* A tombstone has only its record's key. This repeats it for each row that has had that key. */
static List *
spread_tombstones(Recount *recount, List *changes)
{
	ItemTable aliases;
	ListCell *cell;

	order_keys_init(&aliases);
	find_aliases(recount, changes, &aliases);

	const RowChange **tombstones = last_tombstones(changes, &aliases);

	for (uint32 i = 0; i < aliases.count; i++)
		foreach (cell, ((KeyEntries *) items_value(&aliases, i))->entries)
		{
			RowChange *copy = memcpy(palloc(sizeof(RowChange)), tombstones[i], sizeof(RowChange));

			memcpy(&copy->key, ((OrderEntry *) lfirst(cell))->body.data, sizeof(OrderKey));
			changes = lappend(changes, copy);
		}
	return changes;
}

/* A partition may have moved to another thread since the last commit, so offsets decide first. */
static int
compare_changes(const void *first, const void *second)
{
	const SortedChange *a = first;
	const SortedChange *b = second;

	if (a->row != b->row)
		return a->row < b->row ? -1 : 1;
	if (a->change->version.offset != b->change->version.offset)
		return a->change->version.offset < b->change->version.offset ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

/* Puts each row's changes together, and adds the rows that may be stored to a table of keys. */
static SortedChange *
sort_changes(const List *changes, ItemTable *stored)
{
	SortedChange *sorted = palloc(list_length(changes) * sizeof(SortedChange));
	ItemTable rows;

	items_init(&rows, 0);
	for (int i = 0; i < list_length(changes); i++)
	{
		const RowChange *change = list_nth(changes, i);
		Text key = {(const char *) &change->key, sizeof(OrderKey)};

		sorted[i] = (SortedChange){items_number(&rows, key), i, change};
		if (!change->is_new)
			order_keys_add(stored, &change->key);
	}
	items_free(&rows);
	qsort(sorted, list_length(changes), sizeof(SortedChange), compare_changes);
	return sorted;
}

static RowState
state_of(const Row *row, TimestampTz kept_from)
{
	return (RowState){row_events(row), row->first_time, kept_from, row->has_alias, row->alias};
}

static void
add_tie(RowWork *work, const KeptEvent *event, TimestampTz kept_from, Direction direction)
{
	work->body.length = 0;
	kept_event_append(&work->body, event);
	entry_append(work->ties,
	             &(OrderEntry){event->order, kept_event_kind(event), direction == TAKE_BACK,
	                           kept_from, buffer_text(&work->body)});
}

/* If only_renews, the totals stay as they are, and the entries of its orders get a new time. */
static void
recount_row(RowWork *work, const RowState *state, Direction direction, bool only_renews)
{
	KeptEvent event;

	for (Unpacker from = entries_open(state->events); kept_event_next(&from, &event);)
	{
		if (!event.has_time)
			event.at = state->first_time;
		event.has_time = true;
		if (event.has_order)
			add_tie(work, &event, state->kept_from, direction);
		if (!only_renews && !(event.has_order && event.reverses != 0))
			recount_event(work->recount, &event, direction);
		pfree(event.lines);
	}
}

static void
replace_state(RowWork *work, const OrderKey *key, const RowState *old, const RowState *new)
{
	bool counts_same = text_equal(old->events, new->events) && old->first_time == new->first_time;

	if (!counts_same || old->kept_from != new->kept_from)
	{
		recount_row(work, old, TAKE_BACK, counts_same);
		recount_row(work, new, COUNT, counts_same);
	}

	OrderEntry old_alias = alias_entry(&old->alias, key, old->kept_from);
	OrderEntry new_alias = alias_entry(&new->alias, key, new->kept_from);

	if (old->has_alias)
		entry_append_removal(&work->recount->entries, &old_alias);
	if (new->has_alias)
		entry_append(&work->recount->entries, &new_alias);
}

/*
 * Keeps known the orders of a version that does not count, or their refunds would count by
 * themselves. It is enough that the latest version names the order, as it nearly always does.
 */
static void
leave_empty_orders(RowWork *work, Text events, Text latest)
{
	KeptEvent event, named = {0};

	if (text_equal(events, latest))
		return;

	Unpacker from = entries_open(latest);

	if (kept_event_next(&from, &named))
		pfree(named.lines);
	for (from = entries_open(events); kept_event_next(&from, &event); pfree(event.lines))
	{
		KeptEvent empty = empty_order(event.signal, event.order);

		if (event.has_order && event.reverses == 0 &&
		    !(named.signal == event.signal && order_keys_equal(&named.order, &event.order)))
			add_tie(work, &empty, work->recount->now, COUNT);
	}
}

/*
 * A replay has taken the version of a table's row, which may be deleted before it is read again. So
 * until then the row has a version that counts nothing, and still names the same orders.
 */
static void
keep_orders_named(RowWork *work, Row *row, Text events)
{
	KeptEvent event;

	work->emptied.length = 0;
	for (Unpacker from = entries_open(events); kept_event_next(&from, &event); pfree(event.lines))
	{
		KeptEvent empty = empty_order(event.signal, event.order);

		empty.from_row = empty.from_table = true;
		if (event.has_order && event.reverses == 0)
			kept_event_append(&work->emptied, &empty);
	}
	if (work->emptied.length > 0)
		row->versions[row->version_count++] =
			(RowVersion){.own_time = DT_NOBEGIN, .events = buffer_text(&work->emptied)};
}

/* A scan does not remember a cancelled order's row, but its refunds must still take nothing. */
static bool
makes_orders_known(const RowChange *change, bool is_stored)
{
	return change->action == ROW_SET && (is_stored || !change->only_if_known || change->is_emptied);
}

static void
change_row(RowWork *work, const OrderEntry *stored, const SortedChange *changes, int count)
{
	Recount *recount = work->recount;
	OrderEntry entry = {changes->change->key, ENTRY_ROW};
	Row row;

	row_clear(&row);
	if (stored != NULL)
		row_unpack(stored->body, &row);

	RowState old = state_of(&row, stored != NULL ? stored->kept_from : DT_NOBEGIN);

	for (int i = 0; i < count; i++)
		row_apply(&row, changes[i].change, recount->view.board->zone);
	if (changes->change->action != ROW_REWIND)
		leave_empty_orders(work, old.events, row_events(&row));
	else if (row.from_table && row.version_count == 0)
		keep_orders_named(work, &row, old.events);
	for (int i = 0; i < count; i++)
		if (makes_orders_known(changes[i].change, stored != NULL))
			leave_empty_orders(work, changes[i].change->version.events, row_events(&row));

	work->body.length = 0;
	if (row.exists)
		row_append(&work->body, &row);
	entry.body = buffer_text(&work->body);
	entry.kept_from = row.from_table ? KEPT_FOR_GOOD : recount->now;
	if (stored != NULL && row.exists && text_equal(stored->body, entry.body))
		return;

	RowState new = state_of(&row, entry.kept_from);

	if (stored != NULL)
		entry_append_removal(&recount->entries, stored);
	if (row.exists)
		entry_append(&recount->entries, &entry);
	replace_state(work, &entry.key, &old, &new);
}

void
rows_apply(Recount *recount, List *changes, ByteBuffer *ties)
{
	RowWork work = {recount, ties, {CurrentMemoryContext}, {CurrentMemoryContext}};
	ItemTable stored;

	changes = spread_tombstones(recount, changes);
	order_keys_init(&stored);

	SortedChange *sorted = sort_changes(changes, &stored);

	order_tree_find(&recount->view, ENTRY_ROW, &stored);
	for (int first = 0, end = 0; first < list_length(changes); first = end)
	{
		const KeyEntries *found = order_keys_find(&stored, &sorted[first].change->key);

		CHECK_FOR_INTERRUPTS();
		while (end < list_length(changes) && sorted[end].row == sorted[first].row)
			end++;
		change_row(&work, found != NULL && found->entries != NIL ? linitial(found->entries) : NULL,
		           sorted + first, end - first);
	}
	items_free(&stored);
	pfree(sorted);
}

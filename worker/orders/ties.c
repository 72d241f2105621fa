/*
 * Applies changes to orders. What an order's reversals count follows from its stored events alone.
 * So a change takes back the refunds of the events as they were, and counts those of the events as
 * they are. For that to hold, an order and its reversals expire together.
 *
 * Most orders have no reversal. They are stored without a search for the order's other events.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/storage/order_search.h"
#include "worker/orders/ties.h"

/*
 * An id with more than this is a placeholder that many orders share, and every change would have to
 * read them all. Its reversals count by themselves, and an entry with no body marks it.
 */
#define MAX_ORDER_EVENTS 10000
#define MAX_ORDER_LINES 100000

/* Past this many events, their common time moves in steps, so that they are seldom rewritten. */
#define FEW_EVENTS 16
#define STEPS_IN_RETENTION 100

/* An event of the order. Those with equal bodies are copies of one member. */
typedef struct Member
{
	OrderEntry entry;
	KeptEvent event;
	int stored; /* copies */
	int copies; /* after the changes; negative if one has gone that was not stored */
} Member;

typedef struct Order
{
	const OrderKey *key;
	ItemTable members; /* by the hash of the body; the values point to a Member */
	List *stored;      /* of OrderEntry */
	const OrderEntry *mark;
} Order;

static Member *
member_at(const Order *order, uint32 number)
{
	return *(Member **) items_value(&order->members, number);
}

static Member *
member_of(Order *order, const OrderEntry *entry)
{
	uint64 hash = item_hash(entry->body);
	uint32 number = items_enter(&order->members, (Text){(char *) &hash, sizeof(hash)}, 0, hash);
	Member **member = items_value(&order->members, number);

	if (*member == NULL)
	{
		Unpacker from = entries_open(entry->body);

		*member = palloc0(sizeof(Member));
		(*member)->entry = *entry;
		(*member)->entry.is_removal = false;
		kept_event_next(&from, &(*member)->event);
	}
	if (!entry->is_removal)
		(*member)->entry.kept_from = Max((*member)->entry.kept_from, entry->kept_from);
	return *member;
}

static void
add_members(Order *order, const List *stored, const List *changes)
{
	ListCell *cell;

	foreach (cell, stored)
	{
		OrderEntry *entry = lfirst(cell);

		if (entry->body.length == 0)
		{
			order->mark = entry;
			continue;
		}

		Member *member = member_of(order, entry);

		member->copies = ++member->stored;
		order->stored = lappend(order->stored, entry);
	}
	foreach (cell, changes)
	{
		const OrderEntry *change = lfirst(cell);
		Member *member = member_of(order, change);

		/* A row may leave an empty order behind again and again, and one is enough. */
		if (member->event.at == DT_NOBEGIN && !member->event.from_row)
			member->copies = 1;
		else
			member->copies += change->is_removal ? -1 : 1;
	}
}

static int
compare_bodies(const ListCell *a, const ListCell *b)
{
	return text_compare(((Member *) lfirst(a))->entry.body, ((Member *) lfirst(b))->entry.body);
}

/* The events before or after the changes, in an order that does not depend on their arrival. */
static List *
events_of(const Order *order, bool is_after)
{
	List *events = NIL;
	ListCell *cell;

	for (uint32 i = 0; i < order->members.count; i++)
	{
		Member *member = member_at(order, i);

		for (int copy = 0; copy < (is_after ? member->copies : member->stored); copy++)
			events = lappend(events, member);
	}
	list_sort(events, compare_bodies);
	foreach (cell, events)
		lfirst(cell) = &((Member *) lfirst(cell))->event;
	return events;
}

static bool
is_too_large(const Order *order)
{
	int64 events = 0;
	int64 lines = 0;

	for (uint32 i = 0; i < order->members.count; i++)
	{
		const Member *member = member_at(order, i);

		events += Max(member->copies, 0);
		lines += (int64) Max(member->copies, 0) * member->event.line_count;
	}
	return events > MAX_ORDER_EVENTS || lines > MAX_ORDER_LINES;
}

/* An event may be kept for good only because of a table's row in its order, which may have gone. */
static TimestampTz
own_kept_from(const Recount *recount, const Member *member)
{
	if (member->event.from_table)
		return KEPT_FOR_GOOD;
	return member->entry.kept_from != KEPT_FOR_GOOD ? member->entry.kept_from : recount->now;
}

/*
 * The time from which all of the order's events are kept, or DT_NOBEGIN if it has no reversal. It
 * is the latest of theirs, so that a replay or a row's next version finds all that it must undo.
 */
static TimestampTz
common_kept_from(const Recount *recount, const Order *order)
{
	TimestampTz common = DT_NOBEGIN;
	bool has_reversal = false;

	for (uint32 i = 0; i < order->members.count; i++)
	{
		const Member *member = member_at(order, i);

		if (member->copies <= 0)
			continue;
		common = Max(common, own_kept_from(recount, member));
		has_reversal |= member->entry.kind == ENTRY_REVERSAL;
	}
	if (!has_reversal)
		return DT_NOBEGIN;

	int64 seconds = (recount->now - recount->view.horizon) / USECS_PER_SEC;
	int64 step = (seconds / STEPS_IN_RETENTION + 1) * USECS_PER_SEC;

	if (common == KEPT_FOR_GOOD || order->members.count <= FEW_EVENTS)
		return common;
	return (common + step - 1) / step * step;
}

/* Makes the stored entries those of the members. */
static void
store_members(Recount *recount, Order *order)
{
	TimestampTz common = common_kept_from(recount, order);
	List *members = NIL;
	ListCell *entry, *cell;

	foreach (entry, order->stored)
		members = lappend(members, member_of(order, lfirst(entry)));
	for (uint32 i = 0; i < order->members.count; i++)
	{
		Member *member = member_at(order, i);

		member->entry.kept_from = common != DT_NOBEGIN ? common : own_kept_from(recount, member);
	}
	forboth (entry, order->stored, cell, members)
	{
		Member *member = lfirst(cell);

		if (member->copies > 0 &&
		    ((OrderEntry *) lfirst(entry))->kept_from == member->entry.kept_from)
			member->copies--;
		else
			entry_append_removal(&recount->entries, lfirst(entry));
	}
	for (uint32 i = 0; i < order->members.count; i++)
		for (Member *member = member_at(order, i); member->copies > 0; member->copies--)
			entry_append(&recount->entries, &member->entry);
}

/* Counts each copy of a reversal by itself, and takes back those that have gone. */
static void
recount_untied(Recount *recount, const Order *order, bool only_gone)
{
	for (uint32 i = 0; i < order->members.count; i++)
	{
		const Member *member = member_at(order, i);

		if (member->entry.kind != ENTRY_REVERSAL || (only_gone && member->copies >= 0))
			continue;
		for (int copy = 0; copy < abs(member->copies); copy++)
			recount_event(recount, &member->event, member->copies > 0 ? COUNT : TAKE_BACK);
	}
}

static void
mark_as_placeholder(Recount *recount, const Order *order)
{
	OrderEntry mark = {*order->key, ENTRY_REVERSAL, .kept_from = recount->now};
	ListCell *cell;

	for (uint32 i = 0; i < order->members.count; i++)
		if (member_at(order, i)->event.from_table)
			mark.kept_from = KEPT_FOR_GOOD;
	foreach (cell, order->stored)
		entry_append_removal(&recount->entries, lfirst(cell));
	if (order->mark == NULL)
		ereport(LOG,
		        errmsg("an order on board \"%s\" has more than %d events or %d lines",
		               recount->view.board->name, MAX_ORDER_EVENTS, MAX_ORDER_LINES),
		        errdetail("Reversals with its id count in their own windows."));
	else
	{
		mark.kept_from = Max(mark.kept_from, order->mark->kept_from);
		entry_append_removal(&recount->entries, order->mark);
	}
	entry_append(&recount->entries, &mark);
}

static void
settle_order(Recount *recount, const OrderKey *key, const KeyEntries *stored, const List *changes)
{
	Order order = {key};

	items_init(&order.members, sizeof(Member *));
	add_members(&order, stored->entries, changes);
	recount_refunds(recount, events_of(&order, false), TAKE_BACK);
	if (order.mark != NULL || stored->is_cut || is_too_large(&order))
	{
		recount_untied(recount, &order, false);
		mark_as_placeholder(recount, &order);
		return;
	}
	recount_refunds(recount, events_of(&order, true), COUNT);
	recount_untied(recount, &order, true);
	store_members(recount, &order);
}

/* Fills a table with the keys that have a reversal or lose an event, and their stored events. */
static void
find_tied_orders(Recount *recount, const List *changes, ItemTable *tied)
{
	ItemTable all;
	OrderEntry change;
	ListCell *cell;

	order_keys_init(&all);
	foreach (cell, changes)
		for (Unpacker from = entries_open(buffer_text(lfirst(cell))); entries_next(&from, &change);)
		{
			order_keys_add(&all, &change.key);
			if (change.kind == ENTRY_REVERSAL || change.is_removal)
				order_keys_add(tied, &change.key)->may_cut = true;
		}
	order_tree_find(&recount->view, ENTRY_REVERSAL, &all);
	for (uint32 i = 0; i < all.count; i++)
	{
		const KeyEntries *reversals = items_value(&all, i);

		if (reversals->entries != NIL)
			*order_keys_add(tied, order_keys_key(&all, i)) = (KeyEntries){
				reversals->entries,
				.is_cut = ((OrderEntry *) linitial(reversals->entries))->body.length == 0};
	}
	items_free(&all);
	order_tree_find(&recount->view, ENTRY_ORDER, tied);
}

/* Moves the changes that are tied out of a buffer, and into a list for each of the tied keys. */
static void
take_tied_changes(ByteBuffer *changes, const ItemTable *tied, List **lists)
{
	Unpacker from = entries_open(buffer_text(changes));
	OrderEntry change;

	changes->length = 0;
	for (const uint8 *start = from.next; entries_next(&from, &change); start = from.next)
	{
		uint32 number = order_keys_number(tied, &change.key);

		if (number == NO_ENTRY)
		{
			memmove(changes->data + changes->length, start, from.next - start);
			changes->length += from.next - start;
			continue;
		}

		OrderEntry *copy = palloc(sizeof(OrderEntry) + change.body.length);

		*copy = change;
		copy->body.data = memcpy(copy + 1, change.body.data, change.body.length);
		lists[number] = lappend(lists[number], copy);
	}
}

void
ties_apply(Recount *recount, const List *changes)
{
	ItemTable tied;

	order_keys_init(&tied);
	find_tied_orders(recount, changes, &tied);
	if (tied.count == 0)
		return;

	List **lists = palloc0(tied.count * sizeof(List *));

	for (int i = 0; i < list_length(changes); i++)
		take_tied_changes(list_nth(changes, i), &tied, lists);

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking order", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint32 i = 0; i < tied.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		settle_order(recount, order_keys_key(&tied, i), items_value(&tied, i), lists[i]);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Applies reversals to what is left of an order's lines, both in order of time and id. */
#include "postgres.h"

#include "common/base/items.h"
#include "common/decode/line_value.h"
#include "worker/orders/refunds.h"

#define NO_ITEM text_of("")

typedef struct Remainder
{
	const KeptEvent *order;
	const Line *ordered;
	Line left;
	struct Remainder *next;
} Remainder;

/* Lines in order, from which the first are taken. */
typedef struct Queue
{
	Remainder *first;
	Remainder *last;
	bool has_person; /* some lines of the first's event are gone */
	uint32 person;   /* the refund that will take the person, if the rest go too */
} Queue;

/* What is left of one item under one signal. */
typedef struct Stock
{
	Queue with_units;
	Queue without_units; /* a quantity of 0 or less goes only when all of the item does */
} Stock;

typedef struct Settlement
{
	ItemTable stocks; /* tagged by signal; a signal that has any event also has NO_ITEM */
	Refunds refunds;
} Settlement;

/* Sorting is not stable by itself, so an event carries its place. */
typedef struct PlacedEvent
{
	const KeptEvent *event;
	int place;
} PlacedEvent;

static int
compare_events(const void *first, const void *second)
{
	const PlacedEvent *a = first;
	const PlacedEvent *b = second;

	if (a->event->at != b->event->at)
		return a->event->at < b->event->at ? -1 : 1;

	int order = text_compare(a->event->id, b->event->id);

	return order != 0 ? order : a->place - b->place;
}

static Stock *
stock_of(Settlement *settlement, int signal, Text item)
{
	return items_value(&settlement->stocks,
	                   items_enter(&settlement->stocks, item, signal, item_hash(item)));
}

static void
add_order(Settlement *settlement, const KeptEvent *order)
{
	stock_of(settlement, order->signal, NO_ITEM);
	for (const Line *line = order->lines; line < order->lines + order->line_count; line++)
	{
		Stock *stock = stock_of(settlement, order->signal, line->item);
		Queue *queue = line->units > 0 ? &stock->with_units : &stock->without_units;
		Remainder *remainder = palloc(sizeof(Remainder));

		*remainder = (Remainder){order, line, *line};
		*(queue->first == NULL ? &queue->first : &queue->last->next) = remainder;
		queue->last = remainder;
	}
}

/* The line as it would be with fewer units, at the same price. */
static Line
line_with_units(const Remainder *remainder, int64 units)
{
	Signal signal = {.value = remainder->order->rule, .scale = remainder->order->scale};
	Line line = *remainder->ordered;
	int128 twice = (int128) line.amount * units * 2 / line.units;

	line.amount = (int64) ((twice + (twice < 0 ? -1 : 1)) / 2);
	line.units = units;
	line.value = line_value_of(&signal, line.units, line.amount);
	return line;
}

static Refund *
add_refund(Settlement *settlement, const KeptEvent *reversal, const KeptEvent *order)
{
	Refunds *refunds = &settlement->refunds;

	array_reserve(CurrentMemoryContext, refunds->array, refunds->capacity, refunds->count + 1);
	refunds->array[refunds->count] = (Refund){reversal, order};
	return &refunds->array[refunds->count++];
}

static void
take_line(Settlement *settlement, const KeptEvent *reversal, Queue *queue)
{
	const Remainder *taken = queue->first;
	Refunds *refunds = &settlement->refunds;

	add_refund(settlement, reversal, taken->order)->line = taken->left;
	queue->first = taken->next;
	if (!queue->has_person || reversal->signal < refunds->array[queue->person].reversal->signal)
		queue->person = refunds->count - 1;
	queue->has_person = taken->next != NULL && taken->next->order == taken->order;
	if (!queue->has_person)
		refunds->array[queue->person].takes_person = taken->left.units > 0;
}

static void
take_part(Settlement *settlement, const KeptEvent *reversal, Remainder *remainder, int64 units)
{
	Refund *refund = add_refund(settlement, reversal, remainder->order);
	Line left = line_with_units(remainder, remainder->left.units - units);

	refund->is_partial = true;
	refund->line = remainder->left;
	refund->line.units -= left.units;
	refund->line.amount -= left.amount;
	refund->line.value -= left.value;
	remainder->left = left;
}

static void
take_units(Settlement *settlement, const KeptEvent *reversal, Queue *queue, int64 units)
{
	while (queue->first != NULL && units >= queue->first->left.units)
	{
		units -= queue->first->left.units;
		take_line(settlement, reversal, queue);
	}
	if (queue->first != NULL && units > 0)
		take_part(settlement, reversal, queue->first, units);
}

static void
take_all(Settlement *settlement, const KeptEvent *reversal, Stock *stock)
{
	while (stock->with_units.first != NULL)
		take_line(settlement, reversal, &stock->with_units);
	while (stock->without_units.first != NULL)
		take_line(settlement, reversal, &stock->without_units);
}

static void
apply_reversal(Settlement *settlement, const KeptEvent *reversal)
{
	ItemTable *stocks = &settlement->stocks;

	if (items_find(stocks, NO_ITEM, reversal->reverses, item_hash(NO_ITEM)) == NO_ENTRY)
	{
		add_refund(settlement, reversal, NULL);
		return;
	}
	for (uint32 i = 0; reversal->whole_order && i < stocks->count; i++)
		if (items_key(stocks, i)->tag == reversal->reverses)
			take_all(settlement, reversal, items_value(stocks, i));
	for (int i = 0; i < reversal->line_count; i++)
	{
		const Line *line = &reversal->lines[i];
		Stock *stock = stock_of(settlement, reversal->reverses, line->item);

		if (line->has_quantity)
			take_units(settlement, reversal, &stock->with_units, line->units);
		else
			take_all(settlement, reversal, stock);
	}
}

Refunds
refunds_of(const KeptEvent *const *events, int count)
{
	PlacedEvent *sorted = palloc(count * sizeof(PlacedEvent));
	Settlement settlement = {0};

	for (int i = 0; i < count; i++)
		sorted[i] = (PlacedEvent){events[i], i};
	qsort(sorted, count, sizeof(PlacedEvent), compare_events);

	items_init(&settlement.stocks, sizeof(Stock));
	for (int i = 0; i < count; i++)
		if (sorted[i].event->reverses == 0)
			add_order(&settlement, sorted[i].event);
	for (int i = 0; i < count; i++)
		if (sorted[i].event->reverses != 0)
			apply_reversal(&settlement, sorted[i].event);
	return settlement.refunds;
}

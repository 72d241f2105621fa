/* Stages events, and counts them some hundreds at a time. */
#include "postgres.h"

#include "common/scoring/combination.h"
#include "worker/count/staging.h"

#define STAGED_LINES 512

/* Under an attribute with runaway values, packing cuts an event's memory to about a third. */
#define UNPACKED_COMBINATIONS 32768

#define PLAIN_LINE PG_UINT32_MAX

typedef struct StagedLine
{
	uint64 hash;
	ItemTable *table; /* one of its bucket's two */
	uint32 likely_entry;
	uint32 item_offset; /* in the staging's items */
	uint16 item_length;
	uint16 tag;
	uint32 total; /* its place among the staging's totals, or PLAIN_LINE */
} StagedLine;

typedef struct StagedEvent
{
	Bucket *bucket;
	uint64 user; /* NO_USER unless its signal remembers users */
	uint32 line_count;
	uint32 order_bytes;        /* of its entry among the staged orders, or 0 */
	uint32 combination_offset; /* in the staging's items */
	uint16 combination_length;
	uint16 signal_index;
	EventPlace place;
	bool has_id;
	bool recorded;
	bool can_change; /* it is an order that may be refunded, or a row */
} StagedEvent;

void
staging_init(Staging *staging, const Board *board, IdSet *ids)
{
	*staging = (Staging){.board = board,
	                     .ids = ids,
	                     .items.context = HEAP,
	                     .orders.board = board,
	                     .used_signals = heap_alloc(board->signal_count)};
	items_init_in(&staging->guest_items, HEAP, 0);
}

void
staging_free(Staging *staging)
{
	heap_free(staging->events);
	heap_free(staging->lines);
	heap_free(staging->totals);
	heap_free(staging->checks);
	heap_free(staging->changed);
	heap_free(staging->items.data);
	items_free(&staging->guest_items);
	heap_free(staging->used_signals);
	order_buffer_free(&staging->orders);
}

/*
 * An event with no user is one person, however many lines of an item it has. Returns whether the
 * lines that follow must be checked with is_guest_repeat.
 */
static inline bool
begin_guest(Staging *staging, const Signal *signal, uint64 user, int line_count)
{
	if (line_count == 1 || user != NO_USER || !signal->keeps_people)
		return false;

	/* Clearing a table that one huge event has grown would slow every later event. */
	items_free(&staging->guest_items);
	items_init_in(&staging->guest_items, HEAP, 0);
	return true;
}

static bool
is_guest_repeat(Staging *staging, const Line *line)
{
	uint32 known = staging->guest_items.count;

	return line->units > 0 && items_number(&staging->guest_items, line->item) < known;
}

/* A line counts as a new person here. The commit corrects that, if its user was seen before. */
static inline Total
line_total(const Signal *signal, const Line *line, bool is_partial, bool is_person)
{
	is_person &= signal->keeps_people && line->units > 0;
	return (Total){.sum = signal->value == VALUE_PEOPLE ? is_person * MILLION : line->value,
	               .lines = !is_partial,
	               .quantity = line->units,
	               .amount = line->has_amount ? line->amount : 0,
	               .unpriced = !is_partial && !line->has_amount,
	               .people = is_person};
}

static inline bool
is_plain(const Line *line)
{
	return line->units == MILLION && !line->has_amount && line->value == MILLION;
}

/* Returns the item's hash. */
static inline uint64
stage_line(Staging *staging, const Line *line, Bucket *bucket, const Signal *signal, bool is_person)
{
	StagedLine *staged = &staging->lines[staging->line_count++];

	*staged = (StagedLine){.hash = item_hash(line->item),
	                       .table = &bucket->plain_lines,
	                       .item_offset = staging->items.length,
	                       .item_length = line->item.length,
	                       .tag = signal - staging->board->signals,
	                       .total = PLAIN_LINE};
	buffer_add(&staging->items, line->item.data, line->item.length);
	if (!is_plain(line) || !is_person)
	{
		array_reserve(HEAP, staging->totals, staging->total_capacity, staging->total_count + 1);
		staged->table = &bucket->totals;
		staged->tag = signal->id;
		staged->total = staging->total_count++;
		staging->totals[staged->total] = line_total(signal, line, false, is_person);
	}
	return staged->hash;
}

static void
stage_combination(Staging *staging, StagedEvent *staged, const Event *event)
{
	char *end = buffer_reserve(&staging->items, MAX_COMBINATION_BYTES);

	staged->combination_offset = staging->items.length;
	staged->combination_length = combination_pack(staging->board, event->attributes, end).length;
	staging->items.length += staged->combination_length;
}

/*
 * The main thread counts a reversal once it has looked for the order, so only its id is checked
 * here. Returns the hashes of the lines that it leaves out.
 */
static pg_noinline LineHashes
stage_order(Staging *staging, StagedEvent *staged, const Event *event)
{
	LineHashes hashes = {0};

	staged->order_bytes = order_buffer_stage(&staging->orders, event);
	if (event->signal->reverses == 0)
		return hashes;
	staged->line_count = 0;
	for (int i = 0; i < event->line_count; i++)
		line_hashes_add(&hashes, item_hash(event->lines[i].item), &event->lines[i]);
	return hashes;
}

void
staging_add(Staging *staging, const Event *event, Bucket *bucket, bool recorded)
{
	const Signal *signal = event->signal;
	uint64 user = signal->remembers_users ? user_hash(staging->board, event->user) : NO_USER;
	bool is_guest = begin_guest(staging, signal, user, event->line_count);
	LineHashes hashes = {0};

	Assert(event->line_count > 0 || event->order.data != NULL);
	array_reserve(HEAP, staging->events, staging->event_capacity, staging->event_count + 1);
	array_reserve(HEAP, staging->lines, staging->line_capacity,
	              staging->line_count + event->line_count);

	StagedEvent *staged = &staging->events[staging->event_count++];

	*staged = (StagedEvent){.bucket = bucket,
	                        .user = user,
	                        .line_count = event->line_count,
	                        .signal_index = signal - staging->board->signals,
	                        .place = event->place,
	                        .has_id = event->id.data != NULL,
	                        .recorded = recorded,
	                        .can_change = event->order.data != NULL};
	if (event->attributes != NULL)
		stage_combination(staging, staged, event);
	if (event->order.data != NULL)
		hashes = stage_order(staging, staged, event);
	for (uint32 i = 0; i < staged->line_count; i++)
	{
		const Line *line = &event->lines[i];
		bool is_person = !is_guest || !is_guest_repeat(staging, line);

		line_hashes_add(&hashes, stage_line(staging, line, bucket, signal, is_person), line);
	}
	if (event->id.data == NULL)
		return;

	array_reserve(HEAP, staging->checks, staging->check_capacity, staging->check_count + 1);
	staging->checks[staging->check_count++] = (IdCheck){
		.fingerprint = fingerprint_of(event->id, signal->id, hashes, staging->board->id_seed),
		.message = staging->message};
}

void
staging_end_message(Staging *staging)
{
	staging->message++;
	if (staging->line_count >= STAGED_LINES)
		staging_flush(staging);
}

static inline void
count_line(Staging *staging, const StagedLine *line)
{
	Text item = {staging->items.data + line->item_offset, line->item_length};
	void *value = items_value(line->table, items_enter(line->table, item, line->tag, line->hash));

	if (line->total == PLAIN_LINE)
		*(int64 *) value += 1;
	else
		total_add(value, &staging->totals[line->total]);
}

static inline Text
staged_combination(const Staging *staging, const StagedEvent *event)
{
	return (Text){staging->items.data + event->combination_offset, event->combination_length};
}

static void
count_by_combination(Staging *staging, const StagedEvent *event, const StagedLine *lines)
{
	const Signal *signal = &staging->board->signals[event->signal_index];
	BreakdownTally *tally = &event->bucket->by_combination;

	if (unlikely(tally->combinations.count >= UNPACKED_COMBINATIONS))
		breakdown_tally_pack(tally, &event->bucket->breakdown);

	uint32 combination = breakdown_tally_number(tally, staged_combination(staging, event));

	for (const StagedLine *line = lines; line < lines + event->line_count; line++)
	{
		ChunkEntry entry = {{staging->items.data + line->item_offset, line->item_length},
		                    signal->id,
		                    line->total == PLAIN_LINE ? signal_plain_total(signal, 1)
		                                              : staging->totals[line->total]};

		breakdown_tally_add(tally, combination, &entry);
	}
}

static inline void
add_sightings(const Staging *staging, const StagedEvent *event, const StagedLine *lines)
{
	Sighting sighting = {.user = event->user,
	                     .lines = 1,
	                     .signal = staging->board->signals[event->signal_index].id,
	                     .lasting = event->can_change,
	                     .combination = staged_combination(staging, event)};

	for (const StagedLine *line = lines; line < lines + event->line_count; line++)
	{
		sighting.item = (Text){staging->items.data + line->item_offset, line->item_length};
		if (line->total == PLAIN_LINE || staging->totals[line->total].quantity > 0)
			sighting_append(&event->bucket->sightings, &sighting, line->hash);
	}
}

static inline void
count_event(Staging *staging, const StagedEvent *event, const StagedLine *lines)
{
	for (const StagedLine *line = lines; line < lines + event->line_count; line++)
		count_line(staging, line);
	if (event->combination_length > 0)
		count_by_combination(staging, event, lines);
	if (event->user != NO_USER)
		add_sightings(staging, event, lines);
	event->bucket->recorded |= event->recorded;
	staging->used_signals[event->signal_index] = true;
	staging->counted++;
}

static pg_noinline void
note_changed(Staging *staging, ChangedEvent event)
{
	array_reserve(HEAP, staging->changed, staging->changed_capacity, staging->changed_count + 1);
	staging->changed[staging->changed_count++] = event;
}

void
staging_flush(Staging *staging)
{
	StagedLine *lines = staging->lines;
	const IdCheck *check = staging->checks;

	for (uint32 i = 0; i < staging->line_count; i++)
		items_prefetch_slot(lines[i].table, lines[i].tag, lines[i].hash);
	for (uint32 i = 0; i < staging->line_count; i++)
		lines[i].likely_entry = items_prefetch_entry(lines[i].table, lines[i].tag, lines[i].hash);
	if (staging->check_count > 0)
		id_set_check(staging->ids, staging->checks, staging->check_count);
	for (uint32 i = 0; i < staging->line_count; i++)
		items_prefetch_text(lines[i].table, lines[i].likely_entry);

	for (uint32 i = 0; i < staging->event_count; i++)
	{
		const StagedEvent *event = &staging->events[i];

		if (event->has_id && check->verdict == ID_NEW)
			buffer_add(&event->bucket->ids, &check->fingerprint, sizeof(Fingerprint));
		if (event->has_id && check->verdict == ID_DUPLICATE)
			staging->duplicates++;
		else if (event->has_id && unlikely(check->verdict == ID_CHANGED))
			note_changed(staging, (ChangedEvent){check->message, event->place});
		else
			count_event(staging, event, lines);
		if (event->order_bytes > 0)
			order_buffer_settle(&staging->orders, event->order_bytes,
			                    !event->has_id || check->verdict == ID_NEW ||
			                        check->verdict == ID_SIBLING);
		check += event->has_id;
		lines += event->line_count;
	}
	staging->event_count = staging->line_count = staging->check_count = staging->items.length = 0;
	staging->total_count = 0;
}

static Total
negated(Total total)
{
	return (Total){-total.sum,    -total.lines,    -total.quantity,
	               -total.amount, -total.unpriced, -total.people};
}

void
staging_adjust(Staging *staging, const Adjustment *adjustment, Bucket *bucket)
{
	const Signal *signal = adjustment->signal;
	uint64 user = signal->remembers_users ? adjustment->user : NO_USER;
	bool is_guest = begin_guest(staging, signal, user, adjustment->line_count);

	for (int i = 0; i < adjustment->line_count; i++)
	{
		const Line *line = &adjustment->lines[i];
		bool is_partial = adjustment->partial != NULL && adjustment->partial[i];
		bool is_person = !is_partial &&
		                 !(adjustment->no_person != NULL && adjustment->no_person[i]) &&
		                 line->units > 0 && !(is_guest && is_guest_repeat(staging, line));
		Total total = line_total(signal, line, is_partial, is_person);
		ChunkEntry entry = {line->item, signal->id,
		                    adjustment->takes_back ? negated(total) : total};

		totals_add(&bucket->totals, &entry, item_hash(line->item));
		if (is_person && user != NO_USER)
			sighting_append(&bucket->sightings,
			                &(Sighting){user, adjustment->takes_back ? -1 : 1, signal->id, true,
			                            line->item, adjustment->combination},
			                item_hash(line->item));
		if (adjustment->combination.length > 0)
			breakdown_tally_add(
				&bucket->by_combination,
				breakdown_tally_number(&bucket->by_combination, adjustment->combination), &entry);
	}
	bucket->recorded |= adjustment->recorded;
	staging->used_signals[signal - staging->board->signals] = true;
}

OutcomeCounts
staging_take(Staging *staging, Bitmapset **signals)
{
	staging_flush(staging);

	OutcomeCounts outcomes = {.counted = staging->counted, .duplicates = staging->duplicates};

	for (int i = 0; i < staging->board->signal_count; i++)
		if (staging->used_signals[i])
			*signals = bms_add_member(*signals, staging->board->signals[i].id);
	memset(staging->used_signals, false, staging->board->signal_count);
	staging->counted = staging->duplicates = 0;
	return outcomes;
}

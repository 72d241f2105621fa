/* Stages events, and counts them some hundreds at a time. */
#include "postgres.h"

#include "worker/count/staging.h"

#define STAGED_LINES 512

typedef struct StagedLine
{
	int128 value;
	uint64 hash;
	ItemTable *totals;
	uint32 likely_entry;
	uint32 item_offset; /* in the staging's items */
	uint16 item_length;
	uint16 signal;
} StagedLine;

typedef struct StagedEvent
{
	Bucket *bucket;
	uint32 line_count;
	uint16 signal_index;
	bool has_id;
	bool recorded;
} StagedEvent;

void
staging_init(Staging *staging, const Board *board, IdSet *ids)
{
	*staging = (Staging){.board = board,
	                     .ids = ids,
	                     .items.context = HEAP,
	                     .used_signals = heap_alloc(board->signal_count)};
}

void
staging_free(Staging *staging)
{
	heap_free(staging->events);
	heap_free(staging->lines);
	heap_free(staging->checks);
	heap_free(staging->items.data);
	heap_free(staging->used_signals);
}

/* Returns the item's hash. */
static inline uint64
stage_line(Staging *staging, const Line *line, ItemTable *totals, uint16 signal)
{
	uint64 hash = item_hash(line->item);

	staging->lines[staging->line_count++] = (StagedLine){.value = line->value,
	                                                     .hash = hash,
	                                                     .totals = totals,
	                                                     .item_offset = staging->items.length,
	                                                     .item_length = line->item.length,
	                                                     .signal = signal};
	buffer_add(&staging->items, line->item.data, line->item.length);
	return hash;
}

void
staging_add(Staging *staging, const Event *event, Bucket *bucket, bool recorded)
{
	const Signal *signal = event->signal;
	uint64 item_hashes = 0;

	Assert(event->line_count > 0);
	array_reserve(HEAP, staging->events, staging->event_capacity, staging->event_count + 1);
	array_reserve(HEAP, staging->lines, staging->line_capacity,
	              staging->line_count + event->line_count);
	staging->events[staging->event_count++] =
		(StagedEvent){.bucket = bucket,
	                  .line_count = event->line_count,
	                  .signal_index = signal - staging->board->signals,
	                  .has_id = event->id.data != NULL,
	                  .recorded = recorded};
	for (int i = 0; i < event->line_count; i++)
		item_hashes += stage_line(staging, &event->lines[i], &bucket->totals, signal->id);
	if (event->id.data == NULL)
		return;

	array_reserve(HEAP, staging->checks, staging->check_capacity, staging->check_count + 1);
	staging->checks[staging->check_count++] = (IdCheck){
		.fingerprint = fingerprint_of(event->id, signal->id, item_hashes, staging->board->id_seed),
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
count_event(Staging *staging, const StagedEvent *event, const StagedLine *lines)
{
	for (const StagedLine *line = lines; line < lines + event->line_count; line++)
	{
		Text item = {staging->items.data + line->item_offset, line->item_length};

		totals_add(line->totals, &(ChunkEntry){item, line->signal, {line->value, 1}}, line->hash);
	}
	event->bucket->recorded |= event->recorded;
	staging->used_signals[event->signal_index] = true;
	staging->counted++;
}

void
staging_flush(Staging *staging)
{
	StagedLine *lines = staging->lines;
	const IdCheck *check = staging->checks;

	for (uint32 i = 0; i < staging->line_count; i++)
		items_prefetch_slot(lines[i].totals, lines[i].signal, lines[i].hash);
	for (uint32 i = 0; i < staging->line_count; i++)
		lines[i].likely_entry =
			items_prefetch_entry(lines[i].totals, lines[i].signal, lines[i].hash);
	if (staging->check_count > 0)
		id_set_check(staging->ids, staging->checks, staging->check_count);
	for (uint32 i = 0; i < staging->line_count; i++)
		items_prefetch_text(lines[i].totals, lines[i].likely_entry);

	for (uint32 i = 0; i < staging->event_count; i++)
	{
		const StagedEvent *event = &staging->events[i];

		if (event->has_id && check->verdict == ID_NEW)
			buffer_add(&event->bucket->ids, &check->fingerprint, sizeof(Fingerprint));
		if (event->has_id && check->verdict == ID_DUPLICATE)
			staging->duplicates++;
		else
			count_event(staging, event, lines);
		check += event->has_id;
		lines += event->line_count;
	}
	staging->event_count = staging->line_count = staging->check_count = staging->items.length = 0;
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

/*
 * From messages to the tally.
 *
 * Checking an id and finding an item each miss the processor's caches. So events that count are
 * staged, and the memory for a few dozen of them is asked for at once, which overlaps the misses.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/base/arrays.h"
#include "worker/ingest.h"
#include "worker/rejects.h"
#include "worker/tally.h"
#include "worker/worker.h"

#define STAGED_EVENTS 64

typedef struct StagedLine
{
	ItemTable *totals;
	int128 value;
	uint64 hash;
	uint32 item_offset; /* in item_bytes */
	uint16 item_length;
	uint16 signal;
} StagedLine;

typedef struct StagedEvent
{
	Bucket *bucket;
	Fingerprint fingerprint;
	uint32 first_line;
	uint32 end_line;
	uint16 signal;
	bool has_id;
	bool has_siblings; /* its message has other events */
	bool duplicate;
	bool recorded;
} StagedEvent;

static StagedEvent *staged;
static uint32 staged_count;
static uint32 staged_capacity;
static StagedLine *lines;
static uint32 line_count;
static uint32 line_capacity;
static char *item_bytes;
static uint32 item_byte_count;
static uint32 item_byte_capacity;

static AgeLimits limits;
static OutcomeCounts counts;
static int64 messages;
static int64 new_ids;
static uint64 used_signals[(PG_INT16_MAX + 1) / 64];
static bool signals_are_news;

static void
note_signal(int signal)
{
	uint64 bit = UINT64CONST(1) << signal % 64;

	signals_are_news |= (used_signals[signal / 64] & bit) == 0;
	used_signals[signal / 64] |= bit;
}

static void
tally_event(const StagedEvent *event)
{
	bool first_seen = event->has_id && !event->duplicate && fingerprints_add(event->fingerprint);

	new_ids += first_seen;
	if (first_seen)
		tally_remember(event->bucket, event->fingerprint);
	else if (event->has_id && (event->duplicate || !event->has_siblings))
	{
		counts.duplicates++;
		return;
	}

	for (uint32 i = event->first_line; i < event->end_line; i++)
	{
		const StagedLine *line = &lines[i];
		ChunkEntry entry = {
			{item_bytes + line->item_offset, line->item_length}, line->signal, {line->value, 1}};

		totals_add(line->totals, &entry, line->hash);
	}
	event->bucket->recorded |= event->recorded;
	note_signal(event->signal);
	counts.counted++;
}

static void
tally_staged(void)
{
	for (uint32 i = 0; i < line_count; i++)
		items_prefetch_slot(lines[i].totals, lines[i].signal, lines[i].hash);
	for (uint32 i = 0; i < staged_count; i++)
		if (staged[i].has_id)
			fingerprints_prefetch(staged[i].fingerprint);
	for (uint32 i = 0; i < line_count; i++)
		items_prefetch_entry(lines[i].totals, lines[i].signal, lines[i].hash);
	for (uint32 i = 0; i < staged_count; i++)
		tally_event(&staged[i]);
	staged_count = line_count = item_byte_count = 0;
}

/* Returns the item's hash. */
static uint64
stage_line(const StagedEvent *event, const Line *line)
{
	uint64 hash = item_hash(line->item);

	array_reserve(TopMemoryContext, lines, line_capacity, line_count + 1);
	array_reserve(TopMemoryContext, item_bytes, item_byte_capacity,
	              item_byte_count + line->item.length);
	lines[line_count++] = (StagedLine){.totals = &event->bucket->totals,
	                                   .value = line->value,
	                                   .hash = hash,
	                                   .item_offset = item_byte_count,
	                                   .item_length = line->item.length,
	                                   .signal = event->signal};
	memcpy(item_bytes + item_byte_count, line->item.data, line->item.length);
	item_byte_count += line->item.length;
	return hash;
}

static StagedEvent *
stage(const Event *event)
{
	array_reserve(TopMemoryContext, staged, staged_capacity, staged_count + 1);

	StagedEvent *staging = &staged[staged_count++];
	uint64 item_hashes = 0;

	*staging = (StagedEvent){
		.bucket = tally_bucket(event->at),
		.first_line = line_count,
		.end_line = line_count + event->line_count,
		.signal = event->signal->id,
		.has_id = event->id.data != NULL,
	};
	for (int i = 0; i < event->line_count; i++)
		item_hashes += stage_line(staging, &event->lines[i]);
	if (staging->has_id)
		staging->fingerprint =
			fingerprint_of(event->id, staging->signal, item_hashes, MyWorker->board->id_seed);
	return staging;
}

/*
 * Only an earlier message makes a duplicate: the events of one message may share its id. So they
 * are all judged before any is remembered, when all earlier ones have been.
 */
static void
judge_siblings(void)
{
	for (uint32 i = 0; i < staged_count; i++)
	{
		staged[i].has_siblings = true;
		staged[i].duplicate = staged[i].has_id && fingerprints_have(staged[i].fingerprint);
	}
}

static int
compare_positions(const void *a, const void *b)
{
	return *(const int32 *) a - *(const int32 *) b;
}

static bool
was_read_before(const Delivery *delivery, const Event *event, int32 position)
{
	if (delivery->only_events != NULL && !event->whole_message &&
	    bsearch(&position, delivery->only_events, delivery->only_event_count, sizeof(int32),
	            compare_positions) == NULL)
		return true;
	return event->outcome == OUTCOME_COUNTED &&
	       (event->at < delivery->counts_from || event->at >= delivery->counts_until);
}

TimestampTz
ingest(const Delivery *delivery)
{
	Event *events;
	int count = decoder_decode(delivery->source->decoder, &delivery->message, &events);
	int ignored = 0;
	int rejected = 0;
	TimestampTz latest = DT_NOBEGIN;

	if (count > 1 || staged_count >= STAGED_EVENTS)
		tally_staged();
	for (int i = 0; i < count; i++)
	{
		Event *event = &events[i];

		event_settle_time(delivery->source->decoder, event, delivery->record_time, &limits);
		if (was_read_before(delivery, event, i))
		{
			event->outcome = OUTCOME_IGNORED;
			continue;
		}

		source_note(delivery->source, event);
		ignored += event->outcome == OUTCOME_IGNORED;
		rejected += event->outcome == OUTCOME_REJECTED;
		if (event->outcome == OUTCOME_COUNTED)
		{
			stage(event)->recorded = delivery->source->id == RECORD_SOURCE;
			latest = Max(latest, event->at);
		}
	}
	if (count > 1)
		judge_siblings();
	if (rejected > 0)
		rejects_add(delivery, events, count);

	/* A replay reads such a message from Kafka as well, and it is that reading which is counted. */
	if (delivery->counts_until == DT_NOEND)
	{
		counts.ignored += ignored;
		counts.rejected += rejected;
	}
	messages++;
	return latest;
}

void
ingest_refresh(void)
{
	limits.now = clock_now();
	limits.oldest = board_counts_from(MyWorker->board, limits.now);
}

void
ingest_expect(int64 waiting)
{
	if (messages == 0)
		return;

	double ids =
		(double) fingerprints_count() + (double) waiting * (double) new_ids / (double) messages;

	fingerprints_expect((int64) Min(ids, (double) MyWorker->board->id_limit));
}

int64
ingest_pending(void)
{
	return messages;
}

bool
ingest_is_full(void)
{
	return tally_is_full() || rejects_are_full();
}

/* Once a signal has totals, the way that it values a line can't be changed. */
static void
save_used_signals(void)
{
	for (int i = 0; i < MyWorker->board->signal_count; i++)
	{
		int id = MyWorker->board->signals[i].id;

		if (used_signals[id / 64] >> id % 64 & 1)
			query_write("UPDATE ranking._progress SET used_signals = used_signals || $2::smallint"
			            " WHERE board_id = $1 AND $2 <> ALL (used_signals)",
			            ARG_INT32(MyWorker->board->id), ARG_INT32(id));
	}
	signals_are_news = false;
}

OutcomeCounts
ingest_save(int64 sequence)
{
	tally_staged();
	tally_save(sequence);
	rejects_save();
	sources_save();
	if (signals_are_news)
		save_used_signals();

	OutcomeCounts saved = counts;

	counts = (OutcomeCounts){0};
	messages = new_ids = 0;
	return saved;
}

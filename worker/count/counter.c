/* Takes each decoded event to the tally, or notes why it does not count. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/storage/blocked_users.h"
#include "worker/count/counter.h"
#include "worker/count/rejects.h"

#define MAX_REJECTED_BYTES (16 * 1024 * 1024)
#define REASON_BYTES 512

/* Avro and Protobuf become JSON a little at a time, so that it is still in the cache when decoded.
 */
#define DECODED_JSON_BYTES ((Size) 24 * 1024)
#define TRANSFORMED_JSON_BYTES ((Size) 8 * 1024 * 1024)

#define CHANGED_REASON                                                                             \
	"its id has come before with the same signal and items, but another quantity or price; map \"row\" if messages are versions of one order, or else make the id unique with {\"all\": [paths]}"

/* What a counter keeps for each source. See SourceReport. */
typedef struct SourceCounter
{
	int32 id;
	Decoder *decoder;
	bool is_table;
	bool reads_rows;
	Transcoder *transcoder; /* NULL if every message is JSON */
	int64 outcomes[OUTCOME_REJECTED + 1];
	int64 skipped_lines;
	int64 misses;
	IgnoredTypes *ignored;
	UserShares users;
	char last_reason[REASON_BYTES];
} SourceCounter;

struct Counter
{
	MemoryContext context;
	AgeLimits ages;
	bool reads_users;
	BlockedUsers *blocked; /* NULL if there are none */
	Staging staging;
	Tally tally;
	Rejects rejects;
	int64 messages;
	int64 ignored;
	int64 rejected;
	SchemaId missing_schema;
	int source_count;
	SourceCounter sources[FLEXIBLE_ARRAY_MEMBER];
};

/* One call of counter_count. */
typedef struct Counting
{
	Counter *counter;
	SourceCounter *source;
	const Message *messages;
	const Origin *origins;
	TimestampTz *latest;
	const Message *decoded; /* the messages as the decoder gets them */
} Counting;

Counter *
counter_create(const Board *board, const List *sources, IdSet *ids)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking counter", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Counter *counter =
		palloc0(sizeof(Counter) + (list_length(sources) + 1) * sizeof(SourceCounter));
	ListCell *cell;

	counter->context = context;
	counter->reads_users = board->blocks_users || board_keeps_people(board);
	counter->blocked = blocked_users_load(board);
	counter->tally.board = board;
	staging_init(&counter->staging, board, ids);
	counter->sources[counter->source_count++] =
		(SourceCounter){RECORD_SOURCE, decoder_create(board, NULL)};
	foreach (cell, sources)
	{
		const StoredSource *source = lfirst(cell);
		SourceCounter *added = &counter->sources[counter->source_count++];

		*added = (SourceCounter){source->id, decoder_create(board, source->mapping)};
		added->is_table = source->relation != NULL;
		added->reads_rows = added->is_table || decoder_reads_rows(added->decoder);
		if (source->schemas != NULL)
			added->transcoder = transcoder_create(source->schemas, added->decoder);
	}
	MemoryContextSwitchTo(caller);
	return counter;
}

void
counter_free(Counter *counter)
{
	Assert(counter->messages == 0);
	staging_free(&counter->staging);
	tally_free(&counter->tally);
	MemoryContextDelete(counter->context);
}

void
counter_shrink(Counter *counter)
{
	if (counter->messages == 0 && counter->tally.count > 0)
		tally_free(&counter->tally);
}

CountLimits
count_limits_now(const Worker *worker)
{
	const Board *board = worker->board;
	TimestampTz now = clock_now();
	TimestampTz hourly_from = board_retains_from(board, PERIOD_HOUR, now);
	TimestampTz minutes_from = Max(board_retains_from(board, PERIOD_5M, now), hourly_from);

	return (CountLimits){.ages = {.oldest = board_counts_from(board, now), .now = now},
	                     .hourly_from = hourly_from,
	                     .minutes_from = worker->minutes_since != 0 ? minutes_from : DT_NOEND,
	                     .minutes_since = worker->minutes_since};
}

void
counter_set_limits(Counter *counter, CountLimits limits)
{
	counter->ages = limits.ages;
	counter->staging.orders.now = limits.ages.now;
	counter->staging.orders.minutes_from = limits.minutes_from;
	counter->staging.orders.minutes_since = limits.minutes_since;
	tally_set_units(&counter->tally, limits.hourly_from, limits.minutes_from);
}

static int
compare_positions(const void *a, const void *b)
{
	return *(const int32 *) a - *(const int32 *) b;
}

static inline bool
was_read_before(const Origin *origin, const Event *event, int32 position)
{
	if (origin->only_events != NULL && !event->whole_message &&
	    bsearch(&position, origin->only_events, origin->only_event_count, sizeof(int32),
	            compare_positions) == NULL)
		return true;
	return event->outcome == OUTCOME_COUNTED &&
	       (event->at < origin->counts_from || event->at >= origin->counts_until);
}

/* Notes an event that is ignored or rejected. */
static void
note_miss(Counter *counter, SourceCounter *source, const Origin *origin, const Event *event)
{
	/* It is usual for any number of a table's rows in a run to be deleted, old or excluded. */
	source->misses += !source->is_table || event->outcome == OUTCOME_REJECTED;
	strlcpy(source->last_reason, event->reason, REASON_BYTES);
	if (event->outcome == OUTCOME_IGNORED)
	{
		if (source->ignored == NULL)
			source->ignored = heap_alloc(sizeof(IgnoredTypes));
		ignored_add(source->ignored, &(IgnoredType){event->type, event->reason, 1, 1});
	}

	/* A replay reads such a message from Kafka as well, and it is that reading which is counted. */
	if (origin->counts_until == DT_NOEND)
		*(event->outcome == OUTCOME_IGNORED ? &counter->ignored : &counter->rejected) += 1;
}

/*
 * A blocked user's event is ignored. That says nothing against the mapping, so it is no miss. An
 * order stays known, since its refunds may not name the user and would then count against its
 * items.
 */
static pg_noinline void
ignore_blocked(Counter *counter, SourceCounter *source, Event *event)
{
	event->outcome = OUTCOME_IGNORED;
	event->reason = "its user is in ranking.blocked_users";
	source->misses -= !source->is_table;
	if (!source->reads_rows && event->order.data != NULL && event->signal->reverses == 0)
		order_buffer_add_empty(&counter->staging.orders, event);
}

static inline void
check_user(Counter *counter, SourceCounter *source, Event *event)
{
	uint64 user = user_hash(counter->tally.board, event->user);

	if (counter->blocked != NULL && user != NO_USER &&
	    blocked_users_include(counter->blocked, user))
		ignore_blocked(counter, source, event);
	else
		user_shares_note(&source->users, user);
}

/*
 * A table may reach back further than the board, so an old row is no fault. Returns whether the
 * board should begin to remember the row. One that is ignored is remembered for the time of its
 * insert.
 */
static bool
settle_table_row(Counter *counter, SourceCounter *source, const Origin *origin, Event *event)
{
	bool is_logged = !TIMESTAMP_IS_NOBEGIN(origin->record_time);

	if (event->outcome != OUTCOME_COUNTED)
		return is_logged;
	if (!event->has_time && origin->untimed == UNTIMED_IS_REJECTED)
	{
		event->outcome = OUTCOME_REJECTED;
		event->reason = "time is missing, and a backfill needs one";
		return false;
	}
	if (!event->has_time)
	{
		event->at = is_logged ? origin->record_time : counter->ages.now;
		return origin->untimed == UNTIMED_COUNTS;
	}
	if (event->at < counter->ages.oldest && !TIMESTAMP_NOT_FINITE(event->at))
	{
		event->outcome = OUTCOME_IGNORED;
		event->reason = "it is older than the board's retention";
		return false;
	}
	event_settle_time(source->decoder, event, DT_NOBEGIN, &counter->ages);
	return event->at >= origin->new_rows_from;
}

/* The main thread counts these, once it has looked for their rows. Returns their latest time. */
static pg_noinline TimestampTz
add_versions(const Counting *counting, int index, Event *events, int count)
{
	Counter *counter = counting->counter;
	SourceCounter *source = counting->source;
	RowMessage message = {.origin = &counting->origins[index],
	                      .key = counting->decoded[index].key,
	                      .from_table = source->is_table,
	                      .only_if_known = source->is_table,
	                      .shares_rows = decoder_shares_rows(source->decoder),
	                      .events = events,
	                      .event_count = count};

	for (int i = 0; i < count; i++)
	{
		if (source->is_table)
			message.only_if_known &= !settle_table_row(counter, source, message.origin, &events[i]);
		else
			event_settle_time(source->decoder, &events[i], message.origin->record_time,
			                  &counter->ages);
		if (counter->reads_users && events[i].outcome == OUTCOME_COUNTED)
			check_user(counter, source, &events[i]);
	}
	return order_buffer_add_rows(&counter->staging.orders, &message);
}

static void
count_events(void *context, int index, Event *events, int count)
{
	const Counting *counting = context;
	Counter *counter = counting->counter;
	SourceCounter *source = counting->source;
	const Origin *origin = &counting->origins[index];
	TimestampTz latest =
		source->reads_rows ? add_versions(counting, index, events, count) : DT_NOBEGIN;
	bool any_rejected = false;

	for (int i = 0; i < count; i++)
	{
		Event *event = &events[i];

		if (likely(!source->reads_rows))
			event_settle_time(source->decoder, event, origin->record_time, &counter->ages);
		if (unlikely(was_read_before(origin, event, i)))
		{
			event->outcome = OUTCOME_IGNORED;
			continue;
		}
		if (counter->reads_users && event->outcome == OUTCOME_COUNTED && !source->reads_rows)
			check_user(counter, source, event);
		source->outcomes[event->outcome]++;
		source->skipped_lines += event->skipped_lines;
		event->place = (EventPlace){i, count};
		if (likely(event->outcome == OUTCOME_COUNTED))
		{
			if (likely(!source->reads_rows))
				staging_add(&counter->staging, event, tally_bucket(&counter->tally, event->at),
				            source->id == RECORD_SOURCE);
			else
				counter->staging.counted++;
			latest = Max(latest, event->at);
			source->misses = 0;
		}
		else
			note_miss(counter, source, origin, event);
		any_rejected |= event->outcome == OUTCOME_REJECTED;
	}
	if (unlikely(any_rejected))
		rejects_add(&counter->rejects, &counting->messages[index], origin, events, count);
	counting->latest[index] = latest;
	staging_end_message(&counter->staging);
}

/* Rejects the changed events of one message, and returns how many there are. */
static uint32
reject_changed_of_message(const Counting *counting, const ChangedEvent *changed, uint32 most,
                          int index)
{
	Counter *counter = counting->counter;
	Event *events = heap_alloc(changed->place.count * sizeof(Event));
	uint32 count = 0;

	for (; count < most && changed[count].message == changed->message; count++)
		events[changed[count].place.position] =
			(Event){.outcome = OUTCOME_REJECTED, .reason = CHANGED_REASON};
	rejects_add(&counter->rejects, &counting->messages[index], &counting->origins[index], events,
	            changed->place.count);
	heap_free(events);
	counting->source->outcomes[OUTCOME_COUNTED] -= count;
	counting->source->outcomes[OUTCOME_REJECTED] += count;
	strlcpy(counting->source->last_reason, CHANGED_REASON, REASON_BYTES);
	if (counting->origins[index].counts_until == DT_NOEND)
		counter->rejected += count;
	return count;
}

/* Ids are checked in bursts, but an event can be rejected only while its message is at hand. */
static void
reject_changed(const Counting *counting, uint32 first_message)
{
	Staging *staging = &counting->counter->staging;

	staging_flush(staging);
	for (uint32 i = 0; i < staging->changed_count;)
		i += reject_changed_of_message(counting, &staging->changed[i], staging->changed_count - i,
		                               (int) (staging->changed[i].message - first_message));
	staging->changed_count = 0;
}

static void
reject_for_dropped_source(Counter *counter, const Message *message, const Origin *origin)
{
	Event event = {.outcome = OUTCOME_REJECTED,
	               .whole_message = true,
	               .reason = "its source was dropped before it could be read again"};

	rejects_add(&counter->rejects, message, origin, &event, 1);
	counter->rejected += origin->counts_until == DT_NOEND;
}

/* Returns NULL if the source has been dropped. */
static SourceCounter *
find_source(Counter *counter, int32 id)
{
	for (int i = 0; i < counter->source_count; i++)
		if (counter->sources[i].id == id)
			return &counter->sources[i];
	return NULL;
}

static Counting
counting_from(Counting counting, int first)
{
	counting.messages += first;
	counting.origins += first;
	counting.latest += first;
	counting.decoded += first;
	return counting;
}

/* A message that has a fault in place of a payload does not go to the decoder. */
static void
count_json(const Counting *all, int count)
{
	all->counter->messages += count;
	for (int first = 0, end; first < count; first = end)
	{
		Counting counting = counting_from(*all, first);
		uint32 first_message = all->counter->staging.message;

		for (end = first; end < count && all->decoded[end].fault == NULL;)
			end++;
		if (end > first)
			decoder_decode_all(all->source->decoder, counting.decoded, end - first, count_events,
			                   &counting);
		else
			count_events(&counting, 0, (Event[]){event_of_fault(&all->decoded[end++])}, 1);
		reject_changed(&counting, first_message);
	}
}

static int
count_any_format(const Counting *all, TranscodedParts parts, int count)
{
	Transcoded run = {0};
	int done = 0;

	if (all->source->transcoder == NULL)
	{
		count_json(all, count);
		return count;
	}
	for (; done < count && !run.lacks_schema; done += run.count)
	{
		Counting counting = counting_from(*all, done);

		run = transcoder_run(all->source->transcoder, parts, counting.decoded, count - done,
		                     DECODED_JSON_BYTES);
		counting.decoded = run.messages;
		count_json(&counting, run.count);
	}
	all->counter->missing_schema = run.missing;
	return done;
}

int
counter_count(Counter *counter, const Message *messages, const Origin *origins, int count,
              TimestampTz *latest)
{
	SourceCounter *source = count > 0 ? find_source(counter, origins->source_id) : NULL;

	if (source != NULL)
		return count_any_format(&(Counting){counter, source, messages, origins, latest, messages},
		                        TRANSCODE_BOTH, count);
	counter->messages += count;
	for (int i = 0; i < count; i++)
	{
		reject_for_dropped_source(counter, &messages[i], &origins[i]);
		latest[i] = DT_NOBEGIN;
	}
	return count;
}

int
counter_count_rewritten(Counter *counter, const Message *messages, const Message *rewritten,
                        const Origin *origins, int count, TimestampTz *latest)
{
	if (count == 0)
		return 0;

	SourceCounter *source = find_source(counter, origins->source_id);

	Assert(source != NULL);
	return count_any_format(&(Counting){counter, source, messages, origins, latest, rewritten},
	                        TRANSCODE_KEYS, count);
}

const SchemaId *
counter_missing_schema(const Counter *counter)
{
	return &counter->missing_schema;
}

Transcoded
counter_transcode(Counter *counter, int32 source_id, Message *messages, int count)
{
	const SourceCounter *source = find_source(counter, source_id);

	if (source == NULL || source->transcoder == NULL)
		return (Transcoded){messages, count};
	return transcoder_run(source->transcoder, TRANSCODE_VALUES, messages, count,
	                      TRANSFORMED_JSON_BYTES);
}

void
counter_adjust(Counter *counter, const Adjustment *adjustment)
{
	if (adjustment->at >= counter->ages.oldest && adjustment->line_count > 0)
		staging_adjust(&counter->staging, adjustment,
		               tally_bucket(&counter->tally, adjustment->at));
}

CounterLoad
counter_load(Counter *counter, Size max_bytes)
{
	staging_flush(&counter->staging);
	return (CounterLoad){
		.messages = counter->messages,
		.counted = Max(counter->staging.counted, counter->staging.orders.changes.row_count),
		.is_full = counter->rejects.bytes >= MAX_REJECTED_BYTES ||
	               order_buffer_is_full(&counter->staging.orders) ||
	               tally_is_full(&counter->tally, max_bytes)};
}

void
counter_pack(Counter *counter)
{
	staging_flush(&counter->staging);
	tally_pack(&counter->tally);
}

static void
add_absence(void *json, const char *path, int64 count)
{
	appendStringInfoChar(json, ',');
	escape_json(json, path);
	appendStringInfo(json, ":" INT64_FORMAT, count);
}

static void
take_report(SourceCounter *source, Counts *counts)
{
	OutcomeCounts outcomes = {.counted = source->outcomes[OUTCOME_COUNTED],
	                          .ignored = source->outcomes[OUTCOME_IGNORED],
	                          .rejected = source->outcomes[OUTCOME_REJECTED],
	                          .skipped_lines = source->skipped_lines};
	StringInfoData absences;

	if (outcomes.counted + outcomes.ignored + outcomes.rejected == 0)
		return;

	SourceReport *report = palloc(sizeof(SourceReport));

	initStringInfo(&absences);
	decoder_take_absences(source->decoder, add_absence, &absences);
	*report = (SourceReport){.counts = {source->id, outcomes},
	                         .misses = source->misses,
	                         .last_reason = pstrdup(source->last_reason),
	                         .ignored = source->ignored,
	                         .users = source->users,
	                         .absences = absences.data};
	counts->reports = lappend(counts->reports, report);
	if (source->id != RECORD_SOURCE)
		counts->batch.sources = lappend(counts->batch.sources, &report->counts);
	*source = (SourceCounter){source->id, source->decoder, source->is_table, source->reads_rows,
	                          source->transcoder};
}

void
counter_take(Counter *counter, Counts *counts)
{
	OutcomeCounts outcomes = staging_take(&counter->staging, &counts->signals);

	outcomes.ignored = counter->ignored;
	outcomes.rejected = counter->rejected;
	outcomes_add(&counts->batch.outcomes, outcomes);
	counts->messages += counter->messages;
	counts_add_windows(counts, tally_take(&counter->tally));
	counts->orders = order_buffer_take(&counter->staging.orders, counts->orders);
	counts->rejected = rejects_take(&counter->rejects, counts->rejected);
	for (int i = 0; i < counter->source_count; i++)
		take_report(&counter->sources[i], counts);
	counter->messages = counter->ignored = counter->rejected = 0;
}

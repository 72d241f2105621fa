/* Packs events into entries and changes to rows, on the thread that read them. */
#include "postgres.h"

#include "common/scoring/combination.h"
#include "common/scoring/user.h"
#include "worker/orders/kept_event.h"
#include "worker/orders/order_buffer.h"

#define MAX_BUFFER_BYTES (12 * 1024 * 1024)
#define MAX_KEPT_ID_BYTES 48

/* A user's id that is shorter than this appears in many event ids by chance. */
#define MIN_TELLING_USER_BYTES 4

/* An event's id may contain its user's id, which must not be stored. */
static Text
kept_id(Text id, Text user)
{
	const char *user_part = id.length >= user.length && user.length >= MIN_TELLING_USER_BYTES
	                            ? memmem(id.data, id.length, user.data, user.length)
	                            : NULL;

	if (user_part != NULL)
		id.length = (int) (user_part - id.data);
	id.length = Min(id.length, MAX_KEPT_ID_BYTES);
	return id;
}

/* The result points into the event and the room for its combination. */
static KeptEvent
kept_event_of(const OrderBuffer *buffer, const Event *event,
              char combination[MAX_COMBINATION_BYTES])
{
	const Board *board = buffer->board;
	const Signal *signal = event->signal;
	KeptEvent kept = {.signal = signal->id,
	                  .reverses = signal->reverses,
	                  .rule = signal->value,
	                  .scale = signal->scale,
	                  .from_row = event->row.data != NULL,
	                  .has_time = event->has_time || event->row.data == NULL,
	                  .at = event->at,
	                  .minutes_since =
	                      event->at >= buffer->minutes_from ? buffer->minutes_since : 0,
	                  .has_people = signal->remembers_users,
	                  .user = signal->remembers_users ? user_hash(board, event->user) : NO_USER,
	                  .combination = combination_pack(board, event->attributes, combination),
	                  .has_order = event->order.data != NULL,
	                  .whole_order = event->whole_order,
	                  .needs_order = event->needs_order,
	                  .line_count = event->line_count,
	                  .lines = event->lines};

	if (kept.has_order)
	{
		kept.order = order_key_of(event->order, 0, board->id_seed);
		kept.id = kept_id(kept.from_row ? event->row : event->id, event->user);
	}
	return kept;
}

static void
append_entry(OrderBuffer *buffer, ByteBuffer *entries, const KeptEvent *kept)
{
	buffer->body.length = 0;
	kept_event_append(&buffer->body, kept);
	entry_append(entries, &(OrderEntry){.key = kept->order,
	                                    .kind = kept_event_kind(kept),
	                                    .kept_from = buffer->now,
	                                    .body = buffer_text(&buffer->body)});
}

uint32
order_buffer_stage(OrderBuffer *buffer, const Event *event)
{
	char combination[MAX_COMBINATION_BYTES];
	KeptEvent kept = kept_event_of(buffer, event, combination);
	uint32 start = buffer->staged.length;

	Assert(kept.has_order && !kept.from_row);
	append_entry(buffer, &buffer->staged, &kept);
	return buffer->staged.length - start;
}

void
order_buffer_add_empty(OrderBuffer *buffer, const Event *event)
{
	KeptEvent empty =
		empty_order(event->signal->id, order_key_of(event->order, 0, buffer->board->id_seed));

	/* With its own time, it is forgotten by a replay that reads it again. */
	empty.at = event->at;
	append_entry(buffer, &buffer->changes.entries, &empty);
}

void
order_buffer_settle(OrderBuffer *buffer, uint32 bytes, bool keeps)
{
	if (keeps)
		buffer_add(&buffer->changes.entries, buffer->staged.data + buffer->settled_bytes, bytes);
	buffer->settled_bytes += bytes;
	if (buffer->settled_bytes == buffer->staged.length)
		buffer->settled_bytes = buffer->staged.length = 0;
}

/* A table's row is known by its primary key, even if nothing in it can be read. */
static Text
row_of(const RowMessage *message, const Event *event)
{
	return message->from_table ? message->key : event->row;
}

/* How many events, from this one on, are one version. */
static int
version_length(const RowMessage *message, int first)
{
	const Event *events = message->events;
	int end = first + 1;

	if (message->from_table)
		return message->event_count;
	while (message->shares_rows && end < message->event_count && events[first].row.data != NULL &&
	       events[end].row.data != NULL && text_equal(events[end].row, events[first].row) &&
	       events[end].version == events[first].version)
		end++;
	return end - first;
}

static RowChange
change_of(const OrderBuffer *buffer, const RowMessage *message, const Event *event)
{
	const Origin *origin = message->origin;
	uint64 seed = buffer->board->id_seed;
	Text row = row_of(message, event);
	RowChange change = {.key = order_key_of(row, origin->source_id, seed),
	                    .action = event->tombstone ? ROW_DELETE : ROW_SET,
	                    .source_id = origin->source_id,
	                    .reading = origin->reading,
	                    .from_table = message->from_table,
	                    .has_alias = message->key.length > 0 && !text_equal(message->key, row),
	                    .is_read_again = origin->is_retry || origin->counts_from != DT_NOBEGIN,
	                    .is_new = origin->is_new_row,
	                    .only_if_known = message->only_if_known,
	                    .is_emptied = event->emptied_signal != 0 && event->order.data != NULL,
	                    .record_time =
	                        origin->record_time != DT_NOBEGIN ? origin->record_time : buffer->now,
	                    .version = {.has_number = event->has_version, .number = event->version}};

	change.alias =
		change.has_alias ? order_key_of(message->key, origin->source_id, seed) : change.key;
	if (!message->from_table)
	{
		change.version.partition = origin->partition;
		change.version.offset = origin->offset;
	}
	return change;
}

/* The time of the latest event that counts, or else that of the record. */
static TimestampTz
own_time_of(const OrderBuffer *buffer, const RowChange *change, const Event *events, int count)
{
	TimestampTz latest = DT_NOBEGIN;

	for (int i = 0; i < count; i++)
		if (events[i].outcome == OUTCOME_COUNTED)
			latest = Max(latest, events[i].at);
	return latest != DT_NOBEGIN ? latest : Min(change->record_time, buffer->now);
}

static bool
any_is_rejected(const Event *events, int count)
{
	for (int i = 0; i < count; i++)
		if (events[i].outcome == OUTCOME_REJECTED)
			return true;
	return false;
}

static void
append_row_event(OrderBuffer *buffer, const RowMessage *message, const Event *event)
{
	char combination[MAX_COMBINATION_BYTES];
	Event with_row = *event;

	with_row.row = row_of(message, event);

	KeptEvent kept = kept_event_of(buffer, &with_row, combination);

	kept.from_table = message->from_table;
	kept_event_append(&buffer->changes.row_events, &kept);
}

/*
 * An ignored version counts nothing, but its order is known. The decoder sets emptied_signal in the
 * events that it ignores. Those that are ignored later, as for a blocked user, still have a signal.
 */
static void
append_emptied_order(OrderBuffer *buffer, const RowMessage *message, const Event *event)
{
	if (event->order.data == NULL || (event->emptied_signal == 0 && event->signal->reverses != 0))
		return;

	KeptEvent empty =
		empty_order(event->emptied_signal != 0 ? event->emptied_signal : event->signal->id,
	                order_key_of(event->order, 0, buffer->board->id_seed));

	empty.from_row = true;
	empty.from_table = message->from_table;
	kept_event_append(&buffer->changes.row_events, &empty);
}

/* Returns the version's own time, or DT_NOBEGIN if it is passed over. */
static TimestampTz
add_version(OrderBuffer *buffer, const RowMessage *message, const Event *events, int count)
{
	const Origin *origin = message->origin;
	OrderChanges *changes = &buffer->changes;
	bool is_rejected = any_is_rejected(events, count);
	uint32 start = changes->row_events.length;

	if (row_of(message, events).data == NULL || (is_rejected && !message->from_table))
		return DT_NOBEGIN;

	RowChange change = change_of(buffer, message, events);
	TimestampTz own_time = own_time_of(buffer, &change, events, count);

	if (own_time < origin->counts_from || own_time >= origin->counts_until)
		return DT_NOBEGIN;
	if (is_rejected)
		change.action = ROW_KEEP;
	for (int i = 0; i < count && !is_rejected; i++)
		if (events[i].outcome == OUTCOME_COUNTED)
			append_row_event(buffer, message, &events[i]);
		else
			append_emptied_order(buffer, message, &events[i]);
	change.version.own_time = own_time;
	change.version.events.length = (int) (changes->row_events.length - start);
	array_reserve(HEAP, changes->rows, changes->row_capacity, changes->row_count + 1);
	changes->rows[changes->row_count++] = change;
	return own_time;
}

TimestampTz
order_buffer_add_rows(OrderBuffer *buffer, const RowMessage *message)
{
	TimestampTz latest = DT_NOBEGIN;

	for (int first = 0, count; first < message->event_count; first += count)
	{
		count = version_length(message, first);

		TimestampTz own_time = add_version(buffer, message, message->events + first, count);

		latest = Max(latest, own_time);
	}
	return latest;
}

bool
order_buffer_is_full(const OrderBuffer *buffer)
{
	const OrderChanges *changes = &buffer->changes;

	return changes->entries.length + changes->row_events.length +
	           changes->row_count * sizeof(RowChange) >=
	       MAX_BUFFER_BYTES;
}

List *
order_buffer_take(OrderBuffer *buffer, List *changes)
{
	Assert(buffer->staged.length == 0);
	if (buffer->changes.entries.length == 0 && buffer->changes.row_count == 0)
		return changes;

	OrderChanges *taken = palloc(sizeof(OrderChanges));
	const char *events =
		buffer->changes.row_events.data != NULL ? buffer->changes.row_events.data : "";

	*taken = buffer->changes;
	buffer->changes = (OrderChanges){0};
	for (RowChange *row = taken->rows; row < taken->rows + taken->row_count; row++)
	{
		row->version.events.data = events;
		events += row->version.events.length;
	}
	return lappend(changes, taken);
}

void
order_buffer_free(OrderBuffer *buffer)
{
	order_changes_free(&buffer->changes);
	heap_free(buffer->staged.data);
	heap_free(buffer->body.data);
}

void
order_changes_free(OrderChanges *changes)
{
	heap_free(changes->entries.data);
	heap_free(changes->rows);
	heap_free(changes->row_events.data);
}

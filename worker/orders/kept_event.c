/*
 * Packs kept events, which are the bodies of entries or parts of them.
 *
 * An event is its flags, signal and rule, then those of its fields that the flags announce, and
 * then its lines after their number. A line is its flags, its item, and those of its units, amount
 * and value that the flags do not give.
 */
#include "postgres.h"

#include "common/scoring/user.h"
#include "worker/orders/kept_event.h"

enum
{
	HAS_TIME = 1 << 0,
	HAS_PEOPLE = 1 << 1,
	HAS_USER = 1 << 2,
	HAS_ORDER = 1 << 3,
	FROM_ROW = 1 << 4,
	FROM_TABLE = 1 << 5,
	HAS_COMBINATION = 1 << 6,
	REVERSES = 1 << 7,
	WHOLE_ORDER = 1 << 8,
	NEEDS_ORDER = 1 << 9,
	HAS_MINUTES = 1 << 10
};

enum
{
	HAS_QUANTITY = 1 << 0,
	HAS_AMOUNT = 1 << 1,
	WHOLE_UNITS = 1 << 2, /* the units are written as ones, not as millionths */
	VALUE_IS_ONE = 1 << 3,
	VALUE_IS_AMOUNT = 1 << 4
};

static void
append_line(ByteBuffer *buffer, const Line *line)
{
	int flags = line->has_quantity * HAS_QUANTITY | line->has_amount * HAS_AMOUNT |
	            (line->units % MILLION == 0) * WHOLE_UNITS;

	if (line->value == MILLION)
		flags |= VALUE_IS_ONE;
	else if (line->has_amount && line->value == line->amount)
		flags |= VALUE_IS_AMOUNT;
	buffer_add_number(buffer, flags);
	buffer_add_text(buffer, line->item);
	buffer_add_signed(buffer, flags & WHOLE_UNITS ? line->units / MILLION : line->units);
	if (line->has_amount)
		buffer_add_signed(buffer, line->amount);
	if (!(flags & (VALUE_IS_ONE | VALUE_IS_AMOUNT)))
		buffer_add_signed(buffer, line->value);
}

static Line
next_line(Unpacker *from)
{
	int flags = (int) unpack_number(from);
	Line line = {.item = unpack_text(from),
	             .has_quantity = (flags & HAS_QUANTITY) != 0,
	             .has_amount = (flags & HAS_AMOUNT) != 0};

	line.units = (int64) unpack_signed(from) * (flags & WHOLE_UNITS ? MILLION : 1);
	if (line.has_amount)
		line.amount = (int64) unpack_signed(from);
	if (flags & VALUE_IS_ONE)
		line.value = MILLION;
	else
		line.value = flags & VALUE_IS_AMOUNT ? line.amount : unpack_signed(from);
	return line;
}

static void
append_user(ByteBuffer *buffer, uint64 user)
{
	XXH64_canonical_t bytes;

	XXH64_canonicalFromHash(&bytes, user);
	buffer_add(buffer, &bytes, sizeof(bytes));
}

static uint64
next_user(Unpacker *from)
{
	return XXH64_hashFromCanonical(
		(const XXH64_canonical_t *) unpack_bytes(from, sizeof(XXH64_canonical_t)).data);
}

static int
flags_of(const KeptEvent *event)
{
	return event->has_time * HAS_TIME | event->has_people * HAS_PEOPLE |
	       (event->user != NO_USER) * HAS_USER | event->has_order * HAS_ORDER |
	       event->from_row * FROM_ROW | event->from_table * FROM_TABLE |
	       (event->combination.length > 0) * HAS_COMBINATION | (event->reverses != 0) * REVERSES |
	       event->whole_order * WHOLE_ORDER | event->needs_order * NEEDS_ORDER |
	       (event->minutes_since != 0) * HAS_MINUTES;
}

void
kept_event_append(ByteBuffer *buffer, const KeptEvent *event)
{
	int flags = flags_of(event);

	buffer_add_number(buffer, flags);
	buffer_add_number(buffer, event->signal);
	buffer_add_number(buffer, event->rule);
	if (event->rule == VALUE_LOG_AMOUNT)
		buffer_add_number(buffer, event->scale);
	if (flags & REVERSES)
		buffer_add_number(buffer, event->reverses);
	if (flags & HAS_TIME)
		buffer_add_signed(buffer, event->at);
	if (flags & HAS_MINUTES)
		buffer_add_signed(buffer, event->minutes_since);
	if (flags & HAS_USER)
		append_user(buffer, event->user);
	if (flags & HAS_COMBINATION)
		buffer_add_text(buffer, event->combination);
	if (flags & HAS_ORDER)
		buffer_add_text(buffer, event->id);
	if (flags & HAS_ORDER && flags & FROM_ROW)
		buffer_add(buffer, &event->order, sizeof(OrderKey));
	buffer_add_number(buffer, event->line_count);
	for (int i = 0; i < event->line_count; i++)
		append_line(buffer, &event->lines[i]);
}

bool
kept_event_next(Unpacker *from, KeptEvent *event)
{
	if (from->next == from->end)
		return false;

	int flags = (int) unpack_number(from);

	*event = (KeptEvent){.has_time = (flags & HAS_TIME) != 0,
	                     .has_people = (flags & HAS_PEOPLE) != 0,
	                     .from_row = (flags & FROM_ROW) != 0,
	                     .from_table = (flags & FROM_TABLE) != 0,
	                     .has_order = (flags & HAS_ORDER) != 0,
	                     .whole_order = (flags & WHOLE_ORDER) != 0,
	                     .needs_order = (flags & NEEDS_ORDER) != 0};
	event->signal = (int) unpack_number(from);
	event->rule = (LineValue) unpack_number(from);
	event->scale = event->rule == VALUE_LOG_AMOUNT ? (int64) unpack_number(from) : MILLION;
	if (flags & REVERSES)
		event->reverses = (int) unpack_number(from);
	if (flags & HAS_TIME)
		event->at = (TimestampTz) unpack_signed(from);
	if (flags & HAS_MINUTES)
		event->minutes_since = (TimestampTz) unpack_signed(from);
	if (flags & HAS_USER)
		event->user = next_user(from);
	event->combination = flags & HAS_COMBINATION ? unpack_text(from) : text_of("");
	event->id = flags & HAS_ORDER ? unpack_text(from) : text_of("");
	if (flags & HAS_ORDER && flags & FROM_ROW)
		memcpy(&event->order, unpack_bytes(from, sizeof(OrderKey)).data, sizeof(OrderKey));

	uint128 line_count = unpack_number(from);

	if (line_count > (uint128) (from->end - from->next))
		unpack_fail(from);
	event->line_count = (int) line_count;
	event->lines = palloc(event->line_count * sizeof(Line));
	for (int i = 0; i < event->line_count; i++)
		event->lines[i] = next_line(from);
	return true;
}

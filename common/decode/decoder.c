/* Turns a message into events and lines. Functions that return a string return NULL or a reason. */
#include "postgres.h"

#include "common/decode/decoder.h"
#include "common/decode/document.h"
#include "common/decode/encoding.h"
#include "common/decode/field.h"
#include "common/decode/line_value.h"
#include "common/decode/times.h"
#include "common/scoring/zone_data.h"

/*
 * A value at a $ path serves every event and line, so a message could cost its size ten thousand
 * times over. A message that reads each value only once stays far below this limit.
 */
#define MAX_BYTES_READ (INT64CONST(16) * MAX_MESSAGE_BYTES)

struct Decoder
{
	Mapping mapping;
	bool reads_user;
	MemoryContextCallback at_deletion;

	/* These belong to the message in hand. */
	Scratch scratch;
	int lines;
	int64 bytes_read;

	DocumentReader reader;
};

static void
free_decoder(void *argument)
{
	Decoder *decoder = argument;

	document_reader_free(&decoder->reader);
	scratch_free(&decoder->scratch);
}

static Decoder *
compile_decoder(const Board *board, Jsonb *mapping)
{
	Decoder *decoder = palloc0(sizeof(Decoder));

	encoding_prepare();
	mapping_compile(&decoder->mapping, board, mapping);
	decoder->reads_user = decoder->mapping.fields[FIELD_USER].written;
	decoder->reader.walk.scratch = &decoder->scratch;
	decoder->at_deletion = (MemoryContextCallback){.func = free_decoder, .arg = decoder};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &decoder->at_deletion);
	return decoder;
}

Decoder *
decoder_create(const Board *board, Jsonb *mapping)
{
	/* A message may name any zone, and only the main thread can read them. */
	iana_zones_load();

	/* On its first use simdjson picks the processor's instructions, for all threads. */
	json_is_utf8("", 0);
	return compile_decoder(board, mapping);
}

Decoder *
decoder_create_checked(const Board *board, Jsonb *mapping)
{
	Decoder *decoder = compile_decoder(board, mapping);

	if (decoder->mapping.unknown_signal != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the mapping names signal \"%s\", which board \"%s\" does not have",
		               decoder->mapping.unknown_signal, board->name),
		        errhint("See ranking.signals, or add it with ranking.set_signal."));
	decoder->reads_user = true;
	for (FieldId id = 0; id < FIELD_COUNT; id++)
		decoder->mapping.fields[id].quoted = true;
	return decoder;
}

static void
take_absences(const Field *field, AbsenceCallback callback, void *context)
{
	for (int i = 0; field->written && i < field->count; i++)
	{
		callback(context, field->paths[i].spelling, field->paths[i].absences);
		field->paths[i].absences = 0;
	}
}

void
decoder_take_absences(Decoder *decoder, AbsenceCallback callback, void *context)
{
	ListCell *cell;

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		take_absences(&decoder->mapping.fields[id], callback, context);
	foreach (cell, decoder->mapping.conditions)
		take_absences(&((Condition *) lfirst(cell))->field, callback, context);
}

static pg_attribute_always_inline Found
look_up(Decoder *decoder, const Field *field, bool in_items)
{
	Found found = field_find(field, in_items);

	if (found.value != NULL)
		decoder->bytes_read += found.value->length;
	return found;
}

static pg_attribute_always_inline Found
look_up_field(Decoder *decoder, FieldId id, bool in_items)
{
	return look_up(decoder, &decoder->mapping.fields[id], in_items);
}

static inline void
take_row(Decoder *decoder, Scope scope, const Value *row)
{
	PathTree *tree = decoder->mapping.trees[scope];

	memcpy(tree->row, row, tree->slot_count * sizeof(Value));
}

static inline bool
is_past_limits(const Decoder *decoder)
{
	return decoder->lines > MAX_MESSAGE_LINES || decoder->bytes_read > MAX_BYTES_READ;
}

static pg_attribute_always_inline const char *
read_item(Decoder *decoder, bool in_items, Text *item)
{
	Found found = look_up_field(decoder, FIELD_ITEM, in_items);
	const char *fault;

	if (found.value == NULL)
		return reason_missing(&decoder->scratch, found.field);
	if (found.value->kind == KIND_BOOLEAN)
		return reason_about(&decoder->scratch, found, "is not a string or number");
	if ((fault = found_as_text(&decoder->scratch, found, item)) != NULL)
		return fault;
	fault = item->length > MAX_ITEM_BYTES ? "is longer than the limit of 256 bytes"
	                                      : encoding_objection(*item);
	return fault != NULL ? reason_about(&decoder->scratch, found, fault) : NULL;
}

static pg_attribute_always_inline const char *
read_line(Decoder *decoder, const Signal *signal, bool in_items, Line *line)
{
	Text item;
	const char *reason = read_item(decoder, in_items, &item);
	Found priced = look_up_field(decoder, FIELD_PRICE, in_items);
	Found counted = look_up_field(decoder, FIELD_QUANTITY, in_items);
	Decimal price, quantity = DECIMAL_ONE;
	int64 value = MILLION;

	if (reason == NULL && priced.value != NULL)
		reason = found_as_number(&decoder->scratch, priced, &price);
	else if (reason == NULL && signal_needs_price(signal))
		reason = reason_missing(&decoder->scratch, priced.field);
	if (reason == NULL && counted.value != NULL)
		reason = found_as_number(&decoder->scratch, counted, &quantity);
	if (reason != NULL)
		return reason;
	if (priced.value != NULL || counted.value != NULL)
		reason = line_value(signal, priced.value != NULL ? &price : NULL, &quantity, &value);
	line->item = item;
	line->value = value;
	line->price = priced.value != NULL ? price.text : (Text){0};
	line->quantity = counted.value != NULL ? quantity.text : text_of("1");
	return reason;
}

static pg_noinline const char *
read_items(Decoder *decoder, const Value *items, Event *event)
{
	decoder->lines += (int) items->length - 1;
	if (is_past_limits(decoder))
		return NULL;
	event->lines = scratch_alloc(&decoder->scratch, items->length * sizeof(Line));
	for (const Value *row = items->row; row != NULL && !is_past_limits(decoder);
	     row = row[NEXT_ROW_SLOT].row)
	{
		take_row(decoder, SCOPE_LINE, row);

		const char *reason =
			read_line(decoder, event->signal, true, &event->lines[event->line_count++]);

		if (reason != NULL)
			return reason_printf(&decoder->scratch, "line %d: %s", event->line_count, reason);
	}
	return NULL;
}

static inline const char *
read_lines(Decoder *decoder, Event *event)
{
	Found found = look_up_field(decoder, FIELD_ITEMS, false);

	if (found.value != NULL)
	{
		const Value *items = found.path->elements;

		if (items->kind != KIND_ARRAY)
			return reason_about(&decoder->scratch, found, "is not an array");
		if (items->length > 0)
			return read_items(decoder, items, event);
	}
	event->lines = scratch_alloc(&decoder->scratch, sizeof(Line));
	event->line_count = 1;
	return read_line(decoder, event->signal, false, event->lines);
}

static inline const char *
read_time(Decoder *decoder, Event *event)
{
	Found found = look_up_field(decoder, FIELD_AT, false);

	if (found.value == NULL)
		return NULL;

	const char *fault =
		time_read(found.value, found.path->elements, decoder->mapping.zone, &event->at);

	event->has_time = fault == NULL;
	return fault != NULL ? reason_about(&decoder->scratch, found, fault) : NULL;
}

static pg_attribute_always_inline const char *
read_optional_text(Decoder *decoder, FieldId id, Text *text)
{
	Found found = look_up_field(decoder, id, false);

	return found.value != NULL ? found_as_text(&decoder->scratch, found, text) : NULL;
}

static inline const char *
ignore(Event *event, const char *reason)
{
	event->outcome = OUTCOME_IGNORED;
	return reason;
}

static pg_noinline const char *
check_conditions(Decoder *decoder, bool has_event, Event *event)
{
	const char *unreadable = NULL;
	ListCell *cell;

	foreach (cell, decoder->mapping.conditions)
	{
		Condition *condition = lfirst(cell);
		Text text = {0};

		if (!has_event && condition->field.paths->from_event)
			continue;

		Found found = look_up(decoder, &condition->field, false);
		const char *reason =
			found.value != NULL ? found_as_text(&decoder->scratch, found, &text) : NULL;

		if (reason != NULL && value_is_faulty(found.value))
			unreadable = reason;
		else if (reason != NULL || text.length != condition->value.length ||
		         (text.length > 0 && !text_equal(text, condition->value)))
			return ignore(event, condition->reason);
	}
	return unreadable;
}

/* What is not meant for the board is ignored before anything else in it can be found wrong. */
static inline const char *
read_signal(Decoder *decoder, Event *event)
{
	const Mapping *mapping = &decoder->mapping;
	const char *unreadable = NULL;
	const char *excluded = NULL;
	Text type = mapping->fixed_type.name;

	if (type.data == NULL)
		unreadable = read_optional_text(decoder, FIELD_TYPE, &type);
	event->type = type;
	if (mapping->conditions != NIL)
		excluded = check_conditions(decoder, true, event);
	if (event->outcome == OUTCOME_IGNORED)
		return excluded;
	if (event->type.data == NULL)
		return unreadable != NULL ? unreadable
		                          : reason_missing(&decoder->scratch, &mapping->fields[FIELD_TYPE]);
	event->signal = mapping->fixed_type.name.data != NULL
	                    ? mapping->fixed_type.signal
	                    : type_table_signal(&mapping->types, type);
	return event->signal != NULL ? excluded : ignore(event, "type is not a signal of the board");
}

/* Reads the event whose row is in hand. */
static void
read_event(Decoder *decoder, Event *event)
{
	/* This is not const, or compilers would clear the event with a much slower instruction. */
	static Event blank = {.outcome = OUTCOME_COUNTED};
	const char *reason;

	*event = blank;
	if ((reason = read_signal(decoder, event)) == NULL &&
	    (reason = read_optional_text(decoder, FIELD_ID, &event->id)) == NULL &&
	    (reason = read_time(decoder, event)) == NULL &&
	    (reason = read_lines(decoder, event)) == NULL)
	{
		/* No score depends on the user, so one that is unreadable is merely absent. */
		if (decoder->reads_user)
			read_optional_text(decoder, FIELD_USER, &event->user);
		return;
	}
	if (event->outcome == OUTCOME_COUNTED)
		event->outcome = OUTCOME_REJECTED;
	event->reason = reason;
	event->line_count = 0;
}

/* A message that gives no events stands as one. */
static int
whole_message(Decoder *decoder, Event **events, Outcome outcome, const char *reason)
{
	*events = scratch_alloc(&decoder->scratch, sizeof(Event));
	**events = (Event){.outcome = outcome, .reason = reason, .whole_message = true};
	return 1;
}

static int
without_events(Decoder *decoder, const Field *field, Event **events)
{
	Event event = {.outcome = OUTCOME_REJECTED};
	const char *reason = check_conditions(decoder, false, &event);

	if (reason != NULL)
		return whole_message(decoder, events, event.outcome, reason);
	for (int i = 0; i < field->count; i++)
		if (field->paths[i].elements->kind == KIND_ARRAY)
			return whole_message(decoder, events, OUTCOME_IGNORED, "the array of events is empty");
	return whole_message(decoder, events, OUTCOME_REJECTED,
	                     reason_missing(&decoder->scratch, field));
}

static pg_noinline int
read_events(Decoder *decoder, Event **events)
{
	Found found = look_up_field(decoder, FIELD_EVENTS, false);
	int count = 0;

	if (found.value == NULL)
		return without_events(decoder, found.field, events);

	const Value *array = found.path->elements;

	if (array->kind != KIND_ARRAY)
		return whole_message(decoder, events, OUTCOME_REJECTED,
		                     reason_about(&decoder->scratch, found, "is not an array"));
	if (array->length == 0)
		return without_events(decoder, found.field, events);
	decoder->lines = (int) array->length;
	*events =
		scratch_alloc(&decoder->scratch, Min(decoder->lines, MAX_MESSAGE_LINES) * sizeof(Event));
	for (const Value *row = array->row; row != NULL && !is_past_limits(decoder);
	     row = row[NEXT_ROW_SLOT].row)
	{
		take_row(decoder, SCOPE_EVENT, row);
		read_event(decoder, &(*events)[count++]);
	}
	return count;
}

/* Of several headers with one name the last counts, as in Kafka's own client. */
static pg_noinline void
attach_key_and_headers(Decoder *decoder, const Message *message)
{
	const Mapping *mapping = &decoder->mapping;
	const Header *headers = NULL;
	int count = mapping->reads_headers && message->get_headers != NULL
	                ? message->get_headers(message->context, &headers)
	                : 0;
	ListCell *cell;

	foreach (cell, mapping->attachments)
	{
		Attachment *attachment = lfirst(cell);
		Text text = attachment->name.data == NULL ? message->key : (Text){0};

		for (int i = 0; attachment->name.data != NULL && i < count; i++)
			if (text_equal(attachment->name, headers[i].name))
				text = headers[i].value;
		document_attach(&decoder->reader, attachment->step, mapping->trees[SCOPE_MESSAGE]->row,
		                text);
	}
}

/* Reads the events of the message whose row is in hand. */
static pg_attribute_always_inline int
read_message(Decoder *decoder, Event **events)
{
	const char *too_many = "the message has more than the limit of 10,000 lines";
	int count = 1;

	if (decoder->reader.walk.row_bytes_left < 0)
		return whole_message(decoder, events, OUTCOME_REJECTED, too_many);
	decoder->lines = 1;
	decoder->bytes_read = 0;
	if (decoder->mapping.fields[FIELD_EVENTS].written)
		count = read_events(decoder, events);
	else
	{
		*events = scratch_alloc(&decoder->scratch, sizeof(Event));
		read_event(decoder, *events);
	}
	if (!is_past_limits(decoder))
		return count;
	return whole_message(decoder, events, OUTCOME_REJECTED,
	                     decoder->lines > MAX_MESSAGE_LINES
	                         ? too_many
	                         : "the message shares too large a value among too many lines");
}

/* The messages from this one up to end are those that will be decoded next. */
static pg_attribute_always_inline int
decode(Decoder *decoder, const Message *message, const Message *end, Event **events)
{
	scratch_reset(&decoder->scratch);
	if (message->payload.data == NULL)
		return whole_message(decoder, events, OUTCOME_IGNORED, "the record is a tombstone");

	const char *reason =
		document_read(&decoder->reader, message, end, decoder->mapping.trees[SCOPE_MESSAGE]);

	if (reason != NULL)
		return whole_message(decoder, events, OUTCOME_REJECTED, reason);
	if (decoder->mapping.attachments != NIL)
		attach_key_and_headers(decoder, message);
	if (unlikely(decoder->reader.walk.unfinished != NULL))
		document_finish(&decoder->reader);
	return read_message(decoder, events);
}

static void
forget_messages(Decoder *decoder)
{
	document_reader_reset(&decoder->reader);
	scratch_reset(&decoder->scratch);
}

void
decoder_decode_all(Decoder *decoder, const Message *messages, int count, EventsCallback callback,
                   void *context)
{
	forget_messages(decoder);
	for (int i = 0; i < count; i++)
	{
		Event *events;
		int event_count = decode(decoder, &messages[i], messages + count, &events);

		callback(context, i, events, event_count);
	}

	/* An idle decoder must not hold on to the memory of a huge message. */
	forget_messages(decoder);
}

int
decoder_decode(Decoder *decoder, const Message *message, Event **events)
{
	forget_messages(decoder);
	return decode(decoder, message, message + 1, events);
}

static pg_noinline void
reject_time(Decoder *decoder, Event *event, const char *fault)
{
	char time[TIME_STRING_SIZE];

	event->outcome = OUTCOME_REJECTED;
	if (IS_VALID_TIMESTAMP(event->at))
	{
		time_write(time, event->at);
		event->reason = reason_printf(&decoder->scratch, "time %s %s", time, fault);
	}
	else
		event->reason = reason_printf(&decoder->scratch, "time %s", fault);
}

void
event_settle_time(Decoder *decoder, Event *event, TimestampTz record_time, const AgeLimits *limits)
{
	bool has_record_time = !TIMESTAMP_IS_NOBEGIN(record_time);
	const char *fault;

	if (event->outcome != OUTCOME_COUNTED)
		return;
	if (!event->has_time)
		event->at = record_time;
	if (!event->has_time && !has_record_time)
		fault = "is missing, and the Kafka record has no timestamp";
	else if (event->at < limits->oldest)
		fault = "is older than the board's retention";
	else if (event->at - USECS_PER_HOUR > limits->now)
		fault = "is more than an hour ahead of the clock, in the future";
	else if (has_record_time && event->at - USECS_PER_HOUR > record_time)
		fault = "is more than an hour ahead of its Kafka record's timestamp";
	else
		return;
	reject_time(decoder, event, fault);
}

/* Turns a message into events and lines. Functions that return a string return NULL or a reason. */
#include "postgres.h"

#include "common/decode/decoder.h"
#include "common/decode/encoding.h"
#include "common/decode/field.h"
#include "common/decode/scratch.h"
#include "common/decode/times.h"
#include "common/decode/worth.h"

/*
 * A value at a $ path serves every event and line, so a message could cost its size ten thousand
 * times over. Work is counted in bytes and keys read, and no message reads each only once and
 * comes near this.
 */
#define MAX_WORK (INT64CONST(16) * MAX_MESSAGE_BYTES)

struct Decoder
{
	Mapping mapping;
	bool reads_user;

	/* Of the message in hand. */
	int lines;
	int64 work;
};

Decoder *
decoder_create(const Board *board, Jsonb *mapping)
{
	Decoder *decoder = palloc0(sizeof(Decoder));

	encoding_prepare();
	mapping_compile(&decoder->mapping, board, mapping);
	decoder->reads_user = decoder->mapping.fields[FIELD_USER].written;
	return decoder;
}

Decoder *
decoder_create_checked(const Board *board, Jsonb *mapping)
{
	Decoder *decoder = decoder_create(board, mapping);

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

static inline Value
look_up(Decoder *decoder, const Field *field, bool in_items)
{
	Value value = field_value(field, in_items);

	if (value.node != NULL)
		decoder->work += value.node->length;
	return value;
}

#define look_up_field(decoder, id, in_items)                                                       \
	look_up(decoder, &(decoder)->mapping.fields[id], in_items)

static inline bool
is_past_limits(const Decoder *decoder)
{
	return decoder->lines > MAX_MESSAGE_LINES || decoder->work > MAX_WORK;
}

static inline const char *
read_item(Decoder *decoder, bool in_items, Text *item)
{
	Value value = look_up_field(decoder, FIELD_ITEM, in_items);
	const char *fault;

	if (value.node == NULL)
		return reason_missing(value.field);
	if (value.node->kind == JSON_BOOLEAN)
		return reason_about(&value, "is not a string or number");
	if ((fault = value_as_text(&value, item)) != NULL)
		return fault;
	fault = item->length > MAX_ITEM_BYTES ? "is longer than the limit of 256 bytes"
	                                      : encoding_objection(*item);
	return fault != NULL ? reason_about(&value, fault) : NULL;
}

static inline const char *
read_line(Decoder *decoder, const Signal *signal, bool in_items, Line *line)
{
	const char *reason = read_item(decoder, in_items, &line->item);
	Value priced = look_up_field(decoder, FIELD_PRICE, in_items);
	Value counted = look_up_field(decoder, FIELD_QUANTITY, in_items);
	Decimal price, quantity = DECIMAL_ONE;
	int64 worth = MILLION;

	if (reason == NULL && priced.node != NULL)
		reason = value_as_number(&priced, &price);
	else if (reason == NULL && signal_needs_price(signal))
		reason = reason_missing(priced.field);
	if (reason == NULL && counted.node != NULL)
		reason = value_as_number(&counted, &quantity);
	if (reason != NULL)
		return reason;
	if (priced.node != NULL || counted.node != NULL)
		reason = line_worth(signal, priced.node != NULL ? &price : NULL, &quantity, &worth);
	line->value = worth;
	line->price = priced.node != NULL ? price.text : (Text){0};
	line->quantity = counted.node != NULL ? quantity.text : text_of("1");
	return reason;
}

static const char *
read_items(Decoder *decoder, JsonNode *items, Event *event)
{
	decoder->lines += (int) items->length - 1;
	if (is_past_limits(decoder))
		return NULL;
	event->lines = scratch_alloc(items->length * sizeof(Line));
	for_each_child(element, items)
	{
		decoder->work += path_tree_search(decoder->mapping.line, element);

		const char *reason =
			read_line(decoder, event->signal, true, &event->lines[event->line_count++]);

		if (reason != NULL)
			return reason_printf("line %d: %s", event->line_count, reason);
		if (is_past_limits(decoder))
			break;
	}
	return NULL;
}

static inline const char *
read_lines(Decoder *decoder, Event *event)
{
	Value value = look_up_field(decoder, FIELD_ITEMS, false);

	if (value.node != NULL)
	{
		JsonNode *items;
		const char *reason = value_as_array(&value, &items);

		if (reason != NULL)
			return reason;
		if (items->length > 0)
			return read_items(decoder, items, event);
	}
	event->lines = scratch_alloc(sizeof(Line));
	event->line_count = 1;
	return read_line(decoder, event->signal, false, event->lines);
}

static inline const char *
read_time(Decoder *decoder, Event *event)
{
	Value value = look_up_field(decoder, FIELD_AT, false);

	if (value.node == NULL)
		return NULL;

	bool quoted_array = value.node->kind == JSON_STRING && value.node->text[0] == '[';
	const char *fault = time_read(quoted_array ? node_open(value.node) : value.node,
	                              decoder->mapping.zone, &event->at);

	event->has_time = fault == NULL;
	return fault != NULL ? reason_about(&value, fault) : NULL;
}

static inline const char *
read_optional_text(Decoder *decoder, FieldId id, Text *text)
{
	Value value = look_up_field(decoder, id, false);

	return value.node != NULL ? value_as_text(&value, text) : NULL;
}

static inline const char *
ignore(Event *event, const char *reason)
{
	event->outcome = OUTCOME_IGNORED;
	return reason;
}

static const char *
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

		Value value = look_up(decoder, &condition->field, false);
		const char *reason = value.node != NULL ? value_as_text(&value, &text) : NULL;

		if (reason != NULL && node_is_faulty(value.node))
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

	event->type = mapping->signal;
	if (event->type.data == NULL)
		unreadable = read_optional_text(decoder, FIELD_TYPE, &event->type);
	if (mapping->conditions != NIL)
		excluded = check_conditions(decoder, true, event);
	if (event->outcome == OUTCOME_IGNORED)
		return excluded;
	if (event->type.data == NULL)
		return unreadable != NULL ? unreadable : reason_missing(&mapping->fields[FIELD_TYPE]);
	event->signal = mapping_signal(mapping, event->type);
	return event->signal != NULL ? excluded : ignore(event, "type is not a signal of the board");
}

/* Reads the event that the mapping's paths have just been searched in. */
static void
read_event(Decoder *decoder, Event *event)
{
	/* Copying this is several times as fast as the instruction that compilers clear an event with.
	 */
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
whole_message(Event **events, Outcome outcome, const char *reason)
{
	*events = scratch_alloc(sizeof(Event));
	**events = (Event){.outcome = outcome, .reason = reason, .whole_message = true};
	return 1;
}

static int
without_events(Decoder *decoder, const Field *field, Event **events)
{
	Event event = {.outcome = OUTCOME_REJECTED};
	const char *reason = check_conditions(decoder, false, &event);

	if (reason != NULL)
		return whole_message(events, event.outcome, reason);
	for (int i = 0; i < field->count; i++)
	{
		JsonNode *node = *field->paths[i].found[0];

		if (node != NULL && node_open(node)->kind == JSON_ARRAY)
			return whole_message(events, OUTCOME_IGNORED, "the array of events is empty");
	}
	return whole_message(events, OUTCOME_REJECTED, reason_missing(field));
}

static int
read_events(Decoder *decoder, Event **events)
{
	Value value = look_up_field(decoder, FIELD_EVENTS, false);
	JsonNode *array = NULL;
	const char *reason = value.node != NULL ? value_as_array(&value, &array) : NULL;
	int count = 0;

	if (reason != NULL)
		return whole_message(events, OUTCOME_REJECTED, reason);
	if (array == NULL || array->length == 0)
		return without_events(decoder, value.field, events);
	decoder->lines = (int) array->length;
	*events = scratch_alloc(Min(decoder->lines, MAX_MESSAGE_LINES) * sizeof(Event));
	for_each_child(element, array)
	{
		if (is_past_limits(decoder))
			break;
		decoder->work += path_tree_search(decoder->mapping.event, element);
		read_event(decoder, &(*events)[count++]);
	}
	return count;
}

/* Of several headers with one name the last counts, as in Kafka's own client. */
static void
find_attachments(const Mapping *mapping, const Message *message)
{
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
		attachment->node =
			(JsonNode){.text = text.data, .length = text.length, .size = 1, .kind = JSON_STRING};
		attachment->found = text.data != NULL ? &attachment->node : NULL;
	}
}

int
decoder_decode(Decoder *decoder, const Message *message, Event **events)
{
	const char *reason;
	int count = 1;

	scratch_reset();
	if (message->payload.data == NULL)
		return whole_message(events, OUTCOME_IGNORED, "the record is a tombstone");

	JsonNode *root =
		message->document ? message->document : document_open(message->payload, &reason);

	if (root == NULL)
		return whole_message(events, OUTCOME_REJECTED, reason);
	if (decoder->mapping.attachments != NIL)
		find_attachments(&decoder->mapping, message);
	decoder->lines = 1;
	decoder->work = path_tree_search(decoder->mapping.message, root);
	if (decoder->mapping.fields[FIELD_EVENTS].written)
		count = read_events(decoder, events);
	else
	{
		*events = scratch_alloc(sizeof(Event));
		read_event(decoder, *events);
	}
	if (!is_past_limits(decoder))
		return count;
	return whole_message(events, OUTCOME_REJECTED,
	                     decoder->lines > MAX_MESSAGE_LINES
	                         ? "the message has more than the limit of 10,000 lines"
	                         : "the message shares too large a value among too many lines");
}

void
event_settle_time(Event *event, TimestampTz record_time, const AgeLimits *limits)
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
	event->outcome = OUTCOME_REJECTED;
	event->reason = TIMESTAMP_IS_NOBEGIN(event->at)
	                    ? reason_printf("time %s", fault)
	                    : reason_printf("time %s %s", timestamptz_to_str(event->at), fault);
}

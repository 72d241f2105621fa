/* Reads the fields of an event. Functions that return a string return NULL or a reason. */
#include "postgres.h"

#include "common/decode/encoding.h"
#include "common/decode/events.h"
#include "common/decode/lines.h"

/* In millionths, so many digits fit in 128 bits. */
#define MAX_VERSION_DIGITS 32
#define VERSION_DECIMALS 6

/* The timezone_type of a DateTime whose zone is such as CST. */
#define PHP_ABBREVIATION "2"

static pg_attribute_always_inline const char *
read_text(FieldReader *reader, const Mapping *mapping, FieldId id, Text *text)
{
	return look_up_text(reader, &mapping->fields[id], false, text);
}

/* What is not meant for the board is ignored before anything else in it can be found wrong. */
static pg_attribute_always_inline const char *
read_signal(FieldReader *reader, const Mapping *mapping, Event *event)
{
	const char *unreadable = NULL;
	const char *unmatched = NULL;
	Text type = mapping->fixed_type.name;

	if (type.data == NULL)
		unreadable = read_text(reader, mapping, FIELD_TYPE, &type);
	event->type = type;
	if (mapping->conditions != NIL)
	{
		bool excluded = false;

		unmatched = conditions_check(reader, mapping->conditions, SUBJECT_EVENT, &excluded);
		if (excluded)
			return event_ignore(event, unmatched);
	}
	if (type.data == NULL)
		return unreadable != NULL ? unreadable
		                          : reason_missing(&reader->scratch, &mapping->fields[FIELD_TYPE]);
	event->signal = mapping->fixed_type.name.data != NULL
	                    ? mapping->fixed_type.signal
	                    : type_table_signal(&mapping->types, type);
	return event->signal != NULL ? unmatched
	                             : event_ignore(event, "type is not a signal of the board");
}

static pg_noinline const char *
read_time_object(FieldReader *reader, const TimeObject *object, const Value *value, TimestampTz *at)
{
	document_walk(&reader->documents, value_as_object(reader, value), object->tree);
	if (object->date->kind != KIND_STRING || object->zone->kind != KIND_STRING)
		return "is an object with no \"date\" and \"timezone\"";
	return time_read_in_zone(
		value_text(object->date), value_text(object->zone),
		object->zone_type->kind == KIND_INTEGER &&
			text_equal(value_text(object->zone_type), text_of(PHP_ABBREVIATION)),
		at);
}

/* Returns a fault, as in "is ...". */
static pg_attribute_always_inline const char *
found_as_time(FieldReader *reader, const Mapping *mapping, const TimeFormat *format, Found found,
              TimestampTz *at)
{
	if (unlikely(found.value->kind == KIND_OBJECT))
		return read_time_object(reader, &mapping->time_object, found.value, at);
	return time_read(found.value, found.path->elements, format, at);
}

static inline const char *
read_time(FieldReader *reader, const Mapping *mapping, Event *event)
{
	Found found = look_up(reader, &mapping->fields[FIELD_AT], false);

	if (found.value == NULL)
		return NULL;

	const char *fault = found_as_time(reader, mapping, &mapping->time_format, found, &event->at);

	event->has_time = fault == NULL;
	return fault != NULL ? reason_about(&reader->scratch, found, fault) : NULL;
}

/* Digits past the sixth decimal are dropped. */
static bool
version_of_number(const Decimal *number, int128 *version)
{
	char digits[MAX_NUMBER_SIZE];
	int count = decimal_significant_digits(number, digits);
	int whole = count > 0 ? number->digits + number->exponent : 0;

	if (whole > MAX_VERSION_DIGITS)
		return false;
	*version = 0;
	for (int i = 0; i < whole + VERSION_DECIMALS; i++)
		*version = *version * 10 + (i < count ? digits[i] - '0' : 0);
	if (number->negative)
		*version = -*version;
	return true;
}

/* A time may be in at_format or not. Other text is refused, since "v10" would come before "v9". */
static const char *
read_version(FieldReader *reader, const Mapping *mapping, Event *event)
{
	Found found = look_up(reader, &mapping->fields[FIELD_VERSION], false);
	const char *fault = NULL;
	Decimal number;
	TimestampTz at;

	if (found.value == NULL)
		return reason_missing(&reader->scratch, found.field);
	if (value_as_number(reader, found.value, &number))
		fault = version_of_number(&number, &event->version) ? NULL : "has more than 32 digits";
	else if ((fault = found_as_time(reader, mapping, &mapping->time_format, found, &at)) == NULL ||
	         (fault = found_as_time(reader, mapping, &(TimeFormat){mapping->time_format.zone},
	                                found, &at)) == NULL)
		event->version = at - UNIX_EPOCH * USECS_PER_SEC;
	else
		fault = reason_printf(&reader->scratch, "is not a number, and %s", fault);
	event->has_version = fault == NULL;
	return fault != NULL ? reason_about(&reader->scratch, found, fault) : NULL;
}

/*
 * Reads the row, its version and the signal. A message that is ignored and has no row, such as a
 * heartbeat, is of no concern. With a row it ends what the row counted, so it needs its version.
 */
static pg_noinline const char *
read_row(FieldReader *reader, const Mapping *mapping, Event *event)
{
	const char *unreadable = read_text(reader, mapping, FIELD_ROW, &event->row);
	const char *reason = read_signal(reader, mapping, event);

	if (event->row.data == NULL && event->outcome == OUTCOME_IGNORED)
		return reason;
	if (event->row.data == NULL)
		return unreadable != NULL ? unreadable
		                          : reason_missing(&reader->scratch, &mapping->fields[FIELD_ROW]);
	if (mapping_has(mapping, FIELD_VERSION) &&
	    (unreadable = read_version(reader, mapping, event)) != NULL)
	{
		event->outcome = OUTCOME_REJECTED;
		return unreadable;
	}
	if (reason == NULL && event->signal->reversal && mapping->fixed_type.name.data == NULL)
		return event_ignore(event, "the row's type is a reversal, so the row counts nothing");
	return reason;
}

static const Text *
read_attributes(FieldReader *reader, const Mapping *mapping)
{
	int count = mapping->board->attribute_count;
	Text *values = scratch_alloc(&reader->scratch, count * sizeof(Text));

	for (int i = 0; i < count; i++)
	{
		Text value = look_up_any_text(reader, &mapping->attributes[i]);
		bool fits = value.data != NULL && value.length <= MAX_ATTRIBUTE_BYTES &&
		            encoding_objection(value) == NULL;

		values[i] = fits ? value : (Text){0};
	}
	return values;
}

/*
 * Reads what only some boards need. Producers use these names for other things too, so a value that
 * is not text is merely absent, except at a path that was written for the order.
 */
static pg_noinline const char *
read_more(FieldReader *reader, const Mapping *mapping, Event *event)
{
	const Field *order = &mapping->fields[FIELD_ORDER];
	const char *reason = NULL;

	if (mapping->reads_order[event->signal - mapping->board->signals])
	{
		if (order->written)
			reason = read_text(reader, mapping, FIELD_ORDER, &event->order);
		else
			event->order = look_up_any_text(reader, order);
	}
	if (mapping->reads_every_user || event->order.data != NULL)
		event->user = look_up_any_text(reader, &mapping->fields[FIELD_USER]);
	if (mapping->board->attribute_count > 0)
		event->attributes = read_attributes(reader, mapping);
	return reason;
}

/* A version that is ignored may still name an order, of which nothing is then left to refund. */
static pg_noinline void
read_emptied_order(FieldReader *reader, const Mapping *mapping, Event *event)
{
	const Signal *signal = mapping->fixed_type.signal;

	if (mapping->fixed_type.name.data == NULL && event->type.data != NULL)
		signal = type_table_signal(&mapping->types, event->type);
	if (signal == NULL || !mapping->reads_order[signal - mapping->board->signals] ||
	    (signal->reversal && mapping->fixed_type.name.data != NULL))
		return;
	event->order = look_up_any_text(reader, &mapping->fields[FIELD_ORDER]);
	event->emptied_signal = signal->reverses != 0 ? signal->reverses : signal->id;
}

void
event_read(FieldReader *reader, const Mapping *mapping, Event *event)
{
	/* This is not const, or compilers would clear the event with a much slower instruction. */
	static Event blank = {.outcome = OUTCOME_COUNTED};
	const char *reason;

	*event = blank;
	if (unlikely(mapping_has(mapping, FIELD_ROW)))
		reason = read_row(reader, mapping, event);
	else if ((reason = read_signal(reader, mapping, event)) == NULL)
		reason = read_text(reader, mapping, FIELD_ID, &event->id);
	if (reason == NULL && mapping->reads_more[event->signal - mapping->board->signals])
		reason = read_more(reader, mapping, event);
	if (reason == NULL && (reason = read_time(reader, mapping, event)) == NULL &&
	    (reason = lines_read(reader, mapping, event)) == NULL)
		return;
	if (event->outcome == OUTCOME_COUNTED)
		event->outcome = OUTCOME_REJECTED;
	if (event->outcome == OUTCOME_REJECTED)
		event->skipped_lines = 0;
	else if (unlikely(event->row.data != NULL))
		read_emptied_order(reader, mapping, event);
	event->reason = reason;
	event->line_count = 0;
}

void
event_read_row(FieldReader *reader, const Mapping *mapping, Event *event)
{
	if (read_text(reader, mapping, FIELD_ROW, &event->row) != NULL ||
	    (mapping_has(mapping, FIELD_VERSION) && read_version(reader, mapping, event) != NULL))
		event->row = (Text){0};
}

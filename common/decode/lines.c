/* Reads an event's items, with their quantities and prices. Strings returned are reasons. */
#include "postgres.h"

#include "common/decode/encoding.h"
#include "common/decode/line_value.h"
#include "common/decode/lines.h"

StaticAssertDecl(MAX_MESSAGE_LINES <= PG_UINT16_MAX, "skipped_lines must hold every line");

/* Such a reversal can take its items and prices from the order. */
static inline bool
is_tied(const Event *event)
{
	return event->order.data != NULL && event->signal->reverses != 0;
}

static pg_attribute_always_inline const char *
read_item(FieldReader *reader, Found found, Text *result)
{
	if (unlikely(found.value->kind == KIND_BOOLEAN))
		return reason_about(&reader->scratch, found, "is not a string or number");

	Text item = value_as_text(reader, found.value);

	if (unlikely(item.data == NULL))
		return reason_not_text(reader, found);

	const char *fault = item.length > MAX_ITEM_BYTES ? "is longer than the limit of 256 bytes"
	                                                 : encoding_objection(item);

	*result = item;
	return fault != NULL ? reason_about(&reader->scratch, found, fault) : NULL;
}

static pg_noinline const char *
without_price(FieldReader *reader, const Mapping *mapping, Found money, Event *event)
{
	if (is_tied(event))
	{
		event->needs_order = true;
		return NULL;
	}
	if (money.value != NULL)
		return reason_not_number(reader, money);

	const char *reason = reason_missing(&reader->scratch, money.field);

	if (!mapping_has(mapping, FIELD_AMOUNT))
		return reason;
	return reason_printf(&reader->scratch, "%s, and %s",
	                     reason_missing(&reader->scratch, &mapping->fields[FIELD_AMOUNT]), reason);
}

/* Copied whole, a text that has just been written in two parts would stall the processor. */
static pg_attribute_always_inline void
set_spelling(Text *spelling, const Decimal *number, Text otherwise)
{
	spelling->data = number != NULL ? number->text.data : otherwise.data;
	spelling->length = number != NULL ? number->text.length : otherwise.length;
}

/* An amount that can't be read does not give way to the price, which would undo its discount. */
static pg_attribute_always_inline const char *
read_numbers(FieldReader *reader, const Mapping *mapping, bool in_items, Event *event, Line *line)
{
	Found priced = look_up(reader, &mapping->fields[FIELD_PRICE], in_items);
	Found counted = look_up(reader, &mapping->fields[FIELD_QUANTITY], in_items);
	Decimal money, quantity = DECIMAL_ONE;
	bool has_money = priced.value != NULL && value_as_number(reader, priced.value, &money);
	bool is_total = false;
	const char *reason;

	set_spelling(&line->price, has_money ? &money : NULL, (Text){0});
	if (unlikely(mapping_has(mapping, FIELD_AMOUNT)))
	{
		const Field *field = &mapping->fields[FIELD_AMOUNT];
		Found total = look_up_from(reader, field, field->paths, in_items);

		if ((is_total = total.value != NULL))
		{
			priced = total;
			has_money = value_as_number(reader, total.value, &money);
		}
	}
	if (!has_money && signal_needs_price(event->signal) &&
	    (reason = without_price(reader, mapping, priced, event)) != NULL)
		return reason;
	if (counted.value != NULL && !value_as_number(reader, counted.value, &quantity))
		return reason_not_number(reader, counted);
	line->has_quantity = counted.value != NULL;
	set_spelling(&line->quantity, counted.value != NULL ? &quantity : NULL, text_of("1"));
	if (has_money || counted.value != NULL || event->needs_order)
		return line_measure(event->signal, &quantity, has_money ? &money : NULL, is_total, line);
	line->value = line->units = MILLION;
	line->amount = 0;
	line->has_amount = false;
	return NULL;
}

static pg_attribute_always_inline const char *
add_line(FieldReader *reader, const Mapping *mapping, Found item, bool in_items, Event *event)
{
	Line *line = &event->lines[event->line_count++];
	const char *reason = read_item(reader, item, &line->item);

	return reason != NULL ? reason : read_numbers(reader, mapping, in_items, event, line);
}

/* Lines that all lack an item point to a wrong mapping, so they are not skipped in silence. */
static const char *
without_lines(FieldReader *reader, const Mapping *mapping, const char *exclusion, Event *event)
{
	if (is_tied(event))
	{
		event->needs_order = true;
		return NULL;
	}
	if (exclusion != NULL)
		return event_ignore(event, exclusion);
	if (event->row.data != NULL && event->skipped_lines == 0 &&
	    field_has_array(&mapping->fields[FIELD_ITEMS]))
		return event_ignore(event, "the row has no lines");

	const char *reason = reason_missing(&reader->scratch, &mapping->fields[FIELD_ITEM]);

	return event->skipped_lines > 0 ? reason_printf(&reader->scratch, "every line: %s", reason)
	                                : reason;
}

static pg_noinline const char *
read_listed_lines(FieldReader *reader, const Mapping *mapping, const Value *items, Event *event)
{
	const char *exclusion = NULL;
	int excluded_lines = 0;

	reader->lines += (int) items->length - 1;
	if (is_past_limits(reader))
		return NULL;
	event->lines = scratch_alloc(&reader->scratch, items->length * sizeof(Line));
	for (const Value *row = items->row; row != NULL && !is_past_limits(reader);
	     row = row[NEXT_ROW_SLOT].row)
	{
		int number = event->line_count + event->skipped_lines + 1;
		const char *reason = NULL;
		bool excluded = false;

		path_tree_take_row(mapping->layout.trees[SCOPE_LINE], row);
		if (unlikely(mapping->line_conditions != NIL))
			reason = conditions_check(reader, mapping->line_conditions, SUBJECT_LINE, &excluded);
		if (reason == NULL)
		{
			Found item = look_up(reader, &mapping->fields[FIELD_ITEM], true);

			if (item.value == NULL)
				event->skipped_lines++;
			else
				reason = add_line(reader, mapping, item, true, event);
		}
		if (excluded)
		{
			exclusion = reason;
			excluded_lines++;
			event->skipped_lines++;
		}
		else if (reason != NULL)
			return reason_printf(&reader->scratch, "line %d: %s", number, reason);
	}
	if (event->line_count > 0)
		return NULL;
	return without_lines(reader, mapping, excluded_lines == event->skipped_lines ? exclusion : NULL,
	                     event);
}

/* So that sources shows every path that is wrong, and not only the item's. */
static pg_noinline void
note_absent_numbers(FieldReader *reader, const Mapping *mapping)
{
	for (FieldId id = FIELD_PRICE; id <= FIELD_AMOUNT; id++)
		look_up_from(reader, &mapping->fields[id], mapping->fields[id].paths, false);
}

/* An event with no list of items, or an empty one, is its own one line. */
static pg_attribute_always_inline const char *
read_own_line(FieldReader *reader, const Mapping *mapping, bool has_list, Event *event)
{
	Found item = look_up(reader, &mapping->fields[FIELD_ITEM], false);

	if (unlikely(item.value == NULL))
	{
		note_absent_numbers(reader, mapping);
		event->whole_order =
			is_tied(event) && !has_list && !field_has_array(&mapping->fields[FIELD_ITEMS]);
		return without_lines(reader, mapping, NULL, event);
	}
	if (unlikely(mapping->line_conditions != NIL))
	{
		bool excluded = false;
		const char *reason =
			conditions_check(reader, mapping->line_conditions, SUBJECT_EVENT, &excluded);

		event->skipped_lines = excluded;
		if (reason != NULL)
			return excluded ? without_lines(reader, mapping, reason, event) : reason;
	}
	event->lines = scratch_alloc(&reader->scratch, sizeof(Line));
	return add_line(reader, mapping, item, false, event);
}

/* PHP writes a list as an object once its keys have a gap. */
static pg_noinline const char *
read_other_list(FieldReader *reader, const Mapping *mapping, const Path *path, Event *event)
{
	Found found = {path->values[false], &mapping->fields[FIELD_ITEMS], path};
	Value items = *path->elements;
	Text object;

	if (items.kind != KIND_ARRAY && (object = value_as_object(reader, found.value)).data != NULL)
		items = document_loop(&reader->documents, object, mapping->layout.trees[SCOPE_LINE]);
	if (items.kind != KIND_ARRAY)
		return reason_about(&reader->scratch, found, "is not an array");
	return items.length > 0 ? read_listed_lines(reader, mapping, &items, event)
	                        : read_own_line(reader, mapping, true, event);
}

const char *
lines_read(FieldReader *reader, const Mapping *mapping, Event *event)
{
	Found found = look_up(reader, &mapping->fields[FIELD_ITEMS], false);

	if (found.value == NULL)
		return read_own_line(reader, mapping, false, event);

	const Value *items = found.path->elements;

	return items->kind == KIND_ARRAY && items->length > 0
	           ? read_listed_lines(reader, mapping, items, event)
	           : read_other_list(reader, mapping, found.path, event);
}

/* The less usual ways to a field's value: nulls, combinations, and numbers in other forms. */
#include "postgres.h"

#include "common/decode/lookup.h"

#define MAX_VALUES 1000

/* The parts of a combination are joined by the first, and the second escapes either in a part. */
#define SEPARATOR '|'
#define ESCAPE '\\'

static int
compare_texts(const void *a, const void *b)
{
	const Text *first = a, *second = b;

	if (first->length != second->length || first->length == 0)
		return first->length - second->length;
	return memcmp(first->data, second->data, first->length);
}

ValueList
value_list_compile(const Member *member, const char *hint)
{
	List *members = members_of_list(member, MAX_VALUES, hint);
	ValueList list = {palloc(list_length(members) * sizeof(Text))};
	ListCell *cell;

	foreach (cell, members)
		list.values[list.count++] = member_scalar(lfirst(cell), hint);
	qsort(list.values, list.count, sizeof(Text), compare_texts);
	return list;
}

bool
value_list_has(const ValueList *list, Text value)
{
	return list->count > 0 &&
	       bsearch(&value, list->values, list->count, sizeof(Text), compare_texts) != NULL;
}

static bool
means_absent(FieldReader *reader, const Field *field, const Value *value)
{
	if (value->kind <= KIND_EMPTY)
		return true;
	if (reader->nulls.count == 0 || value->kind > KIND_BOOLEAN)
		return false;

	Text text = value_as_text(reader, value);

	return text.data != NULL && value_list_has(&reader->nulls, text) &&
	       !(field->numeric && text_equal(text, text_of("0")));
}

static const Value *
join_parts(Scratch *scratch, const Text *parts, int count)
{
	Size size = VALUE_PADDING;

	for (int i = 0; i < count; i++)
		size += 2 * (Size) parts[i].length + 1;

	Value *value = scratch_alloc(scratch, sizeof(Value));
	char *text = scratch_alloc(scratch, size);
	char *next = text;

	for (const Text *part = parts; part < parts + count; part++)
	{
		if (part > parts)
			*next++ = SEPARATOR;
		for (int i = 0; i < part->length; i++)
		{
			if (part->data[i] == SEPARATOR || part->data[i] == ESCAPE)
				*next++ = ESCAPE;
			*next++ = part->data[i];
		}
	}
	*value = (Value){.text = text, .length = next - text, .kind = KIND_STRING};
	return value;
}

/*
 * A combination is absent if any part is, or different events would get one id from the parts that
 * they share. A part that is not text is returned in its place, so that the reason names that part.
 */
static Found
combine(FieldReader *reader, const Field *field, const Path *path, bool in_items)
{
	Text *parts = scratch_alloc(&reader->scratch, path->part_count * sizeof(Text));

	for (int i = 0; i < path->part_count; i++)
	{
		Found part = look_up_from(reader, &path->parts[i], path->parts[i].paths, in_items);

		if (part.value == NULL || (parts[i] = value_as_text(reader, part.value)).data == NULL)
			return part;
	}
	return (Found){join_parts(&reader->scratch, parts, path->part_count), field, path};
}

static Found
follow(FieldReader *reader, const Field *field, const Path *path, bool in_items)
{
	const Value *value = path->values[in_items];

	reader->bytes_read += value->length;
	if (reader->connect.decimal_count > 0 && value->kind == KIND_STRING)
	{
		reader->bytes_read += reader->connect.field_count;
		value = connect_apply_schema(&reader->connect, &reader->scratch, path->last_name, value);
	}
	return (Found){means_absent(reader, field, value) ? NULL : value, field, path};
}

Found
look_up_from(FieldReader *reader, const Field *field, Path *path, bool in_items)
{
	for (; path < field->paths + field->count; path++)
	{
		Found found = path->parts != NULL ? combine(reader, field, path, in_items)
		                                  : follow(reader, field, path, in_items);

		if (found.value != NULL)
			return found;
		path->absences++;
	}
	return (Found){NULL, field, NULL};
}

Text
look_up_any_text(FieldReader *reader, const Field *field)
{
	for (Found found = look_up(reader, field, false); found.value != NULL;)
	{
		Text text = value_as_text(reader, found.value);

		if (likely(text.data != NULL))
			return text;
		found = look_up_from(reader, field, unconstify(Path *, found.path) + 1, false);
	}
	return (Text){0};
}

Text
value_as_object(FieldReader *reader, const Value *value)
{
	Text object = document_object(&reader->documents, value);

	reader->bytes_read += object.length;
	return object;
}

bool
value_as_other_number(FieldReader *reader, const Value *value, Decimal *number)
{
	if (value->kind != KIND_OBJECT)
		return false;

	Text text =
		connect_read_object(&reader->connect, &reader->documents, value_as_object(reader, value));

	return text.data != NULL && decimal_read(text, number);
}

Text
value_as_other_text(FieldReader *reader, const Value *value)
{
	Decimal number;

	if (value->kind == KIND_BOOLEAN)
		return value_text(value);
	if (!value_as_number(reader, value, &number))
		return (Text){0};

	Size size = decimal_plain_size(&number);

	/* An exponent can make a short number long. */
	reader->bytes_read += (int64) size;
	return decimal_plain(&number, scratch_alloc(&reader->scratch, size + VALUE_PADDING));
}

const char *
reason_not_number(FieldReader *reader, Found found)
{
	const char *fault = found.value->kind <= KIND_NUMBER ? "is out of range" : "is not a number";

	if (found.value->kind == KIND_STRING)
		fault = connect_may_be_decimal(value_text(found.value))
		            ? "is not a plain decimal number (if Kafka Connect wrote it in base64, set "
		              "decimal.handling.mode to string, or enable schemas)"
		            : "is not a plain decimal number";
	return reason_about(&reader->scratch, found, fault);
}

const char *
reason_not_text(FieldReader *reader, Found found)
{
	if (found.value->kind == KIND_NUMBER)
		return reason_not_number(reader, found);
	return reason_about(&reader->scratch, found,
	                    found.value->kind == KIND_ARRAY ? "is an array, not a string or number"
	                                                    : "is an object, not a string or number");
}

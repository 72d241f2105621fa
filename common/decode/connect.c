/*
 * Finds the scales of decimals in a Connect schema, and decodes them.
 *
 * A field is matched with the schema by its own name alone, since a change event repeats each
 * column under "before" and "after". Should two fields of one name differ, neither is guessed at.
 */
#include "postgres.h"

#include "common/base64.h"

#include "common/decode/connect.h"
#include "common/decode/number.h"
#include "common/decode/path.h"

#define DECIMAL_TYPE "org.apache.kafka.connect.data.Decimal"
#define MAX_BASE64_LENGTH 24
#define NUMBER_TEXT_SIZE 64
#define NO_SCALE PG_INT32_MIN

/* What is read from each field of a schema. The last two are arrays of more fields. */
enum
{
	PART_FIELD,
	PART_TYPE,
	PART_NAME,
	PART_SCALE,
	PART_FIELDS,
	PART_ITEM_FIELDS
};

typedef struct SchemaField
{
	Text name;
	int scale; /* NO_SCALE for a string */
} SchemaField;

static void
compile_schema(Connect *connect, PathTree *message_tree)
{
	static const char *const paths[lengthof(connect->schema_slots)] = {
		".field", ".type", ".name", ".parameters.scale", ".fields", ".items.fields"};
	PathTree *tree = path_tree_create(SMALL_TREE_STEPS);
	Step *fields = path_tree_add(message_tree, text_of(".schema.fields"));

	for (int part = 0; part < (int) lengthof(paths); part++)
	{
		Step *step = path_tree_add(tree, text_of(paths[part]));

		connect->schema_slots[part] =
			part >= PART_FIELDS ? path_tree_add_loop(tree, step, tree) : step->slot;
	}
	connect->schema_fields = &message_tree->row[path_tree_add_loop(message_tree, fields, tree)];
}

void
connect_compile(Connect *connect, PathTree *message_tree)
{
	static const char payload[2 * VALUE_PADDING] = "payload";
	PathTree *object = path_tree_create(SMALL_TREE_STEPS);
	const Step *root = &message_tree->root;

	*connect = (Connect){.object_tree = object};
	connect->object_scale = path_tree_value(object, ".scale");
	connect->object_value = path_tree_value(object, ".value");

	/* A message with a schema has its data under "payload", so other mappings need not look. */
	if (root->buckets != NULL && step_member(root, payload, strlen(payload)) != NULL)
		compile_schema(connect, message_tree);
}

static int
scale_of(const Value *value)
{
	Decimal number;

	if ((value->kind != KIND_STRING && value->kind != KIND_INTEGER) ||
	    !value_as_decimal(value, &number) || number.exponent != 0 || number.digits > 3)
		return NO_SCALE;
	return number.negative ? -(int) number.coefficient : (int) number.coefficient;
}

static bool
is_string(const Value *value, const char *string)
{
	return value->kind == KIND_STRING && text_equal(value_text(value), text_of(string));
}

/* Counts the fields, and lists them too if there is a list. JSON_MAX_DEPTH ends the recursion. */
static void
gather_fields(Connect *connect, const Value *loop, int depth)
{
	const int *slots = connect->schema_slots;

	if (loop->kind != KIND_ARRAY || depth > JSON_MAX_DEPTH)
		return;
	for (const Value *row = loop->row; row != NULL; row = row[NEXT_ROW_SLOT].row)
	{
		const Value *name = &row[slots[PART_FIELD]];
		int scale = is_string(&row[slots[PART_NAME]], DECIMAL_TYPE)
		                ? scale_of(&row[slots[PART_SCALE]])
		                : NO_SCALE;

		if (name->kind == KIND_STRING &&
		    (scale != NO_SCALE || is_string(&row[slots[PART_TYPE]], "string")))
		{
			if (connect->fields != NULL)
				connect->fields[connect->field_count] = (SchemaField){value_text(name), scale};
			connect->field_count++;
			connect->decimal_count += scale != NO_SCALE;
		}
		gather_fields(connect, &row[slots[PART_FIELDS]], depth + 1);
		gather_fields(connect, &row[slots[PART_ITEM_FIELDS]], depth + 1);
	}
}

void
connect_read_schema(Connect *connect, Scratch *scratch)
{
	connect->fields = NULL;
	connect->field_count = connect->decimal_count = 0;
	gather_fields(connect, connect->schema_fields, 0);
	if (connect->decimal_count == 0)
		return;
	connect->fields = scratch_alloc(scratch, connect->field_count * sizeof(SchemaField));
	connect->field_count = connect->decimal_count = 0;
	gather_fields(connect, connect->schema_fields, 0);
}

/* The bytes are a number in two's complement, the highest first. */
static bool
read_unscaled(Text base64, int128 *number)
{
	uint8 bytes[MAX_BASE64_LENGTH];
	int count = base64.length <= MAX_BASE64_LENGTH
	                ? pg_b64_decode(base64.data, base64.length, (void *) bytes, sizeof(bytes))
	                : -1;

	if (count <= 0 || count > (int) sizeof(int128))
		return false;

	uint128 bits = bytes[0] >= 0x80 ? ~(uint128) 0 : 0;

	for (int i = 0; i < count; i++)
		bits = bits << 8 | bytes[i];
	*number = (int128) bits;
	return true;
}

static Text
decimal_text(Scratch *scratch, Text base64, int scale)
{
	int128 number;

	if (scale == NO_SCALE || !read_unscaled(base64, &number))
		return (Text){0};

	uint128 size = number < 0 ? -(uint128) number : (uint128) number;
	uint128 split = power_of_ten(19);
	char *text = scratch_alloc(scratch, NUMBER_TEXT_SIZE);

	return (Text){text, snprintf(text, NUMBER_TEXT_SIZE, "%s%llu%019llue%d", number < 0 ? "-" : "",
	                             (unsigned long long) (size / split),
	                             (unsigned long long) (size % split), -scale)};
}

const Value *
connect_apply_schema(const Connect *connect, Scratch *scratch, Text name, const Value *string)
{
	static const Value bad_decimal = {.text = "", .kind = KIND_BAD_DECIMAL};
	const SchemaField *match = NULL;
	bool differ = false;

	for (int i = 0; name.data != NULL && i < connect->field_count; i++)
	{
		if (!text_equal(connect->fields[i].name, name))
			continue;
		differ |= match != NULL && match->scale != connect->fields[i].scale;
		match = &connect->fields[i];
	}
	if (match == NULL ||
	    (differ ? !connect_may_be_decimal(value_text(string)) : match->scale == NO_SCALE))
		return string;

	Text text = differ ? (Text){0} : decimal_text(scratch, value_text(string), match->scale);
	Value number = {.text = text.data, .length = text.length, .kind = KIND_NUMBER};

	return text.data != NULL ? memcpy(scratch_alloc(scratch, sizeof(Value)), &number, sizeof(Value))
	                         : &bad_decimal;
}

Text
connect_read_object(const Connect *connect, DocumentReader *documents, Text object)
{
	document_walk(documents, object, connect->object_tree);
	if (connect->object_value->kind != KIND_STRING)
		return (Text){0};
	return decimal_text(documents->walk.scratch, value_text(connect->object_value),
	                    scale_of(connect->object_scale));
}

bool
connect_may_be_decimal(Text text)
{
	int128 unused;

	return read_unscaled(text, &unused);
}

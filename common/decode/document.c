/*
 * Hands payloads to the parser.
 *
 * Each start of the parser costs as much as reading a usual message. So a group of messages is
 * copied into one array and indexed together, and then walked one message at a time. A message is
 * accepted only if it ends exactly where the next begins, in which case it has read just as it
 * would alone. Once one fails, it and the rest of its group are each parsed alone.
 */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/base/thread.h"
#include "common/decode/document.h"
#include "common/decode/json_text.h"
#include "common/decode/number.h"
#include "common/decode/payload.h"

/* A group and its index should stay in the processor's first cache. */
#define GROUP_BYTES (12 * 1024)

/*
 * For a message's rows and the parts of it that are parsed again. An array of messages may be in a
 * string in such an array, so nothing else limits how often that happens.
 */
#define MAX_WALK_BYTES ((int64) 128 * 1024 * 1024)

#define CACHE_LINE_BYTES 64
#define ARRAY_END "0]"

/* How many times over a document may have been encoded as a string. */
#define MAX_ENCODINGS 4

StaticAssertDecl(JSON_MAX_ROWS >= MAX_MESSAGE_LINES, "every line must have a row");

/*
 * Joins texts into an array and starts a parser on it. Sets where each begins, and the dummy too.
 */
static JsonStatus
start_parser(JsonParser **parser, Scratch *scratch, const Text *texts, int count,
             const char **starts)
{
	Size length = strlen("[" ARRAY_END) + count;

	for (int i = 0; i < count; i++)
		length += texts[i].length;

	char *array = scratch_alloc(scratch, length + JSON_PADDING);
	char *next = array;

	*next++ = '[';
	for (int i = 0; i < count; i++)
	{
		starts[i] = memcpy(next, texts[i].data, texts[i].length);
		next += texts[i].length;
		*next++ = ',';
	}
	starts[count] = memcpy(next, ARRAY_END, sizeof(ARRAY_END) - 1);
	memset(array + length, ' ', JSON_PADDING);
	if (*parser == NULL)
		*parser = json_parser_create();

	JsonStatus status = *parser != NULL ? json_start(*parser, array, length) : JSON_NO_MEMORY;

	/* This is not the message's fault, so the message must not be rejected. */
	if (status == JSON_NO_MEMORY)
		thread_fail(ERRCODE_OUT_OF_MEMORY, "out of memory");
	return status;
}

static JsonStatus
start_messages(DocumentReader *reader, const Text *texts, int count)
{
	scratch_reset(&reader->group_scratch);
	reader->following = reader->starts + 1;
	return start_parser(&reader->parser, &reader->group_scratch, texts, count, reader->starts);
}

/* A group has at least its first message, however large that is. */
static pg_noinline void
start_group(DocumentReader *reader, const Message *message, const Message *end)
{
	Text texts[MAX_GROUP_MESSAGES];
	int room = GROUP_BYTES;
	int count = 0;

	for (; message < end && count < MAX_GROUP_MESSAGES; message++)
	{
		if (message->payload.data == NULL)
			continue;
		if (count > 0 && message->payload.length > room)
			break;
		room -= message->payload.length;
		texts[count++] = payload_json(message->payload);
	}
	reader->group_end = reader->upcoming = message;
	reader->group_failed = start_messages(reader, texts, count) != JSON_VALID;
}

static inline Value *
clear_row(DocumentReader *reader, PathTree *tree)
{
	reader->walk.unfinished = NULL;
	reader->walk.bytes_left = MAX_WALK_BYTES;
	return memset(tree->row, 0, tree->slot_count * sizeof(Value));
}

static inline JsonStatus
walk_message(DocumentReader *reader, PathTree *tree)
{
	Value *row = clear_row(reader, tree);
	JsonStatus status = json_walk_next(reader->parser, *reader->following++, &reader->walk,
	                                   &tree->root, row, &row[ROOT_SLOT]);

	if (unlikely(row[ROOT_SLOT].kind != KIND_OBJECT))
		json_note_unfinished(&reader->walk, &tree->root, row);
	return status;
}

static bool
walk_text(DocumentReader *reader, Text json, const Step *step, Value *row, Value *root)
{
	const char *starts[2];

	return json.length <= 2 * MAX_MESSAGE_BYTES && (reader->walk.bytes_left -= json.length) >= 0 &&
	       start_parser(&reader->string_parser, reader->walk.scratch, &json, 1, starts) ==
	           JSON_VALID &&
	       json_walk_next(reader->string_parser, starts[1], &reader->walk, step, row, root) ==
	           JSON_VALID;
}

/* Does for one more text what a loop does for an element. link is where its row will hang. */
static void
add_row(DocumentReader *reader, Text json, const PathTree *tree, Value *loop, Value **link)
{
	Size bytes = tree->slot_count * sizeof(Value);
	Unfinished *before = reader->walk.unfinished;

	if (++loop->length > JSON_MAX_ROWS || (reader->walk.bytes_left -= (int64) bytes) < 0)
		return;

	Value *row = memset(scratch_alloc(reader->walk.scratch, bytes), 0, bytes);

	(*link)->row = row;
	*link = &row[NEXT_ROW_SLOT];
	if (walk_text(reader, json, &tree->root, row, &row[ROOT_SLOT]))
		json_note_unfinished(&reader->walk, &tree->root, row);
	else
	{
		reader->walk.unfinished = before;
		row[ROOT_SLOT] = (Value){.kind = KIND_BAD_DOCUMENT};
	}
}

static Text
take_line(Text *rest)
{
	Text line = {rest->data, 0};

	while (line.length < rest->length && line.data[line.length] != '\n' &&
	       line.data[line.length] != '\r')
		line.length++;
	*rest = text_after(*rest, Min(line.length + 1, rest->length));
	return text_trim(without_mark(line));
}

/*
 * Reads several values, one a line. The first must be whole, since an inner line of one value that
 * was cut short can be valid by itself.
 */
static bool
read_lines(DocumentReader *reader, Text json, PathTree *tree, int batch_slot)
{
	Text rest = text_trim(json);
	Text line = take_line(&rest);
	Value *loop = &clear_row(reader, tree)[batch_slot];
	Value *link = loop;

	if (rest.length == 0)
		return false;
	loop->kind = KIND_ARRAY;
	add_row(reader, line, tree, loop, &link);
	if (loop->row[ROOT_SLOT].kind == KIND_BAD_DOCUMENT)
		return false;
	while (rest.length > 0 && loop->length <= JSON_MAX_ROWS)
		if ((line = take_line(&rest)).length > 0)
			add_row(reader, line, tree, loop, &link);
	return true;
}

static pg_noinline const char *
read_alone(DocumentReader *reader, Text payload, PathTree *tree, int batch_slot)
{
	Text json = payload_json(payload);
	JsonStatus status = start_messages(reader, &json, 1);

	reader->group_failed = true;
	if (status == JSON_VALID)
		status = walk_message(reader, tree);
	if (status == JSON_VALID || read_lines(reader, json, tree, batch_slot))
		return NULL;
	return payload_diagnose(payload, status);
}

/*
 * Another thread has written the payloads, so those of the next group are fetched during this one.
 */
static inline void
prefetch_payload(const Message *message)
{
	for (int at = 0; at < Min(message->payload.length, GROUP_BYTES / 4); at += CACHE_LINE_BYTES)
		__builtin_prefetch(message->payload.data + at);
}

const char *
document_read(DocumentReader *reader, const Message *message, const Message *end, PathTree *tree,
              int batch_slot)
{
	Assert(message->payload.data != NULL && message < end);
	if (unlikely(message->payload.length > MAX_MESSAGE_BYTES))
		return "the message is larger than the limit of 8 MiB";
	if (reader->group_end == NULL || message >= reader->group_end)
		start_group(reader, message, end);
	if (reader->upcoming < end)
		prefetch_payload(reader->upcoming++);
	if (likely(!reader->group_failed && walk_message(reader, tree) == JSON_VALID))
		return NULL;
	return read_alone(reader, message->payload, tree, batch_slot);
}

void
document_attach(DocumentReader *reader, const Step *step, Value *row, Text text)
{
	if (text.length == 0)
		return;

	char *padded = scratch_alloc(reader->walk.scratch, (Size) text.length + VALUE_PADDING);

	memcpy(padded, text.data, text.length);
	row[step->slot] = (Value){.text = padded, .length = text.length, .kind = KIND_STRING};
	if (step->leads_on)
		json_note_unfinished(&reader->walk, step, row);
}

/* Overwrites all that lies below a step. The steps of a mapping limit the recursion. */
static void
set_below(const Step *parent, Value *row, ValueKind kind)
{
	const Step *children[] = {parent->members, parent->elements};

	for (const Loop *loop = parent->loops; loop != NULL; loop = loop->next)
		row[loop->slot] = (Value){.kind = kind};
	for (Size i = 0; i < lengthof(children); i++)
		for (const Step *step = children[i]; step != NULL; step = step->sibling)
		{
			row[step->slot] = (Value){.text = "", .kind = kind};
			set_below(step, row, kind);
		}
}

/*
 * Returns the value that a string holds as JSON, or a string if it holds none. One that begins like
 * an object but is not valid JSON is a fault. Otherwise its fields would seem merely absent.
 */
static Value
walk_string(DocumentReader *reader, Value value, const Step *step, Value *row)
{
	for (int i = 0; i < MAX_ENCODINGS; i++)
	{
		/* Half a surrogate pair is handed on as an escape, so it harms only its own string. */
		if (value.kind == KIND_BAD_ESCAPE &&
		    (!walk_text(reader, json_quote_surrogates(reader->walk.scratch, value_text(&value)),
		                step, row, &value) ||
		     value.kind == KIND_BAD_ESCAPE))
			set_below(step, row, KIND_BAD_ESCAPE);
		if (value.kind != KIND_STRING)
			break;

		Text json = text_trim(without_mark(value_text(&value)));
		bool is_object = starts_with(json, "{");

		if (!is_object && !starts_with(json, "[") && !starts_with(json, "\""))
			break;
		if (!walk_text(reader, json, step, row, &value))
		{
			set_below(step, row, is_object ? KIND_BAD_DOCUMENT : KIND_MISSING);
			return (Value){.kind = KIND_BAD_DOCUMENT};
		}
	}
	return value;
}

void
document_finish(DocumentReader *reader)
{
	while (reader->walk.unfinished != NULL)
	{
		Unfinished next = *reader->walk.unfinished;
		ValueKind kind = next.row[next.step->slot].kind;

		reader->walk.unfinished = next.next;
		if (kind == KIND_STRING || kind == KIND_BAD_ESCAPE)
			walk_string(reader, next.row[next.step->slot], next.step, next.row);
		else if (kind >= KIND_BAD_TOKEN)
			set_below(next.step, next.row, kind);
	}
}

Text
document_object(DocumentReader *reader, const Value *value)
{
	Value inner = walk_string(reader, *value, &(Step){0}, NULL);

	return inner.kind == KIND_OBJECT ? json_container(inner.text) : (Text){0};
}

void
document_walk(DocumentReader *reader, Text object, PathTree *tree)
{
	Value *row = memset(tree->row, 0, tree->slot_count * sizeof(Value));

	walk_text(reader, object, &tree->root, row, &row[ROOT_SLOT]);
	document_finish(reader);
}

Value
document_loop(DocumentReader *reader, Text object, const PathTree *tree)
{
	Value loop = {.kind = KIND_ARRAY};
	Value *link = &loop;
	bool all_objects = true;

	for (const char *at = json_next_value(object.data + 1); at != NULL;)
	{
		if (!(all_objects = *at == '{'))
			break;

		Text value = json_container(at);

		add_row(reader, value, tree, &loop, &link);
		at = json_next_value(value.data + value.length);
	}
	document_finish(reader);
	return all_objects ? loop : (Value){0};
}

void
document_reader_reset(DocumentReader *reader)
{
	reader->group_end = NULL;
	scratch_reset(&reader->group_scratch);
	if (reader->parser != NULL)
		json_parser_shrink(reader->parser);
	if (reader->string_parser != NULL)
		json_parser_shrink(reader->string_parser);
}

void
document_reader_free(DocumentReader *reader)
{
	scratch_free(&reader->group_scratch);
	json_parser_free(reader->parser);
	json_parser_free(reader->string_parser);
}

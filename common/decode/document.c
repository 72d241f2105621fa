/* Opens a message's bytes as JSON, and says what they are if they are not. */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/decoder.h"
#include "common/decode/document.h"
#include "common/decode/scratch.h"

#define CONFLUENT_PREFIX_BYTES 5
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Up to this length, room for the most nodes possible is cheaper than counting them. */
#define SHORT_DOCUMENT 2048

/* How many times over a document may have been encoded as a string. */
#define MAX_ENCODINGS 4

#define starts_with(text, prefix)                                                                  \
	((text).length >= (int) sizeof(prefix) - 1 &&                                                  \
	 memcmp((text).data, prefix, sizeof(prefix) - 1) == 0)

static JsonNode malformed = {.text = "", .size = 1, .kind = JSON_MALFORMED_VALUE};

static inline Text
text_after(Text text, int skipped)
{
	return (Text){text.data + skipped, text.length - skipped};
}

static inline Text
without_mark(Text text)
{
	return starts_with(text, BYTE_ORDER_MARK) ? text_after(text, sizeof(BYTE_ORDER_MARK) - 1)
	                                          : text;
}

static Size
most_nodes(Text text)
{
	Size count = 1;

	if (text.length <= SHORT_DOCUMENT)
		return text.length / 2 + JSON_MAX_DEPTH + 2;
	for (int i = 0; i < text.length; i++)
		count += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
	return Min(count, (Size) text.length / 2 + JSON_MAX_DEPTH + 2);
}

static inline Size
copy_bytes(Text text)
{
	return MAXALIGN(1 + text.length + JSON_PADDING);
}

/* Copies payloads to the text as the elements of an array, as many as fit. Returns how many. */
static int
join_objects(const Text *payloads, int count, char *start, Text *array)
{
	char *next = start;
	int joined = 0;

	for (; joined < count && starts_with(payloads[joined], "{") &&
	       payloads[joined].length < start + GROUP_BYTES - next;
	     joined++)
	{
		*next++ = joined == 0 ? '[' : ',';
		next = (char *) memcpy(next, payloads[joined].data, payloads[joined].length) +
		       payloads[joined].length;
	}
	*next++ = ']';
	*array = (Text){start, (int) (next - start)};
	return joined;
}

/* Faulty payloads can make a valid array together, but then its elements begin in other places. */
static bool
split_array(JsonNode *array, const Text *payloads, int count, JsonNode **roots)
{
	const char *start = array->text + 1;
	int index = 0;

	if (array->length != (uint32) count)
		return false;
	for_each_child(element, array)
	{
		if (element->text != start)
			return false;
		start += payloads[index].length + 1;
		roots[index++] = element;
	}
	return true;
}

/* The parser has a cost for each call that is a third of that of a usual message. */
int
document_prepare(const Text *payloads, int count, JsonNode **roots, char **room)
{
	Text text;
	int joined = join_objects(payloads, count, *room + 1, &text);
	JsonNode *array = (JsonNode *) (*room + copy_bytes(text));

	if (joined > 0 && json_parse(*room + 1, text.length, array) == JSON_VALID &&
	    split_array(array, payloads, joined, roots))
		*room = (char *) (array + array->size);
	else
		memset(roots, 0, Max(joined, 1) * sizeof(JsonNode *));
	return Max(joined, 1);
}

static inline JsonStatus
parse(Text text, JsonNode **root)
{
	char *room = scratch_alloc(copy_bytes(text) + most_nodes(text) * sizeof(JsonNode));

	*root = (JsonNode *) (room + copy_bytes(text));

	JsonStatus status = json_parse(memcpy(room + 1, text.data, text.length), text.length, *root);

	/* Not the message's fault, so it must not be rejected. */
	if (status == JSON_NO_MEMORY)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
		        errdetail("Failed while parsing %d bytes of JSON.", text.length));
	return status;
}

static bool
looks_binary(Text text)
{
	for (int i = 0; i < text.length; i++)
		if ((unsigned char) text.data[i] < ' ' && !is_blank(text.data[i]))
			return true;
	return false;
}

static const char *
diagnose(Text payload, Text json, JsonStatus status)
{
	json = text_trim(json);
	if (status == JSON_TOO_DEEP)
		return "the message is nested deeper than the limit of 64 levels";
	if (starts_with(payload, "\xff\xfe") || starts_with(payload, "\xfe\xff") ||
	    starts_with(payload, "{\0") || starts_with(payload, "\0{\0"))
		return "the message is UTF-16, not JSON in UTF-8";
	if (json.length == 0 && !looks_binary(payload))
		return "the message is empty";
	if (!starts_with(json, "{\"") && looks_binary(payload))
		return "the message is not JSON but binary, such as Avro or Protobuf";
	if (status == JSON_NOT_UTF8)
		return "the message is not valid UTF-8";
	return "the message is not valid JSON";
}

JsonNode *
document_open(Text payload, const char **reason)
{
	Text json = payload;
	JsonNode *root;

	if (payload.length > MAX_MESSAGE_BYTES)
	{
		*reason = "the message is larger than the limit of 8 MiB";
		return NULL;
	}
	if (payload.length > CONFLUENT_PREFIX_BYTES && payload.data[0] == '\0')
		json = text_after(payload, CONFLUENT_PREFIX_BYTES);
	json = without_mark(json);

	JsonStatus status = parse(json, &root);

	if (status == JSON_VALID)
		return root;
	*reason = diagnose(payload, json, status);
	return NULL;
}

static JsonNode *
open_string(JsonNode *string)
{
	JsonNode *node = string;

	for (int i = 0; i < MAX_ENCODINGS && node->kind == JSON_STRING; i++)
	{
		Text json = text_trim(without_mark(node_text(node)));
		bool is_object = starts_with(json, "{");

		if (!is_object && !starts_with(json, "[") && !starts_with(json, "\""))
			return string;
		if (json.length > MAX_MESSAGE_BYTES || parse(json, &node) != JSON_VALID)
			return is_object ? &malformed : string;
	}
	return node_is_container(node) ? node : string;
}

JsonNode *
node_open(JsonNode *node)
{
	if (node->kind != JSON_STRING)
		return node;
	if (node->inner == NULL)
		node->inner = open_string(node);
	return node->inner;
}

bool
nodes_equal(const JsonNode *a, const JsonNode *b)
{
	if (a->size != b->size)
		return false;
	for (uint32 i = 0; i < a->size; i++)
	{
		if (a[i].kind != b[i].kind || a[i].length != b[i].length ||
		    a[i].key_length != b[i].key_length)
			return false;
		if (a[i].key_length > 0 && !text_equal(node_key(&a[i]), node_key(&b[i])))
			return false;
		if (!node_is_container(&a[i]) && !text_equal(node_text(&a[i]), node_text(&b[i])))
			return false;
	}
	return true;
}

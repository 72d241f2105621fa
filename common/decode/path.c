/* Compiles paths into a tree, and follows it through a document. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/base/decimal.h"
#include "common/decode/document.h"
#include "common/decode/path.h"

#define BUCKET_BITS 7
#define KEYS_AT_ONCE 16
#define MAX_STEPS 256
#define MAX_INDEX 9999999

typedef struct Step
{
	Text name;   /* absent for an element of an array */
	uint64 head; /* the name's first bytes */
	int index;
	JsonNode **found;
	struct Step *next_in_bucket;
	struct Step *sibling;
	struct Step *children;
	struct Step *next_branch; /* these two list only children that have children */
	struct Step *branches;
	struct Step *buckets[1 << BUCKET_BITS]; /* the children with names */
} Step;

struct PathTree
{
	Step root;
	int count;
	JsonNode *found[MAX_STEPS];
};

static JsonNode repeated_key = {.text = "", .size = 1, .kind = JSON_REPEATED_KEY};

/* Eight bytes must be readable, as they are in any parsed document. */
static inline uint64
head_of(Text name)
{
	static const uint8 masks[16] = {255, 255, 255, 255, 255, 255, 255, 255};
	uint64 head, mask;

	memcpy(&head, name.data, sizeof(head));
	memcpy(&mask, masks + sizeof(mask) - Min(name.length, 8), sizeof(mask));
	return head & mask;
}

static inline int
bucket_of(uint64 head, int length)
{
	return (int) (((head + length) * UINT64CONST(0x9e3779b97f4a7c15)) >> (64 - BUCKET_BITS));
}

static inline Step *
child_named(const Step *parent, Text name)
{
	uint64 head = head_of(name);
	Step *step = parent->buckets[bucket_of(head, name.length)];

	while (step != NULL && (step->head != head || step->name.length != name.length ||
	                        (name.length > 8 && !text_equal(step->name, name))))
		step = step->next_in_bucket;
	return step;
}

static Step *
child_at(const Step *parent, int index)
{
	Step *step = parent->children;

	while (step != NULL && (step->name.data != NULL || step->index != index))
		step = step->sibling;
	return step;
}

PathTree *
path_tree_create(void)
{
	PathTree *tree = palloc0(sizeof(PathTree));

	tree->root.found = &tree->found[tree->count++];
	return tree;
}

static Step *
add_child(PathTree *tree, Step *parent, Text name, int index)
{
	Step *step = name.data != NULL ? child_named(parent, name) : child_at(parent, index);

	if (step != NULL)
		return step;
	if (tree->count == MAX_STEPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the paths of a mapping can have at most %d different steps", MAX_STEPS));
	step = palloc(sizeof(Step));
	*step = (Step){.name = name,
	               .index = index,
	               .found = &tree->found[tree->count++],
	               .sibling = parent->children};
	parent->children = step;
	if (name.data != NULL)
	{
		step->head = head_of(name);

		Step **bucket = &parent->buckets[bucket_of(step->head, name.length)];

		step->next_in_bucket = *bucket;
		*bucket = step;
	}
	return step;
}

/* These readers return the position after what they read, or NULL if it is malformed. */
static const char *
read_index(const char *at, const char *end, int *index)
{
	const char *start = at;

	for (*index = 0; at < end && is_digit(*at) && *index <= MAX_INDEX; at++)
		*index = *index * 10 + (*at - '0');
	return at > start && at < end && *at == ']' ? at + 1 : NULL;
}

static const char *
read_quoted_name(const char *at, const char *end, StringInfo name)
{
	for (; at < end && *at != '"'; at++)
	{
		if (*at == '\\' && (++at == end || (*at != '"' && *at != '\\')))
			return NULL;
		appendStringInfoChar(name, *at);
	}
	return at < end ? at + 1 : NULL;
}

static const char *
read_name(const char *at, const char *end, Text *name)
{
	StringInfoData buffer;

	initStringInfo(&buffer);
	if (at < end && *at == '"')
		at = read_quoted_name(at + 1, end, &buffer);
	else
	{
		while (at < end && !is_blank(*at) && strchr(".[]\"'*(),\\", *at) == NULL)
			appendStringInfoChar(&buffer, *at++);
		if (buffer.len == 0)
			at = NULL;
	}
	*name =
		(Text){memcpy(palloc0(buffer.len + sizeof(uint64)), buffer.data, buffer.len), buffer.len};
	pfree(buffer.data);
	return at;
}

JsonNode **
path_tree_add(PathTree *tree, Text steps)
{
	const char *at = steps.data;
	const char *end = steps.data + steps.length;
	Step *step = &tree->root;
	Step *parent = step;

	while (at < end)
	{
		Text name = {0};
		int index = 0;

		at = *at == '.'   ? read_name(at + 1, end, &name)
		     : *at == '[' ? read_index(at + 1, end, &index)
		                  : NULL;
		if (at == NULL)
			return NULL;
		if (step != parent && step->children == NULL)
		{
			step->next_branch = parent->branches;
			parent->branches = step;
		}
		parent = step;
		step = add_child(tree, parent, name, index);
	}
	return step->found;
}

/* Nothing below a faulty value is merely absent. */
static void
spread_fault(const Step *parent, JsonNode *fault)
{
	for (Step *step = parent->children; step != NULL; step = step->sibling)
	{
		*step->found = fault;
		spread_fault(step, fault);
	}
}

static inline void
note_member(JsonNode **found, JsonNode *member)
{
	if (likely(*found == NULL))
		*found = member;
	else if (!nodes_equal(*found, member))
		*found = &repeated_key;
}

/* Several keys are looked up before any is noted, which lets the processor overlap the lookups. */
static inline void
search_object(const Step *parent, JsonNode *object)
{
	JsonNode *member = object + 1;
	const JsonNode *end = object + object->size;

	while (member < end)
	{
		JsonNode *members[KEYS_AT_ONCE];
		JsonNode **places[KEYS_AT_ONCE];
		int count = 0;

		for (; count < KEYS_AT_ONCE && member < end; count++, member += member->size)
		{
			const Step *step = child_named(parent, node_key(member));

			members[count] = member;
			places[count] = step != NULL ? step->found : NULL;
		}
		for (int i = 0; i < count; i++)
			if (places[i] != NULL)
				note_member(places[i], members[i]);
	}
}

static void
search_array(const Step *parent, JsonNode *array)
{
	for (Step *step = parent->children; step != NULL; step = step->sibling)
	{
		JsonNode *element = array + 1;

		if (step->name.data != NULL || (uint32) step->index >= array->length)
			continue;
		for (int i = 0; i < step->index; i++)
			element += element->size;
		*step->found = element;
	}
}

static int64
search(const Step *parent, JsonNode *node)
{
	if (node->kind == JSON_STRING)
		node = node_open(node);
	if (node->kind == JSON_OBJECT)
		search_object(parent, node);
	else if (node->kind == JSON_ARRAY)
		search_array(parent, node);
	else
	{
		if (node_is_faulty(node))
			spread_fault(parent, node);
		return 1;
	}

	int64 work = node->length;

	for (Step *step = parent->branches; step != NULL; step = step->next_branch)
		if (*step->found != NULL)
			work += search(step, *step->found);
	return work;
}

int64
path_tree_search(PathTree *tree, JsonNode *root)
{
	memset(tree->found, 0, tree->count * sizeof(JsonNode *));
	tree->found[0] = root;
	return tree->root.children != NULL ? search(&tree->root, root) : 0;
}

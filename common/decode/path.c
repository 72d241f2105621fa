/* Reads the spelling of paths, and merges them into trees. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/base/decimal.h"
#include "common/decode/path.h"

#define MAX_INDEX 9999999

PathTree *
path_tree_create(int most_steps)
{
	PathTree *tree = palloc(sizeof(PathTree));
	int most_slots = ROOT_SLOT + 1 + most_steps;

	*tree = (PathTree){.root.slot = ROOT_SLOT,
	                   .slot_count = ROOT_SLOT + 1,
	                   .most_slots = most_slots,
	                   .row = palloc(most_slots * sizeof(Value))};
	return tree;
}

static int
add_slot(PathTree *tree)
{
	if (tree->slot_count == tree->most_slots)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the paths of a mapping can have at most %d different steps", MAX_STEPS));
	return tree->slot_count++;
}

Step *
path_tree_add_detached(PathTree *tree)
{
	Step *step = palloc0(sizeof(Step));

	step->slot = add_slot(tree);
	return step;
}

int
path_tree_add_loop(PathTree *tree, Step *step, PathTree *element_tree)
{
	for (Loop *loop = step->loops; loop != NULL; loop = loop->next)
		if (loop->tree == element_tree)
			return loop->slot;

	Loop *loop = palloc(sizeof(Loop));

	*loop = (Loop){element_tree, add_slot(tree), step->loops};
	step->loops = loop;
	step->leads_on = true;
	return loop->slot;
}

/* Inserts a step at a place in one of its parent's lists. */
static Step *
add_child(PathTree *tree, Step *parent, Step **place)
{
	Step *step = path_tree_add_detached(tree);

	step->sibling = *place;
	*place = step;
	parent->leads_on = true;
	return step;
}

static Step *
add_member(PathTree *tree, Step *parent, Text name)
{
	if (parent->buckets == NULL)
		parent->buckets = palloc0(sizeof(Step *) << STEP_BUCKET_BITS);

	Step *step = step_member(parent, name.data, name.length);

	if (step != NULL)
		return step;
	step = add_child(tree, parent, &parent->members);

	/* As a key is written, it may begin with an escape, and an empty one with its closing quote. */
	parent->initials |= initial_bit(name.length > 0 ? name.data[0] : '"') | initial_bit('\\');
	step->name = name.data;
	step->name_length = name.length;
	step->first_word = first_word(name.data, name.length);

	Step **bucket = &parent->buckets[hash_word(step->first_word, name.length, STEP_BUCKET_BITS)];

	step->next_in_bucket = *bucket;
	*bucket = step;
	return step;
}

static Step *
add_element(PathTree *tree, Step *parent, uint32 index)
{
	Step **place = &parent->elements;

	while (*place != NULL && (*place)->index < index)
		place = &(*place)->sibling;
	if (*place == NULL || (*place)->index != index)
		add_child(tree, parent, place)->index = index;
	return *place;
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
		(Text){memcpy(palloc0(buffer.len + VALUE_PADDING), buffer.data, buffer.len), buffer.len};
	pfree(buffer.data);
	return at;
}

Step *
path_tree_add(PathTree *tree, Text steps)
{
	const char *at = steps.data;
	const char *end = steps.data + steps.length;
	Step *step = &tree->root;

	while (at < end)
	{
		Text name = {0};
		int index = 0;

		at = *at == '.'   ? read_name(at + 1, end, &name)
		     : *at == '[' ? read_index(at + 1, end, &index)
		                  : NULL;
		if (at == NULL)
			return NULL;
		step = name.data != NULL ? add_member(tree, step, name) : add_element(tree, step, index);
	}
	return step;
}

Text
path_first_name(Text steps)
{
	Text name = {0};

	if (steps.length > 0 && steps.data[0] == '.')
		read_name(steps.data + 1, steps.data + steps.length, &name);
	return name;
}

const Value *
path_tree_value(PathTree *tree, const char *steps)
{
	return &tree->row[path_tree_add(tree, text_of(steps))->slot];
}

/*
 * A mapping's paths in compiled form. This header is shared with C++.
 *
 * Paths that have one root are merged into a tree of steps, so that one pass over a message finds
 * them all. What the pass finds goes into a row, which is an array of values with a slot for each
 * step. Whatever no step names is passed over and leaves no trace.
 *
 * A step may also have loops. A loop applies another tree to each element of the step's array, and
 * makes a row for each. The loop's own slot then has KIND_ARRAY, the number of elements and the
 * first row, and each row's NEXT_ROW_SLOT leads to the next.
 */
#ifndef RANKING_STEPS_H
#define RANKING_STEPS_H

#include <stdbool.h>

#include "common/decode/value.h"

#define NEXT_ROW_SLOT 0
#define ROOT_SLOT 1
#define STEP_BUCKET_BITS 7

typedef struct Step
{
	/* A member of an object has a name, and an element of an array has an index. */
	uint64_t first_word;
	uint32_t name_length;
	uint32_t index;
	const char *name;
	struct Step *next_in_bucket;

	int slot;
	bool leads_on;         /* it has members, elements or loops */
	struct Step **buckets; /* its members by the hash of their names, or NULL */
	uint64_t initials;     /* a bit for the first character of each member: see initial_bit */
	struct Step *members;
	struct Step *elements; /* in order of index */
	struct Step *sibling;
	struct Loop *loops;
} Step;

typedef struct PathTree
{
	Step root;
	int slot_count;
	int most_slots;
	Value *row; /* the one in hand, which never moves, so that paths can point into it */
} PathTree;

typedef struct Loop
{
	PathTree *tree;
	int slot;
	struct Loop *next;
} Loop;

static inline void
path_tree_take_row(PathTree *tree, const Value *row)
{
	memcpy(tree->row, row, tree->slot_count * sizeof(Value));
}

static inline uint64_t
initial_bit(char initial)
{
	return UINT64_C(1) << (initial & 63);
}

/* Compares two texts of one length past their first words. The last word may overlap another. */
static inline bool
rest_equal(const char *a, const char *b, size_t length)
{
	for (size_t at = sizeof(uint64_t); at < length; at += sizeof(uint64_t))
	{
		size_t from = at + sizeof(uint64_t) < length ? at : length - sizeof(uint64_t);

		if (word_at(a + from) != word_at(b + from))
			return false;
	}
	return true;
}

/* The name must be padded as a value's text is, and the parent must have buckets. */
static inline Step *
step_member(const Step *parent, const char *name, size_t length)
{
	uint64_t word = first_word(name, length);
	Step *step = parent->buckets[hash_word(word, length, STEP_BUCKET_BITS)];

	while (step &&
	       (__builtin_expect(step->first_word != word || step->name_length != length, 0) ||
	        (__builtin_expect(length > sizeof(word), 0) && !rest_equal(step->name, name, length))))
		step = step->next_in_bucket;
	return step;
}

#endif

/*
 * The Space-Saving algorithm: when the slots are full, a new type takes the lightest one and
 * inherits its weight. Any type with over a hundredth of the events is kept.
 */
#include "postgres.h"

#include "common/base/heap.h"
#include "common/base/items.h"
#include "worker/count/ignored.h"

#define TYPE_BYTES 256

static int
find_slot(const IgnoredTypes *types, Text type, uint32 hash, const char *reason)
{
	for (int i = 0; i < types->count; i++)
		if (types->hashes[i] == hash && text_equal(type, types->slots[i].type) &&
		    strcmp(reason, types->slots[i].reason) == 0)
			return i;
	return -1;
}

static int
lightest_slot(const IgnoredTypes *types)
{
	int lightest = 0;

	for (int i = 1; i < types->count; i++)
		if (types->slots[i].weight < types->slots[lightest].weight)
			lightest = i;
	return lightest;
}

/* The type and the reason share one block. */
static int
take_slot(IgnoredTypes *types, Text type, uint32 hash, const char *reason)
{
	int index = types->count < IGNORED_SLOTS ? types->count++ : lightest_slot(types);
	IgnoredType *slot = &types->slots[index];
	Size reason_bytes = strlen(reason) + 1;
	char *block = heap_resize((char *) slot->type.data, type.length + reason_bytes);

	slot->type = (Text){memcpy(block, type.data, type.length), type.length};
	slot->reason = memcpy(block + type.length, reason, reason_bytes);
	slot->events = 0;
	types->hashes[index] = hash;
	return index;
}

void
ignored_add(IgnoredTypes *types, const IgnoredType *more)
{
	Text type = {more->type.data ? more->type.data : "", Min(more->type.length, TYPE_BYTES)};
	uint32 hash = (uint32) item_hash(type);
	int index = find_slot(types, type, hash, more->reason);

	if (index < 0)
		index = take_slot(types, type, hash, more->reason);
	types->slots[index].events += more->events;
	types->slots[index].weight += more->weight;
	types->changed[index] = true;
}

void
ignored_free(IgnoredTypes *types)
{
	for (int i = 0; types != NULL && i < types->count; i++)
		heap_free((char *) types->slots[i].type.data);
	heap_free(types);
}

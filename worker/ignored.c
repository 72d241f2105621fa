/*
 * Counts ignored types by the Space-Saving algorithm: when the slots are full, a new type takes the
 * lightest one and inherits its weight. Any type with over a hundredth of the events is kept.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "worker/ignored.h"
#include "worker/worker.h"

#define SLOTS 100
#define TYPE_BYTES 256

typedef struct Slot
{
	int64 events; /* since it took the slot */
	int64 weight;
	bool changed;
	char *reason;
	int type_length;
	char type[TYPE_BYTES];
} Slot;

struct IgnoredTypes
{
	int32 source_id;
	int count;
	uint32 hashes[SLOTS];
	Slot slots[SLOTS];
};

static uint32
hash_of(Text type)
{
	return hash_bytes((const unsigned char *) type.data, type.length);
}

static Slot *
take_slot(IgnoredTypes *types, Text type, const char *reason)
{
	int index = 0;

	if (types->count < SLOTS)
		index = types->count++;
	else
	{
		for (int i = 1; i < SLOTS; i++)
			if (types->slots[i].weight < types->slots[index].weight)
				index = i;
		pfree(types->slots[index].reason);
	}

	Slot *slot = &types->slots[index];

	types->hashes[index] = hash_of(type);
	slot->events = 0;
	slot->reason = MemoryContextStrdup(TopMemoryContext, reason);
	slot->type_length = type.length;
	memcpy(slot->type, type.data, type.length);
	return slot;
}

static Text
kept_part(Text type)
{
	return type.data != NULL ? (Text){type.data, Min(type.length, TYPE_BYTES)} : text_of("");
}

IgnoredTypes *
ignored_load(int32 source_id)
{
	IgnoredTypes *types = MemoryContextAllocZero(TopMemoryContext, sizeof(IgnoredTypes));
	Rows rows = query_write("SELECT type, reason, events, weight FROM ranking._ignored"
	                        " WHERE board_id = $1 AND source_id = $2 ORDER BY slot",
	                        ARG_INT32(MyWorker->board->id), ARG_INT32(source_id));

	types->source_id = source_id;
	for (int64 row = 0; row < rows.count; row++)
	{
		Slot *slot = take_slot(types, kept_part(bytes_from_datum(rows_datum(rows, row, 0))),
		                       rows_string(rows, row, 1));

		slot->events = rows_int64(rows, row, 2);
		slot->weight = rows_int64(rows, row, 3);
	}
	return types;
}

void
ignored_note(IgnoredTypes *types, const Event *event)
{
	Text type = kept_part(event->type);
	uint32 hash = hash_of(type);
	Slot *slot = NULL;

	for (int i = 0; i < types->count && slot == NULL; i++)
		if (types->hashes[i] == hash &&
		    text_equal(type, (Text){types->slots[i].type, types->slots[i].type_length}) &&
		    strcmp(event->reason, types->slots[i].reason) == 0)
			slot = &types->slots[i];
	if (slot == NULL)
		slot = take_slot(types, type, event->reason);
	slot->events++;
	slot->weight++;
	slot->changed = true;
}

void
ignored_save(IgnoredTypes *types)
{
	for (int i = 0; i < types->count; i++)
	{
		Slot *slot = &types->slots[i];
		Text type = {slot->type, slot->type_length};

		if (!slot->changed)
			continue;
		slot->changed = false;
		query_write("INSERT INTO ranking._ignored VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
		            " ON CONFLICT (board_id, source_id, slot) DO UPDATE"
		            " SET type = $4, reason = $5, events = $6, weight = $7, last_seen_at = $8",
		            ARG_INT32(MyWorker->board->id), ARG_INT32(types->source_id), ARG_INT32(i),
		            ARG_BYTES(type), ARG_STRING(slot->reason), ARG_INT64(slot->events),
		            ARG_INT64(slot->weight), ARG_TIME(clock_now()));
	}
}

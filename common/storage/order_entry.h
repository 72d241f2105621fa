/*
 * An entry is one thing that a board remembers about its orders and rows, under a hashed key.
 *
 * Entries never change. One is withdrawn by adding its removal, and the two cancel when they meet,
 * so it does not matter where or in which order they are stored. Any thread may pack them.
 */
#ifndef RANKING_ORDER_ENTRY_H
#define RANKING_ORDER_ENTRY_H

#include "datatype/timestamp.h"

#include "common/base/packing.h"

typedef struct OrderKey
{
	uint8 bytes[12];
} OrderKey;

/* These numbers are stored. */
typedef enum OrderEntryKind
{
	ENTRY_ORDER,    /* an event that can be reversed, by its order's id */
	ENTRY_REVERSAL, /* likewise */
	ENTRY_ROW,      /* a row's versions, by its id */
	ENTRY_ALIAS     /* a row's key, by the key of its Kafka record */
} OrderEntryKind;

#define ENTRY_KINDS 4

/* The kept_from of an entry that never expires. */
#define KEPT_FOR_GOOD DT_NOEND

typedef struct OrderEntry
{
	OrderKey key;
	OrderEntryKind kind;
	bool is_removal;
	TimestampTz kept_from; /* order_retention runs from this time, which is stored in seconds */
	Text body;
} OrderEntry;

/* The scope keeps apart the ids of orders, for which it is 0, and those of each source's rows. */
extern OrderKey order_key_of(Text id, int32 scope, uint64 seed);

static inline bool
order_keys_equal(const OrderKey *a, const OrderKey *b)
{
	return memcmp(a, b, sizeof(OrderKey)) == 0;
}

extern void entry_append(ByteBuffer *buffer, const OrderEntry *entry);
extern void entry_append_removal(ByteBuffer *buffer, const OrderEntry *removed);

/* These read entries that have no version byte before them. A body points into what is read. */
extern Unpacker entries_open(Text entries);
extern bool entries_next(Unpacker *from, OrderEntry *entry);

/* Drops the removals that find their entries, with those entries. Returns how many are left. */
extern uint32 entries_cancel(OrderEntry *entries, uint32 count);

#endif

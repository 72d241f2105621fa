/*
 * The orders, reversals and versions of rows that one thread has read since the last commit. The
 * thread counts an order at once, but what a reversal or a version changes depends on what is
 * stored, so that is left to the main thread.
 */
#ifndef RANKING_ORDER_BUFFER_H
#define RANKING_ORDER_BUFFER_H

#include "nodes/pg_list.h"

#include "common/decode/event.h"
#include "common/storage/origin.h"
#include "worker/orders/row.h"

/* What a buffer hands to the commit. Its blocks come from the heap. */
typedef struct OrderChanges
{
	ByteBuffer entries; /* of orders and reversals */
	RowChange *rows;
	uint32 row_count;
	uint32 row_capacity;
	ByteBuffer row_events; /* those of each of the rows in turn */
} OrderChanges;

/* Set the board and the times, and zero the rest. */
typedef struct OrderBuffer
{
	const Board *board;
	TimestampTz now;
	TimestampTz minutes_from; /* these two are as in CountLimits */
	TimestampTz minutes_since;
	OrderChanges changes;
	ByteBuffer staged; /* entries whose events have yet to pass the check of ids */
	uint32 settled_bytes;
	ByteBuffer body;
} OrderBuffer;

/* For an event that has an order and is no row. Returns the size of its entry. */
extern uint32 order_buffer_stage(OrderBuffer *buffer, const Event *event);

/* For an order that is no row and counts nothing, so that its reversals take nothing either. */
extern void order_buffer_add_empty(OrderBuffer *buffer, const Event *event);

/* Keeps or drops the first staged entry. */
extern void order_buffer_settle(OrderBuffer *buffer, uint32 bytes, bool keeps);

/* A message of a source whose mapping has a row. */
typedef struct RowMessage
{
	const Origin *origin;
	Text key;
	bool from_table;
	bool only_if_known; /* it is passed over unless the board has a version of its row */
	bool shares_rows;   /* its events that have one row are one version together */
	const Event *events;
	int event_count;
} RowMessage;

/* The events' times must be settled. Returns the latest time of its versions, or DT_NOBEGIN. */
extern TimestampTz order_buffer_add_rows(OrderBuffer *buffer, const RowMessage *message);

extern bool order_buffer_is_full(const OrderBuffer *buffer);

/* On the main thread: empties it onto the end of a list of OrderChanges. */
extern List *order_buffer_take(OrderBuffer *buffer, List *changes);

extern void order_buffer_free(OrderBuffer *buffer);
extern void order_changes_free(OrderChanges *changes);

#endif

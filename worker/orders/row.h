/*
 * A row and its versions. Only the latest counts. An earlier one is kept if a replay could forget
 * those after it and leave it standing, which takes a version of an earlier day.
 */
#ifndef RANKING_ROW_H
#define RANKING_ROW_H

#include "common/scoring/zone.h"
#include "common/storage/order_entry.h"

#define MAX_ROW_VERSIONS 32

typedef struct RowVersion
{
	bool has_number;
	bool is_tombstone; /* it has the number of the version that it deleted */
	int32 partition;
	int64 offset;         /* -1 if the partition has since been read from an earlier place */
	int128 number;        /* the mapping's version */
	TimestampTz own_time; /* of its latest event, or else of its record */
	Text events;          /* packed KeptEvents; empty if it counts nothing */
} RowVersion;

typedef struct Row
{
	bool exists;
	bool from_table;
	bool has_alias;
	OrderKey alias; /* the key of its last record, where that is not the row's id */
	int32 source_id;
	uint32 reading;         /* see Origin */
	TimestampTz first_time; /* of its earliest record */
	int version_count;
	RowVersion versions[MAX_ROW_VERSIONS + 1]; /* the latest is last */
} Row;

typedef enum RowAction
{
	ROW_SET,    /* a version was read */
	ROW_DELETE, /* a tombstone was read, whose key is the change's alias */
	ROW_KEEP,   /* a table's row was read and rejected */
	ROW_SWEEP,  /* a table's row is gone, unless it has another reading by now */
	ROW_REWIND  /* a replay forgets the versions from the change's own_time on */
} RowAction;

typedef struct RowChange
{
	OrderKey key;
	OrderKey alias;
	RowAction action;
	int32 source_id;
	uint32 reading;
	bool from_table;
	bool has_alias;
	bool is_read_again; /* by a replay or a retry, so that later versions may be known already */
	bool is_new;        /* the row is known not to be stored */
	bool only_if_known;
	bool is_emptied; /* the mapping ignores it, and it names an order */
	TimestampTz record_time;
	RowVersion version;
} RowChange;

/* Makes it a row that does not exist. */
extern void row_clear(Row *row);
extern void row_apply(Row *row, const RowChange *change, const Zone *zone);

static inline Text
row_events(const Row *row)
{
	return row->version_count > 0 ? row->versions[row->version_count - 1].events : text_of("");
}

/* An unpacked row points into its body. */
extern void row_append(ByteBuffer *buffer, const Row *row);
extern void row_unpack(Text body, Row *row);

#endif

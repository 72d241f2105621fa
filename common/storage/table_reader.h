/*
 * Reads a source table's rows as messages, under the active snapshot. A message's key is the row's
 * primary key, and a row that is gone is a tombstone.
 *
 * Call these through attempt(), which releases the table's locks at once. They raise an ERROR
 * rather than wait for a lock, and also if the table no longer has the given shape. The shape must
 * not be newer than the snapshot.
 */
#ifndef RANKING_TABLE_READER_H
#define RANKING_TABLE_READER_H

#include "common/decode/message.h"
#include "common/storage/origin.h"
#include "common/storage/table_changes.h"
#include "common/storage/table_sources.h"

typedef struct TableRows
{
	int most; /* set this before reading */
	int count;
	int capacity;
	Size bytes;
	Message *messages;
	Origin *origins;
} TableRows;

typedef struct TableReader TableReader;

/* The rows go in the current memory context. */
extern TableReader *table_reader_open(int32 source_id, const TableShape *shape, TableRows *rows);
extern void table_reader_close(TableReader *reader);

/*
 * Looks up an entry's keys from this byte on, until the rows are full. Returns the byte that it has
 * reached.
 */
extern int table_reader_look_up(TableReader *reader, const TableChange *change, int from);

/* Scans from the leaf's position until the rows are full. Returns the next position, or SCANNED. */
extern int64 table_reader_scan(TableReader *reader, const TableLeaf *leaf);

#endif

/* What the catalogues say of a source's table, and how far the worker has scanned it. */
#ifndef RANKING_TABLE_SOURCES_H
#define RANKING_TABLE_SOURCES_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "common/decode/decoder.h"
#include "common/storage/origin.h"

/* The position of a scan that has ended. */
#define SCANNED (-1)

typedef struct TableColumn
{
	const char *name;
	Oid type;
} TableColumn;

/* The table itself, or one of its partitions. */
typedef struct TableLeaf
{
	Oid oid;
	Oid filenode;
	Oid primary_key;
	uint32 reading; /* see ranking._table_scan, as for the position */
	int64 position;
} TableLeaf;

typedef struct TableShape
{
	const char *name;
	const char *problem;       /* why it can't be read, in words that follow its name; or NULL */
	TimestampTz new_rows_from; /* these two are for the rows that a scan finds: see Origin */
	UntimedRow untimed;
	List *columns; /* a TableColumn for each that is read */
	int leaf_count;
	TableLeaf *leaves; /* in order of OID */
} TableShape;

/*
 * Describes the table as the active snapshot sees it, in the current context, without locking it.
 * With no decoder, all its columns are read. The positions are not filled in.
 */
extern TableShape table_shape_load(int32 source_id, const Decoder *decoder);

extern bool table_shapes_equal(const TableShape *a, const TableShape *b);

/* Returns NULL if it has no such leaf. */
extern TableLeaf *table_shape_leaf(const TableShape *shape, Oid oid);

/* A source that has no scans, not even finished ones, has no rows that the board remembers. */
extern bool table_has_scans(int32 source_id);

/*
 * Stores the readings that are new, and fills in every leaf's position. Returns whether there are
 * readings that have ended, whose rows must be taken back.
 */
extern bool table_scans_begin(int32 source_id, TableShape *shape);
extern void table_scan_save(int32 source_id, const TableLeaf *leaf);
extern void table_scans_forget_ended(int32 source_id, const TableShape *shape);

typedef enum TableFollowing
{
	TABLE_FOLLOWED,
	TABLE_NOT_FOLLOWED,
	TABLE_PERHAPS_FOLLOWED /* finding out would mean waiting for a lock */
} TableFollowing;

/*
 * Whether a source is of this table, or of one that it is a partition of, and is not dropped. It
 * needs no query scope, and sees the latest changes whatever the isolation level.
 */
extern TableFollowing table_source_follows(int32 source_id, int32 board_id, Relation table);

#endif

/*
 * The inbox and the log of changed rows are tables that backends append to, with rising ids, and
 * that the worker empties. Deleted rows stay in the index until a vacuum, so each search starts
 * from a floor.
 *
 * The floor can't simply follow the rows, since a transaction may commit a low id late. It rises to
 * an id only once every transaction has ended that was writing to the table when that id was the
 * newest. A writer must therefore lock the table before it draws an id.
 */
#ifndef RANKING_LOG_FLOOR_H
#define RANKING_LOG_FLOOR_H

#include "storage/lock.h"

typedef struct LogFloor
{
	const char *table;            /* in schema ranking */
	int64 (*last_drawn_id)(void); /* for anyone, committed or not */
	MemoryContext context;
	int64 id;         /* the reader has no row below it, and never will */
	int64 settled_id; /* no more rows can appear up to this */
	int64 noted_id;
	VirtualTransactionId *noted_writers; /* who may yet commit ids up to noted_id */
} LogFloor;

/* Returns the id of the owner's oldest row from this id on, or NO_ROW. */
typedef int64 (*OldestRow)(int32 owner, int64 from_id);

/* It keeps what it needs in the current context. */
extern LogFloor log_floor(const char *table, int64 (*last_drawn_id)(void));

/* Returns the id of the oldest row, or NO_ROW, and raises the floor towards it. */
extern int64 log_find_oldest(LogFloor *floor, OldestRow oldest_row, int32 owner);

#endif

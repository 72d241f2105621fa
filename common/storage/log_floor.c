/* Raises a log's floor as its writers end. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/storage/log_floor.h"
#include "common/storage/query.h"

LogFloor
log_floor(const char *table, int64 (*last_drawn_id)(void))
{
	return (LogFloor){
		.table = table, .last_drawn_id = last_drawn_id, .context = CurrentMemoryContext, .id = 1};
}

static bool
noted_writers_have_ended(const LogFloor *floor)
{
	for (VirtualTransactionId *writer = floor->noted_writers;
	     writer != NULL && VirtualTransactionIdIsValid(*writer); writer++)
		if (!VirtualXactLock(*writer, false))
			return false;
	return true;
}

static void
note_writers(LogFloor *floor, int64 newest)
{
	MemoryContext caller = MemoryContextSwitchTo(floor->context);
	LOCKTAG table;

	if (floor->noted_writers != NULL)
		pfree(floor->noted_writers);
	SET_LOCKTAG_RELATION(table, MyDatabaseId, extension_table(floor->table));
	floor->noted_writers = GetLockConflicts(&table, ShareLock, NULL);
	floor->noted_id = newest;
	MemoryContextSwitchTo(caller);
}

/* Returns an id up to which no more rows can appear, or 0 if no new such id is known yet. */
static int64
settled_id(LogFloor *floor, int64 newest)
{
	int64 earlier = floor->noted_id;

	if (!noted_writers_have_ended(floor))
		return 0;
	if (newest != floor->noted_id)
		note_writers(floor, newest);
	return noted_writers_have_ended(floor) ? floor->noted_id : earlier;
}

int64
log_find_oldest(LogFloor *floor, OldestRow oldest_row, int32 owner)
{
	int64 drawn = floor->last_drawn_id();

	if (drawn < floor->id)
		return NO_ROW;

	int64 settled = settled_id(floor, drawn);
	int64 oldest = oldest_row(owner, floor->id);

	floor->settled_id = Max(floor->settled_id, settled);
	floor->id = Max(floor->id, Min(oldest, settled + 1));
	return oldest;
}

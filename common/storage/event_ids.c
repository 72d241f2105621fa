/*
 * Reads and writes ranking._event_ids. A row is a version byte and fingerprints.
 *
 * In format 2, ten bytes of a fingerprint identify the event, and two are a hash of its measures,
 * or zero for any. In format 1 all twelve identify it, of which the first ten are the same.
 */
#include "postgres.h"

#include "common/base/packing.h"
#include "common/storage/event_ids.h"
#include "common/storage/query.h"

#define IDS_VERSION 2
#define IDENTITY_BYTES 10

/* A row is copied several times on its way to the table, and a small one stays in the cache. */
#define MAX_ROW_BYTES (8000 * FINGERPRINT_BYTES)

void
event_ids_save(const Board *board, Text ids, TimestampTz day_start, TimestampTz counted_at)
{
	for (int saved = 0; saved < ids.length; saved += MAX_ROW_BYTES)
	{
		bytea *row = pack_versioned(
			IDS_VERSION, (Text){ids.data + saved, Min(ids.length - saved, MAX_ROW_BYTES)});

		query_fresh("INSERT INTO ranking._event_ids (board_id, day_start, counted_at, fingerprints)"
		            " VALUES ($1, $2, $3, $4)",
		            ARG_INT32(board->id), ARG_TIME(day_start), ARG_TIME(counted_at),
		            ARG(BYTEAOID, PointerGetDatum(row)));
		pfree(row);
	}
}

List *
event_ids_after(const Board *board, int64 id)
{
	Rows rows = query_fresh(
		"SELECT id, day_start, counted_at, octet_length(fingerprints), fingerprints"
		"  FROM ranking._event_ids WHERE board_id = $1 AND id > $2 ORDER BY id LIMIT 1000",
		ARG_INT32(board->id), ARG_INT64(id));
	List *found = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		IdRow *row = palloc(sizeof(IdRow));

		*row = (IdRow){.id = rows_int64(rows, i, 0),
		               .day_start = rows_time(rows, i, 1),
		               .counted_at = rows_time(rows, i, 2),
		               .count = rows_int32(rows, i, 3) / FINGERPRINT_BYTES,
		               .packed = rows_datum(rows, i, 4)};
		found = lappend(found, row);
	}
	return found;
}

/* The last two bytes of an identity are never both zero, which marks an empty slot of the set. */
static Text
from_format_1(Text ids)
{
	uint8 *copy = memcpy(palloc(ids.length), ids.data, ids.length);

	for (uint8 *id = copy; id < copy + ids.length; id += FINGERPRINT_BYTES)
	{
		if (id[IDENTITY_BYTES - 2] == 0 && id[IDENTITY_BYTES - 1] == 0)
			memset(id + IDENTITY_BYTES - 2, 0xff, 2);
		memset(id + IDENTITY_BYTES, 0, FINGERPRINT_BYTES - IDENTITY_BYTES);
	}
	return (Text){(const char *) copy, ids.length};
}

Text
event_ids_of(const IdRow *row)
{
	Text packed = bytes_from_datum(row->packed);
	int version = packed.length > 0 && packed.data[0] == 1 ? 1 : IDS_VERSION;
	Unpacker from = unpack_begin(packed, version, "event ids");
	Text ids = unpack_bytes(&from, (uint64) row->count * FINGERPRINT_BYTES);

	if (from.next != from.end)
		unpack_fail(&from);
	return version == 1 ? from_format_1(ids) : ids;
}

void
event_ids_delete(const Board *board, int64 after, int64 through)
{
	query_fresh("DELETE FROM ranking._event_ids WHERE board_id = $1 AND id > $2 AND id <= $3",
	            ARG_INT32(board->id), ARG_INT64(after), ARG_INT64(through));
}

void
event_ids_merge(const Board *board, const List *rows)
{
	const IdRow *first = linitial(rows);
	const IdRow *last = llast(rows);
	ByteBuffer ids = {CurrentMemoryContext};
	TimestampTz counted_at = DT_NOBEGIN;
	ListCell *cell;

	foreach (cell, rows)
	{
		const IdRow *row = lfirst(cell);
		Text more = event_ids_of(row);

		Assert(row->day_start == last->day_start);
		buffer_add(&ids, more.data, more.length);
		counted_at = Max(counted_at, row->counted_at);
	}
	event_ids_delete(board, first->id - 1, last->id - 1);
	query_fresh("UPDATE ranking._event_ids SET fingerprints = $3, counted_at = $4"
	            " WHERE board_id = $1 AND id = $2",
	            ARG_INT32(board->id), ARG_INT64(last->id),
	            ARG(BYTEAOID, PointerGetDatum(pack_versioned(IDS_VERSION, buffer_text(&ids)))),
	            ARG_TIME(counted_at));
}

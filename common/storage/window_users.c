/*
 * Reads and writes ranking._window_users. A row, in format 1, is a version byte and the records of
 * worker/count/user_set.c.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/base/packing.h"
#include "common/storage/query.h"
#include "common/storage/window_users.h"

#define USERS_VERSION 1

/* A row is copied several times on its way to the table, and a small one stays in the cache. */
#define MAX_ROW_BYTES (9600 * USER_RECORD_BYTES)

#define ROWS_READ_AT_ONCE 200
#define ROWS_DELETED_AT_ONCE 200

/* Live traffic leaves a small row every two seconds. Those that last are merged. */
#define SMALL_ROW_BYTES 500
#define ROWS_MERGED_AT_ONCE 2000

/* Finding a row takes about as long as adding this many bytes of records to a set. */
#define ROW_COST 200

static void
save_records(const Board *board, const WindowCounts *counts, bool lasting, Text records)
{
	for (int saved = 0; saved < records.length; saved += MAX_ROW_BYTES)
	{
		int bytes = Min(records.length - saved, MAX_ROW_BYTES);
		bytea *row = pack_versioned(USERS_VERSION, (Text){records.data + saved, bytes});

		query_fresh("INSERT INTO ranking._window_users (board_id, lasting, start, period, records)"
		            " VALUES ($1, $2, $3, $4, $5)",
		            ARG_INT32(board->id), ARG_BOOL(lasting), ARG_TIME(counts->start),
		            ARG_STRING(period_name(counts->unit)), ARG(BYTEAOID, PointerGetDatum(row)));
		pfree(row);
	}
}

/* The day's time is rounded up to a minute, so that its row is seldom written. */
void
window_users_save(const Board *board, const WindowCounts *counts, TimestampTz counted_at)
{
	Window day = window_at(board->zone, PERIOD_DAY, counts->start);

	save_records(board, counts, false, counts->users);
	save_records(board, counts, true, counts->lasting_users);
	query_fresh(
		"INSERT INTO ranking._user_day (board_id, start, ends, quiet_from)"
		" SELECT $1, $2, $3, $4 WHERE NOT EXISTS ("
		"     SELECT FROM ranking._user_day WHERE board_id = $1 AND start = $2 AND quiet_from >= $4)"
		" ON CONFLICT (board_id, start) DO UPDATE SET quiet_from = $4",
		ARG_INT32(board->id), ARG_TIME(day.start), ARG_TIME(day.end),
		ARG_TIME(Max(day.end, (counted_at / USECS_PER_MINUTE + 1) * USECS_PER_MINUTE)));
}

int64
window_users_bytes(const Board *board, Window day)
{
	Rows rows = query_fresh(
		"SELECT sum(octet_length(records)) FROM ranking._window_users"
		" WHERE board_id = $1 AND lasting IN (false, true) AND start >= $2 AND start < $3",
		ARG_INT32(board->id), ARG_TIME(day.start), ARG_TIME(day.end));

	return rows_int64(rows, 0, 0);
}

static void
visit_row(Datum row, int64 *budget, UserVisitor visit, void *context)
{
	bytea *packed = DatumGetByteaPCopy(row);
	Unpacker from = unpack_begin(bytes_from_datum(PointerGetDatum(packed)), USERS_VERSION, "users");
	Text records = unpack_bytes(&from, from.end - from.next);

	if (records.length % USER_RECORD_BYTES != 0)
		unpack_fail(&from);
	CHECK_FOR_INTERRUPTS();
	visit(records, context);
	*budget -= records.length + ROW_COST;
	pfree(packed);
}

/* The first pass reads the ordinary users, and the second the lasting ones. */
bool
window_users_read(const Board *board, Window window, UserCursor *cursor, int64 *budget,
                  UserVisitor visit, void *context)
{
	while (cursor->pass < 2)
	{
		Rows rows = query_fresh(
			"SELECT start, id, records FROM ranking._window_users"
			" WHERE board_id = $1 AND lasting = $2 AND (start, id) > ($3, $4) AND start >= $3 AND start < $5"
			"   AND ($6 = 'day' OR period IN ($6, '5m'))"
			" ORDER BY start, id LIMIT $7",
			ARG_INT32(board->id), ARG_BOOL(cursor->pass == 1),
			ARG_TIME(cursor->id == 0 ? window.start : cursor->start), ARG_INT64(cursor->id),
			ARG_TIME(window.end), ARG_STRING(period_name(window.period)),
			ARG_INT32(*budget > 0 ? ROWS_READ_AT_ONCE : 1));
		int64 found = rows.count;
		int64 read = 0;

		for (; read<found && * budget> 0; read++)
		{
			visit_row(rows_datum(rows, read, 2), budget, visit, context);
			*cursor =
				(UserCursor){cursor->pass, rows_time(rows, read, 0), rows_int64(rows, read, 1)};
		}
		rows_free(rows);
		if (read < found)
			return false;
		if (found < ROWS_READ_AT_ONCE)
			*cursor = (UserCursor){cursor->pass + 1};
	}
	return true;
}

static bool
delete_some(const Board *board, bool lasting, TimestampTz from, TimestampTz until)
{
	return query_fresh(
			   "DELETE FROM ranking._window_users WHERE ctid = ANY (ARRAY("
			   "    SELECT ctid FROM ranking._window_users"
			   "     WHERE board_id = $1 AND lasting = $2 AND start >= $3 AND start < $4 LIMIT $5))",
			   ARG_INT32(board->id), ARG_BOOL(lasting), ARG_TIME(from), ARG_TIME(until),
			   ARG_INT32(ROWS_DELETED_AT_ONCE))
	           .count == ROWS_DELETED_AT_ONCE;
}

/* No window of the day may be half read, which is so if the day has no held counts. */
static bool
merge_some_lasting(const Board *board, TimestampTz from, TimestampTz until)
{
	Rows merged = query_fresh(
		"WITH small AS ("
		"    DELETE FROM ranking._window_users WHERE ctid = ANY (ARRAY("
		"        SELECT ctid FROM ranking._window_users"
		"         WHERE board_id = $1 AND lasting AND start >= $2 AND start < $3 AND length(records) < $4"
		"         ORDER BY start LIMIT $5))"
		"    RETURNING start, period, substr(records, 1, 1) AS version, substr(records, 2) AS records),"
		" merged AS ("
		"    INSERT INTO ranking._window_users (board_id, lasting, start, period, records)"
		"    SELECT $1, true, start, period, version || string_agg(records, '')"
		"      FROM small GROUP BY start, period, version)"
		" SELECT count(*) = $5 FROM small",
		ARG_INT32(board->id), ARG_TIME(from), ARG_TIME(until), ARG_INT32(SMALL_ROW_BYTES),
		ARG_INT32(ROWS_MERGED_AT_ONCE));

	return rows_bool(merged, 0, 0);
}

bool
window_users_forget_some(const Board *board, TimestampTz horizon)
{
	Rows oldest = query_fresh("SELECT coalesce(min(start), 'infinity') FROM ranking._window"
	                          " WHERE board_id = $1 AND period = 'day'",
	                          ARG_INT32(board->id));
	TimestampTz totals_from = rows_time(oldest, 0, 0);

	if (delete_some(board, true, DT_NOBEGIN, totals_from))
		return true;

	Rows day = query_fresh(
		"SELECT start, ends FROM ranking._user_day d"
		" WHERE board_id = $1 AND (quiet_from <= $2 OR start < $3) AND NOT EXISTS ("
		"       SELECT FROM ranking._held_counts WHERE board_id = $1 AND start >= d.start AND start < d.ends)"
		" ORDER BY start LIMIT 1",
		ARG_INT32(board->id), ARG_TIME(horizon), ARG_TIME(totals_from));

	if (day.count == 0)
		return false;

	TimestampTz start = rows_time(day, 0, 0);
	TimestampTz end = rows_time(day, 0, 1);

	if (!delete_some(board, false, start, end) && !merge_some_lasting(board, start, end))
		query_fresh("DELETE FROM ranking._user_day WHERE board_id = $1 AND start = $2",
		            ARG_INT32(board->id), ARG_TIME(start));
	return true;
}

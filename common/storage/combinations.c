/*
 * Reads and writes ranking._combinations and ranking._overflow.
 *
 * The packed format, version 1, is a version byte and then combinations, each after its length.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "common/storage/combinations.h"
#include "common/storage/query.h"

#define COMBINATIONS_VERSION 1

void
combinations_visit(const Board *board, TimestampTz day, CombinationVisitor visit, void *context)
{
	Rows rows = query_fresh("SELECT combinations FROM ranking._combinations"
	                        " WHERE board_id = $1 AND day_start = $2",
	                        ARG_INT32(board->id), ARG_TIME(day));

	for (int64 i = 0; i < rows.count; i++)
	{
		bytea *packed = DatumGetByteaPCopy(rows_datum(rows, i, 0));
		Unpacker from = unpack_begin(bytes_from_datum(PointerGetDatum(packed)),
		                             COMBINATIONS_VERSION, "combinations");

		while (from.next != from.end)
			visit(unpack_text(&from), context);
		pfree(packed);
	}
	rows_free(rows);
}

void
combinations_append(ByteBuffer *packed, Text combination)
{
	if (packed->length == 0)
		buffer_add(packed, &(uint8){COMBINATIONS_VERSION}, 1);
	buffer_add_text(packed, combination);
}

void
combinations_save(const Board *board, TimestampTz day, int32 known_before, Text packed)
{
	Datum bytes = bytes_to_datum(packed);

	query_fresh(
		"INSERT INTO ranking._combinations (board_id, day_start, known_before, combinations)"
		" VALUES ($1, $2, $3, $4)",
		ARG_INT32(board->id), ARG_TIME(day), ARG_INT32(known_before), ARG(BYTEAOID, bytes));
	pfree(DatumGetPointer(bytes));
}

void
overflow_save(const Board *board, Overflow overflow)
{
	query_fresh("INSERT INTO ranking._overflow (board_id, day_start, attribute_id, noticed_at)"
	            " VALUES ($1, $2, $3, $4) ON CONFLICT (board_id, day_start)"
	            " DO UPDATE SET attribute_id = $3, noticed_at = $4",
	            ARG_INT32(board->id), ARG_TIME(overflow.day), ARG_INT32(overflow.attribute_id),
	            ARG_TIME(overflow.noticed_at));
	CacheInvalidateRelcacheByRelid(extension_table("_board"));
}

Overflow
overflow_load_latest(const Board *board)
{
	Rows rows = query_active(
		"SELECT o.day_start, a.id::int, o.noticed_at FROM ranking._overflow o"
		"  JOIN ranking._attribute a ON a.board_id = o.board_id AND a.id = o.attribute_id"
		" WHERE o.board_id = $1 AND a.name IS NOT NULL ORDER BY o.noticed_at DESC LIMIT 1",
		ARG_INT32(board->id));

	if (rows.count == 0)
		return (Overflow){0};
	return (Overflow){rows_time(rows, 0, 0), rows_int32(rows, 0, 1), rows_time(rows, 0, 2)};
}

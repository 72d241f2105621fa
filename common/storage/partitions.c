/* Reads and writes ranking._partition, ranking._partition_day and ranking._gap. */
#include "postgres.h"

#include "common/storage/partitions.h"
#include "common/storage/query.h"

#define ARG_OFFSET(offset) ((offset) == NO_OFFSET ? ARG_NULL(INT8OID) : ARG_INT64(offset))

static RecordMark
mark_in(Rows rows, int64 row, int column)
{
	return (RecordMark){rows_null(rows, row, column) ? NO_OFFSET : rows_int64(rows, row, column),
	                    rows_int64(rows, row, column + 1)};
}

List *
partitions_load(int32 source_id)
{
	Rows rows = query_fresh(
		"SELECT partition, next_offset, end_offset, last_offset, last_fingerprint, last_time,"
		"       start_offset, first_offset, first_fingerprint, reread_until, reread_from, error,"
		"       (SELECT coalesce(max(day_start), '-infinity') FROM ranking._partition_day d"
		"        WHERE (d.source_id, d.partition) = (p.source_id, p.partition)),"
		"       coalesce(topic_id, '')"
		" FROM ranking._partition p WHERE source_id = $1 ORDER BY partition",
		ARG_INT32(source_id));
	List *partitions = NIL;

	for (int64 row = 0; row < rows.count; row++)
	{
		StoredPartition *partition = palloc(sizeof(StoredPartition));

		*partition = (StoredPartition){
			.position = {.source_id = source_id,
		                 .partition = rows_int32(rows, row, 0),
		                 .next_offset = rows_int64(rows, row, 1),
		                 .end_offset = rows_int64(rows, row, 2),
		                 .last = mark_in(rows, row, 3),
		                 .last_time = rows_time(rows, row, 5)},
			.start_offset = rows_int64(rows, row, 6),
			.first = mark_in(rows, row, 7),
			.reread_until = rows_int64(rows, row, 9),
			.reread_from = rows_time(rows, row, 10),
			.error = rows_string(rows, row, 11),
			.latest_day = rows_time(rows, row, 12),
		};
		strlcpy(partition->topic_id, rows_string(rows, row, 13), TOPIC_ID_BYTES);
		partitions = lappend(partitions, partition);
	}
	return partitions;
}

void
partition_save(const StoredPartition *partition)
{
	query_fresh(
		"INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset,"
		"    end_offset, first_offset, first_fingerprint, error, topic_id)"
		" VALUES ($1, $2, $3, $3, $3, $4, $5, $6, nullif($7, ''))"
		" ON CONFLICT (source_id, partition) DO UPDATE"
		" SET first_offset = $4, first_fingerprint = $5, error = $6, topic_id = nullif($7, '')",
		ARG_INT32(partition->position.source_id), ARG_INT32(partition->position.partition),
		ARG_INT64(partition->start_offset), ARG_OFFSET(partition->first.offset),
		ARG_INT64(partition->first.fingerprint),
		partition->error ? ARG_STRING(partition->error) : ARG_NULL(TEXTOID),
		ARG_STRING(partition->topic_id));
}

void
partition_save_position(const ReadPosition *position)
{
	Rows saved =
		query_fresh("UPDATE ranking._partition SET next_offset = $3, end_offset = greatest($3, $4),"
	                "       last_offset = $5, last_fingerprint = $6, last_time = $7"
	                " WHERE source_id = $1 AND partition = $2 AND next_offset <= $3",
	                ARG_INT32(position->source_id), ARG_INT32(position->partition),
	                ARG_INT64(position->next_offset), ARG_INT64(position->end_offset),
	                ARG_OFFSET(position->last.offset), ARG_INT64(position->last.fingerprint),
	                ARG_TIME(position->last_time));

	if (saved.count != 1)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the offset of partition %d was moved by another process", position->partition));
}

void
partition_save_day(int32 source_id, int32 partition, int64 offset, TimestampTz at)
{
	rows_free(query_fresh("SELECT ranking._note_counted($1, $2, $3, $4)", ARG_INT32(source_id),
	                      ARG_INT32(partition), ARG_INT64(offset), ARG_TIME(at)));
}

void
gap_save(const Gap *gap)
{
	query_fresh(
		"INSERT INTO ranking._gap (source_id, partition, first_offset, last_offset, noticed_at)"
		" VALUES ($1, $2, $3, $4, $5)",
		ARG_INT32(gap->source_id), ARG_INT32(gap->partition), ARG_INT64(gap->first_offset),
		ARG_INT64(gap->last_offset), ARG_TIME(gap->noticed_at));
}

bool
gap_load_latest(const Board *board, Gap *gap)
{
	Rows rows =
		query_active("SELECT source_id, partition, first_offset, last_offset, noticed_at"
	                 " FROM ranking._gap JOIN ranking._source s ON s.id = source_id"
	                 " WHERE board_id = $1 AND NOT dropped ORDER BY noticed_at DESC LIMIT 1",
	                 ARG_INT32(board->id));

	if (rows.count > 0)
		*gap = (Gap){.source_id = rows_int32(rows, 0, 0),
		             .partition = rows_int32(rows, 0, 1),
		             .first_offset = rows_int64(rows, 0, 2),
		             .last_offset = rows_int64(rows, 0, 3),
		             .noticed_at = rows_time(rows, 0, 4)};
	return rows.count > 0;
}

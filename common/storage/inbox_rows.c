/* Reads and deletes the rows of ranking._inbox. */
#include "postgres.h"

#include "utils/array.h"

#include "common/base/arrays.h"
#include "common/storage/inbox_rows.h"
#include "common/storage/query.h"

#define TAKEN_MESSAGES 20000
#define TAKEN_BYTES (4 * 1024 * 1024)

#define PEEKED_MESSAGES 5000

#define UNTRANSFORMED                                                                              \
	" (source_id IS NULL OR source_id NOT IN"                                                      \
	"  (SELECT s.id FROM ranking._source s WHERE transform IS NOT NULL AND NOT dropped))"

#define MESSAGE_BYTES                                                                              \
	" coalesce(octet_length(payload), 0) + coalesce(octet_length(key), 0)"                         \
	" + coalesce(pg_column_size(headers), 0)"

#define COLUMNS                                                                                     \
	" coalesce(record_time, '-infinity'), payload, source_id, partition, \"offset\", key, headers," \
	" only_events, coalesce(counts_from, '-infinity'), coalesce(counts_until, 'infinity'),"         \
	" rejections, id"

enum
{
	RECORD_TIME,
	PAYLOAD,
	SOURCE_ID,
	PARTITION,
	OFFSET,
	KEY,
	HEADERS,
	ONLY_EVENTS,
	COUNTS_FROM,
	COUNTS_UNTIL,
	REJECTIONS,
	ID
};

static Text
bytes_at(Rows rows, int64 row, int column)
{
	return rows_null(rows, row, column) ? (Text){0}
	                                    : bytes_from_datum(rows_datum(rows, row, column));
}

/* Takes a list of one header after another. */
static int
get_headers(void *list, const Header **headers)
{
	*headers = linitial((List *) list);
	return list_length(list);
}

static void
add_headers(Message *message, ArrayType *array)
{
	Datum *parts;
	bool *nulls;
	int count;

	deconstruct_array(array, BYTEAOID, -1, false, TYPALIGN_INT, &parts, &nulls, &count);

	Header *headers = palloc0(count / 2 * sizeof(Header));

	for (int i = 0; i + 1 < count; i += 2)
	{
		headers[i / 2].name = bytes_from_datum(parts[i]);
		if (!nulls[i + 1])
			headers[i / 2].value = bytes_from_datum(parts[i + 1]);
		message->context = lappend(message->context, &headers[i / 2]);
		message->get_headers = get_headers;
	}
}

static Message
message_at(Rows rows, int64 row)
{
	Message message = {.payload = bytes_at(rows, row, PAYLOAD), .key = bytes_at(rows, row, KEY)};

	if (!rows_null(rows, row, HEADERS))
		add_headers(&message, DatumGetArrayTypeP(rows_datum(rows, row, HEADERS)));
	return message;
}

static Origin
origin_at(Rows rows, int64 row)
{
	Origin origin = {.source_id = rows_int32(rows, row, SOURCE_ID),
	                 .partition = rows_int32(rows, row, PARTITION),
	                 .offset = rows_int64(rows, row, OFFSET),
	                 .record_time = rows_time(rows, row, RECORD_TIME),
	                 .counts_from = rows_time(rows, row, COUNTS_FROM),
	                 .counts_until = rows_time(rows, row, COUNTS_UNTIL)};

	origin.is_retry = origin.source_id != RECORD_SOURCE;
	if (!rows_null(rows, row, ONLY_EVENTS))
	{
		ArrayType *positions = DatumGetArrayTypeP(rows_datum(rows, row, ONLY_EVENTS));

		origin.only_events = (int32 *) ARR_DATA_PTR(positions);
		origin.only_event_count = ArrayGetNItems(ARR_NDIM(positions), ARR_DIMS(positions));
	}
	return origin;
}

/* A row of record() has a message on each line. */
static InboxMessages
messages_in(Rows rows)
{
	InboxMessages taken = {0};
	uint32 message_room = 0;
	uint32 origin_room = 0;
	uint32 id_room = 0;

	for (int64 row = 0; row < rows.count; row++)
	{
		Message message = message_at(rows, row);
		Origin origin = origin_at(rows, row);
		Text rest = origin.source_id == RECORD_SOURCE ? message.payload : (Text){0};

		taken.retries = retries_add(
			taken.retries, (SourceRetry){origin.source_id, rows_int32(rows, row, REJECTIONS)});
		do
		{
			uint32 count = ++taken.count;

			if (rest.data != NULL)
				message.payload = text_take_piece(&rest, '\n');
			array_reserve(CurrentMemoryContext, taken.messages, message_room, count);
			array_reserve(CurrentMemoryContext, taken.origins, origin_room, count);
			array_reserve(CurrentMemoryContext, taken.ids, id_room, count);
			taken.messages[count - 1] = message;
			taken.origins[count - 1] = origin;
			taken.ids[count - 1] = rows_int64(rows, row, ID);
		} while (rest.data != NULL);
	}
	return taken;
}

InboxMessages
inbox_take(const Board *board, int64 from_id)
{
	return messages_in(query_fresh(
		"WITH oldest AS (SELECT id," MESSAGE_BYTES " AS bytes FROM ranking._inbox"
		"                WHERE board_id = $1 AND id >= $2 AND" UNTRANSFORMED
		" ORDER BY id LIMIT $3),"
		" sized AS (SELECT id, sum(bytes) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - bytes AS ahead"
		"           FROM oldest),"
		" taken AS (DELETE FROM ranking._inbox WHERE board_id = $1 AND id >= $2 AND" UNTRANSFORMED
		"           AND id <= (SELECT max(id) FROM sized WHERE ahead < $4) RETURNING *)"
		" SELECT" COLUMNS " FROM taken ORDER BY id",
		ARG_INT32(board->id), ARG_INT64(from_id), ARG_INT32(TAKEN_MESSAGES),
		ARG_INT32(TAKEN_BYTES)));
}

InboxMessages
inbox_peek(const Board *board, int32 source_id, int64 from_id)
{
	return messages_in(query_fresh(
		"WITH oldest AS (SELECT *," MESSAGE_BYTES " AS bytes FROM ranking._inbox"
		"                WHERE board_id = $1 AND id >= $2 AND source_id = $5 ORDER BY id LIMIT $3),"
		" sized AS (SELECT *, sum(bytes) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - bytes AS ahead"
		"           FROM oldest)"
		" SELECT" COLUMNS " FROM sized WHERE ahead < $4 ORDER BY id",
		ARG_INT32(board->id), ARG_INT64(from_id), ARG_INT32(PEEKED_MESSAGES),
		ARG_INT32(TAKEN_BYTES), ARG_INT32(source_id)));
}

InboxMessages
inbox_take_peeked(const Board *board, const int64 *ids, int count)
{
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[i] = Int64GetDatum(ids[i]);

	ArrayType *array =
		construct_array(elements, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
	Rows rows = query_fresh(
		"WITH taken AS (DELETE FROM ranking._inbox WHERE board_id = $1 AND id = ANY ($2) RETURNING *)"
		" SELECT" COLUMNS " FROM taken ORDER BY id",
		ARG_INT32(board->id), ARG(INT8ARRAYOID, PointerGetDatum(array)));

	if (rows.count != count)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("messages were taken from the inbox by another process"));
	return messages_in(rows);
}

int64
inbox_oldest_id(int32 board_id, int64 from_id)
{
	Rows rows = query_fresh("SELECT id FROM ranking._inbox WHERE board_id = $1 AND id >= $2"
	                        " AND" UNTRANSFORMED " ORDER BY id LIMIT 1",
	                        ARG_INT32(board_id), ARG_INT64(from_id));

	return rows.count > 0 ? rows_int64(rows, 0, 0) : NO_ROW;
}

int64
inbox_last_drawn_id(void)
{
	Oid sequence = extension_table("_inbox_id_seq");

	return rows_int64(query_active("SELECT pg_sequence_last_value($1)",
	                               ARG(REGCLASSOID, ObjectIdGetDatum(sequence))),
	                  0, 0);
}

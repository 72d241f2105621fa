/* What the consumer knows of each topic and partition, and the part of it that is stored. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "worker/kafka/topics.h"
#include "worker/worker.h"

/* How long a gap keeps its board degraded. */
#define GAP_TROUBLE_MS (60 * 60 * 1000)

#define ARG_OFFSET(offset) ((offset) == NO_OFFSET ? ARG_NULL(INT8OID) : ARG_INT64(offset))
#define ARG_PARTITION(p) ARG_INT32((p)->topic->source->id), ARG_INT32((p)->id)

typedef struct Day
{
	const Partition *partition;
	TimestampTz start;
	int64 first_offset;
} Day;

typedef struct Gap
{
	const Partition *partition;
	int64 first_offset;
	int64 last_offset;
} Gap;

List *all_topics;
List *all_partitions;

static List *new_days;
static List *new_gaps;
static char gap_text[TROUBLE_BYTES];
static TimestampTz gap_noticed_at;

static void *
append_new(List **list, Size size)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	*list = lappend(*list, palloc0(size));
	MemoryContextSwitchTo(previous);
	return llast(*list);
}

Partition *
partition_add(Topic *topic, int64 start_offset)
{
	Partition *partition = append_new(&all_partitions, sizeof(Partition));
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	*partition = (Partition){
		.topic = topic,
		.id = list_length(topic->partitions),
		.start_offset = start_offset,
		.next_offset = start_offset,
		.end_offset = start_offset,
		.first.offset = NO_OFFSET,
		.last.offset = NO_OFFSET,
		.last_time = DT_NOBEGIN,
		.reread_from = DT_NOBEGIN,
		.stored_offset = NO_OFFSET,
		.changed = true,
		.counted_until = DT_NOBEGIN + 1,
		.surveyed_end = PG_INT64_MAX,
		.sync_end = NO_OFFSET,
	};
	topic->partitions = lappend(topic->partitions, partition);
	MemoryContextSwitchTo(previous);
	return partition;
}

static Landmark
landmark_in(Rows rows, int64 row, int column)
{
	return (Landmark){rows_null(rows, row, column) ? NO_OFFSET : rows_int64(rows, row, column),
	                  rows_int64(rows, row, column + 1)};
}

static void
load_partitions(Topic *topic)
{
	Rows rows = query_read(
		"SELECT start_offset, next_offset, end_offset, first_offset, first_fingerprint,"
		"       last_offset, last_fingerprint, last_time, reread_until, reread_from, error,"
		"       (SELECT max(day_start) FROM ranking._partition_day d"
		"        WHERE (d.source_id, d.partition) = (p.source_id, p.partition)), topic_id"
		" FROM ranking._partition p WHERE source_id = $1 ORDER BY partition",
		ARG_INT32(topic->source->id));

	for (int64 row = 0; row < rows.count; row++)
	{
		Partition *partition = partition_add(topic, rows_int64(rows, row, 0));

		partition->next_offset = partition->stored_offset = rows_int64(rows, row, 1);
		partition->end_offset = rows_int64(rows, row, 2);
		partition->first = landmark_in(rows, row, 3);
		partition->last = landmark_in(rows, row, 5);
		partition->last_time = rows_time(rows, row, 7);
		partition->reread_until = rows_int64(rows, row, 8);
		partition->reread_from = rows_time(rows, row, 9);
		if (!rows_null(rows, row, 10))
			partition->error = MemoryContextStrdup(TopMemoryContext, rows_string(rows, row, 10));
		if (!rows_null(rows, row, 11))
			partition->counted_until =
				window_at(MyWorker->board->zone, PERIOD_DAY, rows_time(rows, row, 11)).end;
		if (!rows_null(rows, row, 12))
			strlcpy(partition->topic_id, rows_string(rows, row, 12), TOPIC_ID_BYTES);
		partition->changed = false;
	}
}

static void
remember_gap(const char *topic, int32 partition, int64 first, int64 last, TimestampTz noticed_at)
{
	snprintf(gap_text, sizeof(gap_text),
	         "Kafka deleted offsets %lld to %lld of partition %d of topic \"%s\" before they were "
	         "read; see ranking.gaps, and lengthen the topic's retention",
	         (long long) first, (long long) last, partition, topic);
	gap_noticed_at = noticed_at;
}

static void
load_latest_gap(void)
{
	Rows rows = query_read("SELECT topic, partition, first_offset, last_offset, noticed_at"
	                       " FROM ranking._gap JOIN ranking._source s ON s.id = source_id"
	                       " WHERE board_id = $1 AND NOT dropped ORDER BY noticed_at DESC LIMIT 1",
	                       ARG_INT32(MyWorker->board->id));

	if (rows.count > 0)
		remember_gap(rows_string(rows, 0, 0), rows_int32(rows, 0, 1), rows_int64(rows, 0, 2),
		             rows_int64(rows, 0, 3), rows_time(rows, 0, 4));
}

void
topics_load(void)
{
	ListCell *cell;

	foreach (cell, sources_of_kafka())
	{
		Source *source = lfirst(cell);
		Topic *topic = append_new(&all_topics, sizeof(Topic));
		Rows start =
			query_read("SELECT start_time FROM ranking._source WHERE id = $1 AND start = 'time'",
		               ARG_INT32(source->id));

		topic->source = source;
		topic->start_time = start.count > 0 ? rows_time(start, 0, 0) : DT_NOBEGIN;
		load_partitions(topic);
	}
	load_latest_gap();
}

void
partition_note_day(Partition *partition, int64 offset, TimestampTz at)
{
	Window window = window_at(MyWorker->board->zone, PERIOD_DAY, at);

	*(Day *) append_new(&new_days, sizeof(Day)) = (Day){partition, window.start, offset};
	partition->counted_until = window.end;
}

void
partition_note_gap(Partition *partition, int64 until)
{
	Gap *gap = append_new(&new_gaps, sizeof(Gap));

	*gap = (Gap){partition, partition->next_offset, until - 1};
	remember_gap(partition->topic->source->topic, partition->id, gap->first_offset,
	             gap->last_offset, clock_now());
	trouble_report(MyWorker, TROUBLE_GAP, "%s", gap_text);
}

const char *
topics_recent_gap(void)
{
	return *gap_text && !TimestampDifferenceExceeds(gap_noticed_at, clock_now(), GAP_TROUBLE_MS)
	           ? gap_text
	           : NULL;
}

bool
topics_have_news(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
		if (((Partition *) lfirst(cell))->changed)
			return true;
	return false;
}

static void
save_partition(Partition *partition)
{
	if (partition->stored_offset == NO_OFFSET)
	{
		query_write("INSERT INTO ranking._partition (source_id, partition, start_offset,"
		            " next_offset, end_offset) VALUES ($1, $2, $3, $3, $3)",
		            ARG_PARTITION(partition), ARG_INT64(partition->start_offset));
		partition->stored_offset = partition->start_offset;
	}

	Rows saved = query_write(
		"UPDATE ranking._partition SET next_offset = $4, end_offset = $5, first_offset = $6,"
		" first_fingerprint = $7, last_offset = $8, last_fingerprint = $9, last_time = $10,"
		" error = $11, topic_id = nullif($12, '')"
		" WHERE source_id = $1 AND partition = $2 AND next_offset = $3",
		ARG_PARTITION(partition), ARG_INT64(partition->stored_offset),
		ARG_INT64(partition->next_offset),
		ARG_INT64(Max(partition->end_offset, partition->next_offset)),
		ARG_OFFSET(partition->first.offset), ARG_INT64(partition->first.fingerprint),
		ARG_OFFSET(partition->last.offset), ARG_INT64(partition->last.fingerprint),
		ARG_TIME(partition->last_time),
		partition->error ? ARG_STRING(partition->error) : ARG_NULL(TEXTOID),
		ARG_STRING(partition->topic_id));

	if (saved.count != 1)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("the offset of partition %d of topic \"%s\" was moved by someone else",
		               partition->id, partition->topic->source->topic));
	partition->stored_offset = partition->next_offset;
	partition->changed = false;
}

static void
save_day(const Day *day)
{
	query_write("SELECT ranking._note_counted($1, $2, $3, $4)", ARG_PARTITION(day->partition),
	            ARG_INT64(day->first_offset), ARG_TIME(day->start));
}

static void
save_gap(const Gap *gap)
{
	query_write("INSERT INTO ranking._gap VALUES ($1, $2, $3, $4, ranking._now())",
	            ARG_PARTITION(gap->partition), ARG_INT64(gap->first_offset),
	            ARG_INT64(gap->last_offset));
}

void
topics_save(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
		if (((Partition *) lfirst(cell))->changed)
			save_partition(lfirst(cell));
	foreach (cell, new_days)
		save_day(lfirst(cell));
	foreach (cell, new_gaps)
		save_gap(lfirst(cell));
	list_free_deep(new_days);
	list_free_deep(new_gaps);
	new_days = new_gaps = NIL;
}

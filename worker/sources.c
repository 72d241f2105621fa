/* The board's sources, and the counts that show whether their mappings fit. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "worker/ignored.h"
#include "worker/sources.h"
#include "worker/worker.h"

/*
 * A source that has counted before is in trouble after this many misses in a row, and this many
 * times its usual run of them: a topic may well be mostly of other types.
 */
#define LEAST_MISSES 100
#define USUAL_RUNS 20

#define REASON_BYTES 256

typedef struct SourceTally
{
	Source source; /* first, so that a Source is also its SourceTally */
	int64 outcomes[OUTCOME_REJECTED + 1];
	int64 misses; /* events since the last that counted */
	bool changed;
	char last_reason[REASON_BYTES];
	IgnoredTypes *ignored;
} SourceTally;

static SourceTally recorded;
static List *topics;

static bool
is_in_trouble(const SourceTally *tally)
{
	int64 counted = tally->outcomes[OUTCOME_COUNTED];
	int64 events = counted + tally->outcomes[OUTCOME_IGNORED] + tally->outcomes[OUTCOME_REJECTED];

	if (counted == 0)
		return events > 0;
	return tally->misses >= Max(LEAST_MISSES, USUAL_RUNS * ((events - tally->misses) / counted));
}

/* The reason stays as it was first given, so that a flood of different ones can't fill the log. */
static void
report_trouble(void)
{
	static const SourceTally *reported;
	static bool has_reported;
	const SourceTally *troubled = NULL;
	ListCell *cell;

	foreach (cell, topics)
		if (troubled == NULL && is_in_trouble(lfirst(cell)))
			troubled = lfirst(cell);
	if (has_reported && troubled == reported)
		return;
	if (troubled == NULL)
		trouble_clear(MyWorker, TROUBLE_SOURCE);
	else
		trouble_report(
			MyWorker, TROUBLE_SOURCE,
			"all recent events of topic \"%s\" were rejected or ignored (%s); see "
			"ranking.rejected and ranking.ignored, and mend the mapping with alter_source",
			troubled->source.topic, troubled->last_reason);
	reported = troubled;
	has_reported = true;
}

static void
keep_reason(SourceTally *tally, const char *reason)
{
	int length = (int) strlen(reason);

	if (length >= REASON_BYTES)
		length = pg_mbcliplen(reason, length, REASON_BYTES - 1);
	memcpy(tally->last_reason, reason, length);
	tally->last_reason[length] = '\0';
}

static void
load_topic(Rows rows, int64 row)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	SourceTally *tally = palloc0(sizeof(SourceTally));

	tally->source =
		(Source){rows_int32(rows, row, 0), rows_string(rows, row, 1),
	             decoder_create(MyWorker->board, DatumGetJsonbP(rows_datum(rows, row, 2)))};
	topics = lappend(topics, tally);
	MemoryContextSwitchTo(caller);
	tally->outcomes[OUTCOME_COUNTED] = rows_int64(rows, row, 3);
	tally->outcomes[OUTCOME_IGNORED] = rows_int64(rows, row, 4);
	tally->outcomes[OUTCOME_REJECTED] = rows_int64(rows, row, 5);
	tally->misses = rows_int64(rows, row, 6);
	keep_reason(tally, rows_string(rows, row, 7));
	tally->ignored = ignored_load(tally->source.id);
}

void
sources_load(void)
{
	Rows rows = query_write(
		"SELECT id, topic, mapping, counted, ignored, rejected, misses, coalesce(last_reason, '')"
		" FROM ranking._source LEFT JOIN ranking._source_tally ON source_id = id"
		" WHERE board_id = $1 AND NOT dropped ORDER BY id",
		ARG_INT32(MyWorker->board->id));

	for (int64 row = 0; row < rows.count; row++)
		load_topic(rows, row);

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	recorded.source = (Source){RECORD_SOURCE, NULL, decoder_create(MyWorker->board, NULL)};
	MemoryContextSwitchTo(caller);
	recorded.ignored = ignored_load(RECORD_SOURCE);
	report_trouble();
}

List *
sources_of_kafka(void)
{
	return topics;
}

Source *
source_with_id(int32 id)
{
	ListCell *cell;

	foreach (cell, topics)
		if (((Source *) lfirst(cell))->id == id)
			return lfirst(cell);
	return id == RECORD_SOURCE ? &recorded.source : NULL;
}

void
source_note(Source *source, const Event *event)
{
	SourceTally *tally = (SourceTally *) source;

	tally->outcomes[event->outcome]++;
	tally->changed = true;
	if (event->outcome == OUTCOME_COUNTED)
	{
		tally->misses = 0;
		return;
	}
	tally->misses++;
	keep_reason(tally, event->reason);
	if (event->outcome == OUTCOME_IGNORED)
		ignored_note(tally->ignored, event);
}

static void
add_absences(void *json, const char *path, int64 count)
{
	if (((StringInfo) json)->len > 0)
		appendStringInfoChar(json, ',');
	escape_json(json, path);
	appendStringInfo(json, ":" INT64_FORMAT, count);
}

static void
save_tally(SourceTally *tally)
{
	StringInfoData absences;

	initStringInfo(&absences);
	decoder_take_absences(tally->source.decoder, add_absences, &absences);
	query_write("INSERT INTO ranking._source_tally AS t"
	            " VALUES ($1, $2, $3, $4, $5, $6, ranking._add_counts('{}', $7::json))"
	            " ON CONFLICT (source_id) DO UPDATE"
	            " SET counted = $2, ignored = $3, rejected = $4, misses = $5, last_reason = $6,"
	            "     absent = ranking._add_counts(t.absent, $7::json)",
	            ARG_INT32(tally->source.id), ARG_INT64(tally->outcomes[OUTCOME_COUNTED]),
	            ARG_INT64(tally->outcomes[OUTCOME_IGNORED]),
	            ARG_INT64(tally->outcomes[OUTCOME_REJECTED]), ARG_INT64(tally->misses),
	            ARG_STRING(tally->last_reason), ARG_STRING(psprintf("{%s}", absences.data)));
	ignored_save(tally->ignored);
	tally->changed = false;
}

void
sources_save(void)
{
	ListCell *cell;

	foreach (cell, topics)
		if (((SourceTally *) lfirst(cell))->changed)
			save_tally(lfirst(cell));
	ignored_save(recorded.ignored);
	report_trouble();
}

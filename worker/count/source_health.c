/* Sums the counters' reports on each source, and tells when one seems to count nothing. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "common/base/heap.h"
#include "worker/count/source_health.h"

/*
 * A miss is an event that is ignored or rejected. A source that has counted before is in trouble
 * after LEAST_MISSES in a row, if that is also USUAL_RUNS times its usual run of misses. The second
 * test is for topics that are mostly of other types.
 */
#define LEAST_MISSES 100
#define USUAL_RUNS 20

#define REASON_BYTES 256

typedef struct Source
{
	int32 id;
	const char *topic; /* NULL for record() and for a table */
	const char *relation;
	OutcomeCounts outcomes;
	int64 misses; /* events since the last that counted */
	char last_reason[REASON_BYTES];
	IgnoredTypes *ignored;
	StringInfoData absences; /* since it was saved */
	UserShares users;        /* since the worker started */
	bool changed;
} Source;

struct SourceHealth
{
	Worker *worker;
	const Source *reported; /* the one whose trouble is shown, if any */
	int count;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

static bool
is_in_trouble(const Source *source)
{
	int64 counted = source->outcomes.counted;
	int64 events = counted + source->outcomes.ignored + source->outcomes.rejected;

	if (source->id == RECORD_SOURCE)
		return false;
	if (counted == 0)
		return source->relation != NULL ? source->misses > 0 : events > 0;
	return source->misses >= Max(LEAST_MISSES, USUAL_RUNS * ((events - source->misses) / counted));
}

/* The reason stays as it was first given, so that a flood of different ones can't fill the log. */
static void
report_trouble(SourceHealth *health)
{
	const Source *troubled = NULL;

	for (int i = 0; i < health->count && troubled == NULL; i++)
		if (is_in_trouble(&health->sources[i]))
			troubled = &health->sources[i];
	if (troubled == NULL)
		trouble_clear(health->worker, TROUBLE_SOURCE);
	else if (troubled != health->reported && troubled->relation != NULL)
		trouble_report(health->worker, TROUBLE_SOURCE,
		               "recent rows of table %s were rejected (%s); see ranking.rejected, and mend "
		               "the rows, or the mapping with alter_table_source",
		               troubled->relation, troubled->last_reason);
	else if (troubled != health->reported)
		trouble_report(
			health->worker, TROUBLE_SOURCE,
			"all recent events of topic \"%s\" were rejected or ignored (%s); see "
			"ranking.rejected and ranking.ignored, and mend the mapping with alter_source",
			troubled->topic, troubled->last_reason);
	health->reported = troubled;
}

static void
keep_reason(Source *source, const char *reason)
{
	strlcpy(source->last_reason, reason,
	        pg_mbcliplen(reason, (int) strlen(reason), REASON_BYTES - 1) + 1);
}

static void
add_source(SourceHealth *health, const StoredSource *stored)
{
	Source *source = &health->sources[health->count++];
	ListCell *cell;

	*source = (Source){.id = stored->id,
	                   .topic = stored->topic,
	                   .relation = stored->relation,
	                   .outcomes = stored->outcomes,
	                   .misses = stored->misses,
	                   .ignored = heap_alloc(sizeof(IgnoredTypes))};
	keep_reason(source, stored->last_reason);
	initStringInfo(&source->absences);
	foreach (cell, ignored_types_load(health->worker->board, source->id))
		ignored_add(source->ignored, lfirst(cell));
	memset(source->ignored->changed, false, sizeof(source->ignored->changed));
}

SourceHealth *
source_health_create(Worker *worker, const List *sources)
{
	SourceHealth *health =
		palloc0(sizeof(SourceHealth) + (list_length(sources) + 1) * sizeof(Source));
	ListCell *cell;

	health->worker = worker;
	add_source(health, &(StoredSource){.id = RECORD_SOURCE, .last_reason = ""});
	foreach (cell, sources)
		add_source(health, lfirst(cell));
	report_trouble(health);
	return health;
}

static void
add_report(Source *source, const SourceReport *report)
{
	outcomes_add(&source->outcomes, report->counts.outcomes);
	source->misses = report->misses + (report->counts.outcomes.counted > 0 ? 0 : source->misses);
	if (report->last_reason[0] != '\0')
		keep_reason(source, report->last_reason);
	for (int i = 0; report->ignored != NULL && i < report->ignored->count; i++)
	{
		IgnoredType more = report->ignored->slots[i];

		/* The rest of its weight in the counter was inherited from types that it displaced. */
		more.weight = more.events;
		ignored_add(source->ignored, &more);
	}
	appendStringInfoString(&source->absences, report->absences);
	user_shares_add(&source->users, &report->users);
	source->changed = true;
}

void
source_health_add(SourceHealth *health, const List *reports)
{
	ListCell *cell;

	foreach (cell, reports)
		for (int i = 0; i < health->count; i++)
			if (health->sources[i].id == ((SourceReport *) lfirst(cell))->counts.source_id)
				add_report(&health->sources[i], lfirst(cell));
}

static void
save_source(const Board *board, Source *source)
{
	IgnoredTypes *ignored = source->ignored;
	const char *absences = source->absences.len > 0 ? source->absences.data + 1 : "";

	if (source->id != RECORD_SOURCE)
		source_save_misses(source->id, source->misses, source->last_reason,
		                   psprintf("{%s}", absences));
	if (source->id != RECORD_SOURCE && source->users.events > 0)
		source_save_users(source->id, user_shares_without_user(&source->users),
		                  user_shares_of_top_user(&source->users));
	for (int slot = 0; slot < ignored->count; slot++)
		if (ignored->changed[slot])
			ignored_type_save(board, source->id, slot, &ignored->slots[slot]);
	memset(ignored->changed, false, sizeof(ignored->changed));
	resetStringInfo(&source->absences);
	source->changed = false;
}

void
source_health_save(SourceHealth *health)
{
	for (int i = 0; i < health->count; i++)
		if (health->sources[i].changed)
			save_source(health->worker->board, &health->sources[i]);
	report_trouble(health);
}

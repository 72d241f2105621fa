/* Sums the counters' reports on each source, and tells when too few of its events count. */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "common/base/heap.h"
#include "common/storage/rejected.h"
#include "worker/count/source_health.h"

/*
 * A miss is an event that is ignored or rejected. A source that has counted before is in trouble
 * after LEAST_MISSES in a row, if that is also USUAL_RUNS times its usual run of misses. The second
 * test is for topics that are mostly of other types.
 */
#define LEAST_MISSES 100
#define USUAL_RUNS 20

/*
 * A source is also in trouble while over a tenth of its last RECENT_EVENTS are rejected, unless
 * those are too few to tell a fault from a stray message.
 */
#define RECENT_EVENTS 1000
#define LEAST_REJECTED 5

#define REASON_BYTES 256

typedef enum Verdict
{
	SOURCE_HEALTHY,
	SOURCE_REJECTS_MANY,
	SOURCE_COUNTS_NOTHING
} Verdict;

typedef struct Source
{
	int32 id;
	const char *relation; /* NULL unless it is a table */
	const char *description;
	OutcomeCounts outcomes;
	int64 misses; /* events since the last that counted */
	char last_reason[REASON_BYTES];
	double recent_rejected; /* an estimate, as a batch does not say in what order they came */
	double saved_share;
	char last_rejection[REASON_BYTES]; /* empty if there has been none since the worker started */
	IgnoredTypes *ignored;
	StringInfoData absences; /* since it was saved */
	UserShares users;        /* since the worker started */
	bool changed;
} Source;

struct SourceHealth
{
	Worker *worker;
	const Source *reported; /* the one whose trouble is shown, if any */
	Verdict reported_verdict;
	int count;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

static int64
events_in(OutcomeCounts outcomes)
{
	return outcomes.counted + outcomes.ignored + outcomes.rejected;
}

static double
recent_events(const Source *source)
{
	return (double) Min(events_in(source->outcomes), RECENT_EVENTS);
}

static bool
counts_nothing(const Source *source)
{
	int64 counted = source->outcomes.counted;
	int64 events = events_in(source->outcomes);

	if (counted == 0)
		return source->relation != NULL ? source->misses > 0 : events > 0;
	return source->misses >= Max(LEAST_MISSES, USUAL_RUNS * ((events - source->misses) / counted));
}

static Verdict
judge(const Source *source)
{
	double rejected = rint(source->recent_rejected);

	if (source->id == RECORD_SOURCE)
		return SOURCE_HEALTHY;
	if (counts_nothing(source))
		return SOURCE_COUNTS_NOTHING;
	if (rejected >= LEAST_REJECTED && 10 * rejected > recent_events(source))
		return SOURCE_REJECTS_MANY;
	return SOURCE_HEALTHY;
}

static void
report_verdict(Worker *worker, const Source *source, Verdict verdict)
{
	if (verdict == SOURCE_COUNTS_NOTHING && source->relation != NULL)
		trouble_report(worker, TROUBLE_SOURCE,
		               "recent rows of %s were rejected (%s); see ranking.rejected, and mend the "
		               "rows, or the mapping with alter_table_source",
		               source->description, source->last_reason);
	else if (verdict == SOURCE_COUNTS_NOTHING)
		trouble_report(
			worker, TROUBLE_SOURCE,
			"all recent events of %s were rejected or ignored (%s); see ranking.rejected "
			"and ranking.ignored, and mend the mapping with alter_source",
			source->description, source->last_reason);
	else
		trouble_report(worker, TROUBLE_SOURCE,
		               "over a tenth of the recent events of %s were rejected%s; see "
		               "ranking.rejected, mend the cause and call ranking.retry_rejected",
		               source->description,
		               *source->last_rejection ? psprintf(" (%s)", source->last_rejection) : "");
}

/* The reason stays as it was first given, so that a flood of different ones can't fill the log. */
static void
report_trouble(SourceHealth *health)
{
	const Source *troubled = NULL;
	Verdict verdict = SOURCE_HEALTHY;

	for (int i = 0; i < health->count && troubled == NULL; i++)
		if ((verdict = judge(&health->sources[i])) != SOURCE_HEALTHY)
			troubled = &health->sources[i];
	if (troubled == NULL)
		trouble_clear(health->worker, TROUBLE_SOURCE);
	else if (troubled != health->reported || verdict != health->reported_verdict)
		report_verdict(health->worker, troubled, verdict);
	health->reported = troubled;
	health->reported_verdict = verdict;
}

static void
keep_reason(char kept[REASON_BYTES], const char *reason)
{
	strlcpy(kept, reason, pg_mbcliplen(reason, (int) strlen(reason), REASON_BYTES - 1) + 1);
}

static void
add_source(SourceHealth *health, const StoredSource *stored)
{
	Source *source = &health->sources[health->count++];
	ListCell *cell;

	*source = (Source){.id = stored->id,
	                   .relation = stored->relation,
	                   .description = stored->description,
	                   .saved_share = stored->rejected_share,
	                   .outcomes = stored->outcomes,
	                   .misses = stored->misses,
	                   .ignored = heap_alloc(sizeof(IgnoredTypes))};
	keep_reason(source->last_reason, stored->last_reason);
	source->recent_rejected = stored->rejected_share * recent_events(source);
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

/* New events push out as many earlier ones, of which the usual share were rejected. */
static void
add_recent(Source *source, OutcomeCounts more)
{
	double added = (double) events_in(more);
	double kept = Min(recent_events(source), Max(RECENT_EVENTS - added, 0));
	double rejected = source->recent_rejected * kept / Max(recent_events(source), 1) +
	                  (double) more.rejected * RECENT_EVENTS / Max(added, RECENT_EVENTS);

	/* A trace that dwindled for ever would have to be stored again at each commit. */
	source->recent_rejected = more.rejected > 0 || rejected >= 0.01 ? rejected : 0;
}

static void
add_report(Source *source, const SourceReport *report)
{
	add_recent(source, report->counts.outcomes);
	outcomes_add(&source->outcomes, report->counts.outcomes);
	source->misses = report->misses + (report->counts.outcomes.counted > 0 ? 0 : source->misses);
	if (report->last_reason[0] != '\0')
		keep_reason(source->last_reason, report->last_reason);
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

static void
note_last_rejection(Source *source, const List *rejected)
{
	for (int i = list_length(rejected) - 1; i >= 0; i--)
	{
		const RejectedMessage *message = list_nth(rejected, i);

		if (message->origin.source_id == source->id)
		{
			keep_reason(source->last_rejection, message->reasons[0]);
			return;
		}
	}
}

static void
add_counts(Source *source, const Counts *counts)
{
	int64 retried = 0;
	ListCell *cell;

	foreach (cell, counts->retries)
		if (((const SourceRetry *) lfirst(cell))->source_id == source->id)
			retried = ((const SourceRetry *) lfirst(cell))->rejections;
	foreach (cell, counts->reports)
	{
		const SourceReport *report = lfirst(cell);

		if (report->counts.source_id != source->id)
			continue;

		/* Events that are tried again count only as they now fare. Their reports come first. */
		int64 taken_back = Min(retried, events_in(report->counts.outcomes));

		source->recent_rejected = Max(source->recent_rejected - (double) taken_back, 0);
		retried -= taken_back;
		add_report(source, report);
	}
	note_last_rejection(source, counts->rejected);
}

void
source_health_add(SourceHealth *health, const Counts *counts)
{
	for (int i = 0; i < health->count; i++)
		add_counts(&health->sources[i], counts);
}

static void
save_source(const Board *board, Source *source)
{
	IgnoredTypes *ignored = source->ignored;
	const char *absences = source->absences.len > 0 ? source->absences.data + 1 : "";
	double share = source->recent_rejected / Max(recent_events(source), 1);

	if (source->id != RECORD_SOURCE && share != source->saved_share)
		source_save_rejected_share(source->id, share);
	source->saved_share = share;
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

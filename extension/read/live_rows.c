/* What the scan and the join of ranking.live share: which rankings to read, and their rows. */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"
#include "extension/named_audiences.h"
#include "extension/overflow.h"
#include "extension/read/live.h"
#include "extension/read/readable.h"

#define MAX_BIGINT_DIGITS 19

const Oid live_column_types[LIVE_COLUMNS] = {TEXTOID, TEXTOID, INT8OID,  INT8OID,
                                             TEXTOID, INT8OID, FLOAT8OID};

/* Whoever may use the server could declare a table with other columns. */
void
live_check_columns(Oid table)
{
	bool same = get_atttype(table, LIVE_COLUMNS + 1) == InvalidOid;

	for (int i = 0; same && i < LIVE_COLUMNS; i++)
		same = get_atttype(table, (AttrNumber) (i + 1)) == live_column_types[i];
	if (!same)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
		        errmsg("foreign table \"%s\" does not have the columns of ranking.live",
		               get_rel_name(table)));
}

/*
 * Returns false if the condition's value is null, since no row can then match. Without a condition,
 * *name is NULL.
 */
static bool
evaluate_name(ExprState *condition, ExprContext *context, char **name)
{
	bool isnull = false;
	Datum value = condition ? ExecEvalExpr(condition, context, &isnull) : 0;

	*name = condition && !isnull ? TextDatumGetCString(value) : NULL;
	return !isnull;
}

static LiveTarget *
make_target(const RankingList *list, const char *name, Period period, TimestampTz now)
{
	LiveTarget *target = palloc(sizeof(LiveTarget));

	target->ranking = ranking_at(list, period, now);
	target->board = CStringGetTextDatum(name);
	target->period = CStringGetTextDatum(period_name(period));
	warn_of_overflow_in(target->ranking.id);
	return target;
}

/* A period that is asked for by name is read even if it is not live, rather than seem empty. */
static List *
add_named_targets(List *targets, const char *name, const char *period, TimestampTz now)
{
	const RankingList *list = list_named(name);
	ListCell *cell;

	if (period != NULL)
		check_period(list, period_named(period));
	foreach (cell, period != NULL ? list_make1_int(period_named(period)) : list->periods)
		targets = lappend(targets, make_target(list, name, lfirst_int(cell), now));
	return targets;
}

static List *
all_live_targets(const List *boards, const char *period, TimestampTz now)
{
	Period wanted = period != NULL ? period_named(period) : PERIOD_DAY;
	List *targets = NIL;
	List *lists = NIL;
	ListCell *cell;
	ListCell *live;

	foreach (cell, boards)
		lists = list_concat(lists, ((const Board *) lfirst(cell))->lists);
	foreach (cell, lists)
	{
		const RankingList *list = lfirst(cell);

		foreach (live, list->periods)
			if (period == NULL || lfirst_int(live) == wanted)
				targets = lappend(targets, make_target(list, list->name, lfirst_int(live), now));
	}
	return targets;
}

static bool
has_list(const List *boards, const char *name)
{
	ListCell *cell;

	foreach (cell, boards)
		if (list_with_name(lfirst(cell), name) != NULL)
			return true;
	return false;
}

List *
live_targets(ExprState *board, List *audiences, ExprState *period, ExprContext *context)
{
	TimestampTz now = clock_now();
	char *list_name;
	char *named_period;
	ListCell *cell;

	if (!evaluate_name(board, context, &list_name) ||
	    !evaluate_name(period, context, &named_period))
		return NIL;
	if (list_name != NULL)
		return add_named_targets(NIL, list_name, named_period, now);

	List *boards = boards_all();
	List *targets = all_live_targets(boards, named_period, now);

	/* Like any other name that is no board's, one with a colon just has no rows. */
	foreach (cell, named_audiences_evaluate(audiences, context))
		if (has_list(boards, name_before_audience(lfirst(cell))))
			targets = add_named_targets(targets, lfirst(cell), named_period, now);
	return targets;
}

int64
live_integer(Datum value, Oid type)
{
	return type == INT2OID   ? DatumGetInt16(value)
	       : type == INT4OID ? DatumGetInt32(value)
	                         : DatumGetInt64(value);
}

/* Returns the item that a text or an integer names, copied into the current memory context. */
Text
live_item(Datum value, Oid type)
{
	if (type == INT2OID || type == INT4OID || type == INT8OID)
	{
		char *digits = palloc(MAXINT8LEN + 1);

		return (Text){digits, pg_lltoa(live_integer(value, type), digits)};
	}
	return text_from_datum(PointerGetDatum(PG_DETOAST_DATUM_COPY(value)));
}

/*
 * "007" and "-0" are different items from "7" and "0", so only the usual spelling of a bigint is
 * accepted.
 */
static bool
parse_item_id(Text item, int64 *id)
{
	bool negative = item.length > 0 && item.data[0] == '-';
	const char *digits = item.data + negative;
	int count = item.length - negative;
	uint64 magnitude = 0;

	if (count < 1 || count > MAX_BIGINT_DIGITS || (digits[0] == '0' && item.length > 1))
		return false;
	for (int i = 0; i < count; i++)
	{
		if (digits[i] < '0' || digits[i] > '9')
			return false;
		magnitude = magnitude * 10 + (digits[i] - '0');
	}
	*id = (int64) (negative ? -magnitude : magnitude);
	return magnitude <= (uint64) PG_INT64_MAX + negative;
}

/* If entry is NULL, this fills in only the board and the period. */
void
live_fill(const LiveTarget *target, const Entry *entry, Datum *values, bool *nulls)
{
	int64 id = 0;

	memset(nulls, entry == NULL, LIVE_COLUMNS);
	nulls[LIVE_BOARD - 1] = nulls[LIVE_PERIOD - 1] = false;
	values[LIVE_BOARD - 1] = target->board;
	values[LIVE_PERIOD - 1] = target->period;
	if (entry == NULL)
		return;
	values[LIVE_PLACE - 1] = Int64GetDatum(entry->place);
	values[LIVE_RANK - 1] = Int64GetDatum(entry->rank);
	values[LIVE_ITEM - 1] = text_to_datum(entry->item);
	nulls[LIVE_ITEM_ID - 1] = !parse_item_id(entry->item, &id);
	values[LIVE_ITEM_ID - 1] = Int64GetDatum(id);
	values[LIVE_SCORE - 1] = Float8GetDatum(entry->score);
}

void
live_explain_usage(const ReadCounts *usage, ExplainState *explain)
{
	if (!explain->analyze)
		return;
	ExplainPropertyInteger("Redis Reads", NULL, usage->redis_reads, explain);
	ExplainPropertyInteger("Snapshot Reads", NULL, usage->snapshot_reads, explain);
	ExplainPropertyInteger("Rows Fetched", NULL, usage->rows, explain);
}

/* Loads boards, and caches them in each backend until one changes. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/scoring/zone_data.h"
#include "common/storage/attributes.h"
#include "common/storage/boards.h"
#include "common/storage/lists.h"
#include "common/storage/query.h"

static MemoryContext cache_context;
static List *cached_boards;
static Oid board_table;
static bool cache_is_stale;

char *
database_identity(void)
{
	return psprintf(UINT64_FORMAT ".%u", GetSystemIdentifier(), MyDatabaseId);
}

static void
load_signals(Board *board)
{
	Rows rows =
		query_active("SELECT id::int, name, (weight * 1000000)::bigint,"
	                 "       array_position(ranking._line_values(), value) - 1,"
	                 "       (scale * 1000000)::bigint, reversal, people, reverses::int,"
	                 "       reverses IS NULL AND count(*) OVER pair > 1, bool_or(people) OVER pair"
	                 "  FROM ranking._signal WHERE board_id = $1"
	                 " WINDOW pair AS (PARTITION BY coalesce(reverses, id)) ORDER BY id",
	                 ARG_INT32(board->id));

	board->signal_count = (int) rows.count;
	board->signals = palloc(rows.count * sizeof(Signal));
	for (int i = 0; i < rows.count; i++)
		board->signals[i] = (Signal){
			.id = rows_int32(rows, i, 0),
			.name = rows_string(rows, i, 1),
			.weight = rows_int64(rows, i, 2),
			.value = rows_int32(rows, i, 3),
			.scale = rows_int64(rows, i, 4),
			.reversal = rows_bool(rows, i, 5),
			.keeps_people = rows_bool(rows, i, 6),
			.reverses = rows_int32(rows, i, 7),
			.is_reversed = rows_bool(rows, i, 8),
			.remembers_users = rows_bool(rows, i, 9),
		};
}

Board *
board_load(int32 id)
{
	char *database = database_identity();
	Rows rows = query_active(
		"SELECT name, revision, NOT paused AND c.database = $2, timezone,"
		"       retention, hourly_retention,"
		"       coalesce(daily_floor, '-infinity'), coalesce(hourly_floor, '-infinity'),"
		"       id_seed, id_retention, id_limit,"
		"       rescorings, minutes_from, order_retention, order_floor"
		"  FROM ranking._board b"
		"  LEFT JOIN ranking._claim c ON c.board_id = b.id"
		"  LEFT JOIN ranking._progress p ON p.board_id = b.id"
		" WHERE b.id = $1",
		ARG_INT32(id), ARG_STRING(database));

	if (rows.count == 0)
		return NULL;

	Board *board = palloc(sizeof(Board));

	*board = (Board){
		.id = id,
		.name = rows_string(rows, 0, 0),
		.revision = rows_int64(rows, 0, 1),
		.active = rows_bool(rows, 0, 2),
		.zone = zone_named(rows_string(rows, 0, 3)),
		.zone_name = rows_string(rows, 0, 3),
		.retention = *DatumGetIntervalP(rows_datum(rows, 0, 4)),
		.hourly_retention = *DatumGetIntervalP(rows_datum(rows, 0, 5)),
		.daily_floor = rows_time(rows, 0, 6),
		.hourly_floor = rows_time(rows, 0, 7),
		.id_seed = rows_int64(rows, 0, 8),
		.id_retention = *DatumGetIntervalP(rows_datum(rows, 0, 9)),
		.id_limit = rows_int64(rows, 0, 10),
		.rescorings = rows_int64(rows, 0, 11),
		.minutes_from = rows_time(rows, 0, 12),
		.order_retention = *DatumGetIntervalP(rows_datum(rows, 0, 13)),
		.order_floor = rows_time(rows, 0, 14),
	};
	board->owner = psprintf("%s.%s", database, board->name);
	board->blocks_users =
		query_active("SELECT FROM ranking._blocked WHERE board_id = $1 LIMIT 1", ARG_INT32(id))
			.count > 0;
	load_signals(board);
	attributes_load(board);
	board->lists = lists_load(board);
	return board;
}

/* The seed tells the board from one that got its id after the extension was created again. */
int64
board_revision_if_counting_same(const Board *board)
{
	Rows rows = query_active("SELECT revision FROM ranking._board"
	                         " WHERE id = $1 AND revision - rescorings = $2 AND id_seed = $3",
	                         ARG_INT32(board->id), ARG_INT64(board->revision - board->rescorings),
	                         ARG_INT64((int64) board->id_seed));

	return rows.count > 0 ? rows_int64(rows, 0, 0) : 0;
}

TimestampTz
board_minutes_since(const Board *board)
{
	Rows rows = query_active("SELECT minutes_from FROM ranking._progress WHERE board_id = $1",
	                         ARG_INT32(board->id));

	return rows.count > 0 ? rows_time(rows, 0, 0) : 0;
}

List *
boards_unpaused(void)
{
	Rows rows = query_active("SELECT id FROM ranking._board WHERE NOT paused ORDER BY id");
	List *ids = NIL;

	for (int64 i = 0; i < rows.count; i++)
		ids = lappend_int(ids, rows_int32(rows, i, 0));
	return ids;
}

void
boards_commit_edits(const List *ids)
{
	ArrayBuildState *array = initArrayResult(INT4OID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, ids)
		accumArrayResult(array, Int32GetDatum(lfirst_int(cell)), false, INT4OID,
		                 CurrentMemoryContext);
	query_fresh("SELECT ranking._commit_edits($1)",
	            ARG(INT4ARRAYOID, makeArrayResult(array, CurrentMemoryContext)));
}

static void
note_invalidation(Datum argument, Oid relation)
{
	if (relation == InvalidOid || relation == board_table)
		cache_is_stale = true;
}

/*
 * Empties the cache if a board has changed. Boards that callers already hold stay valid until the
 * transaction ends.
 */
static void
refresh_cache(void)
{
	AcceptInvalidationMessages();
	if (cache_context != NULL && !cache_is_stale && OidIsValid(board_table))
		return;

	MemoryContext old = cache_context;

	cache_context = AllocSetContextCreate(TopMemoryContext, "ranking boards", ALLOCSET_SMALL_SIZES);
	if (old == NULL)
		CacheRegisterRelcacheCallback(note_invalidation, (Datum) 0);
	else
		MemoryContextSetParent(old, TopTransactionContext);
	cached_boards = NIL;
	cache_is_stale = false;
	board_table = InvalidOid;
	board_table = extension_table("_board");
}

/*
 * As for a system catalog, this reads what is committed now. A board read under an old snapshot
 * would stay in the cache after that transaction.
 */
static const Board *
load_into_cache(const char *name, int32 id)
{
	QueryScope scope = query_begin();
	Board *board = NULL;

	PushActiveSnapshot(GetCatalogSnapshot(board_table));

	Rows rows = query_active("SELECT id FROM ranking._board WHERE name = $1 OR id = $2"
	                         " UNION ALL SELECT board_id FROM ranking._list WHERE name = $1",
	                         ARG_STRING(name), ARG_INT32(id));

	if (rows.count > 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(cache_context);

		board = board_load(rows_int32(rows, 0, 0));
		cached_boards = lappend(cached_boards, board);
		MemoryContextSwitchTo(caller);
	}
	PopActiveSnapshot();
	query_end(scope);
	return board;
}

/*
 * Finds a board by its id, or by its name or that of one of its lists. Pass an empty name or the id
 * 0 for the one that is not given.
 */
static const Board *
find_board(const char *name, int32 id)
{
	ListCell *cell;

	refresh_cache();
	foreach (cell, cached_boards)
	{
		const Board *board = lfirst(cell);

		if (board->id == id || list_with_name(board, name) != NULL)
			return board;
	}
	return load_into_cache(name, id);
}

const RankingList *
list_named(const char *full_name)
{
	const char *name = name_before_audience(full_name);
	const Board *board = find_board(name, 0);

	if (board == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("board \"%s\" does not exist", name),
		        errhint("ranking.boards lists the boards, and ranking.create_board makes one."));
	return list_for_audience(list_with_name(board, name), audience_in_name(board, full_name));
}

const RankingList *
list_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("board must not be null"),
		        errhint("ranking.boards lists the boards."));
	return list_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
}

const Board *
board_argument(FunctionCallInfo fcinfo)
{
	const RankingList *list = list_argument(fcinfo);

	if (list->named_audience != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("an audience can only be read"),
		        errhint("Name its board, \"%s\".", list->board->name));
	if (list->id != OWN_LIST)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is a list, not a board", list->name),
		        errhint("Name its board, \"%s\".", list->board->name));
	return list->board;
}

const Board *
board_with_id(int32 id)
{
	const Board *board = find_board("", id);

	if (board == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("board %d does not exist", id));
	return board;
}

List *
boards_all(void)
{
	QueryScope scope = query_begin();
	Rows rows = query_active("SELECT id FROM ranking._board ORDER BY name");
	List *boards = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		/* It may have been dropped since the query's snapshot was taken. */
		const Board *board = find_board("", rows_int32(rows, i, 0));

		if (board != NULL)
			boards = lappend(boards, (void *) board);
	}
	query_end(scope);
	return boards;
}

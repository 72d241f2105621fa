/* Reads a ranking's version. */
#include "postgres.h"

#include "common/scoring/formula.h"
#include "common/storage/query.h"
#include "common/storage/ranking_version.h"

RankingVersion
ranking_version_load(RankingId ranking, int64 *sequence)
{
	Window window = ranking.window;
	Rows rows = query_active(
		"SELECT b.revision, w.count, w.revisions, p.items_sequence,"
		"       (SELECT count(*) FROM ranking._item_change WHERE board_id = $1), p.sequence"
		" FROM ranking._board b JOIN ranking._progress p ON p.board_id = b.id,"
		"      (SELECT count(*), sum(revision)::bigint AS revisions FROM ranking._window"
		"       WHERE board_id = $1 AND period = $2 AND start >= $3 AND start < $4) w"
		" WHERE b.id = $1",
		ARG_INT32(ranking.list->board->id), ARG_STRING(period_name(period_unit(window.period))),
		ARG_TIME(formula_reaches_from(ranking)), ARG_TIME(window.end));

	*sequence = rows.count > 0 ? rows_int64(rows, 0, 5) : 0;
	if (rows.count == 0)
		return (RankingVersion){0};
	return (RankingVersion){
		.board_revision = rows_int64(rows, 0, 0),
		.stored_windows = rows_int64(rows, 0, 1),
		.stored_revisions = rows_int64(rows, 0, 2),
		.items_sequence = rows_int64(rows, 0, 3),
		.item_changes = rows_int64(rows, 0, 4),
	};
}

/* Reads rows of ranking._rankings, in which whatever follows the board is filled in. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "common/storage/lists.h"
#include "common/storage/query.h"

#define SELECT_SETTINGS                                                                            \
	"SELECT id, name, periods, weights, (carry * 1000000)::bigint, carry_top,"                     \
	"       (extract(epoch FROM half_life) * 1000000)::bigint, rising, per,"                       \
	"       (prior * 1000000)::bigint, (minimum * 1000000)::bigint, group_by,"                     \
	"       key_prefix, segment_prefix, day_format, audience, audiences"

enum
{
	COLUMN_ID,
	COLUMN_NAME,
	COLUMN_PERIODS,
	COLUMN_WEIGHTS,
	COLUMN_CARRY,
	COLUMN_CARRY_TOP,
	COLUMN_HALF_LIFE,
	COLUMN_RISING,
	COLUMN_PER,
	COLUMN_PRIOR,
	COLUMN_MINIMUM,
	COLUMN_GROUP_BY,
	COLUMN_KEY_PREFIX,
	COLUMN_SEGMENT_PREFIX,
	COLUMN_DAY_FORMAT,
	COLUMN_AUDIENCE,
	COLUMN_AUDIENCES
};

static const char *const measure_names[MEASURE_COUNT] = {"total", "lines", "quantity", "amount",
                                                         "people"};

static List *
read_periods(Datum array)
{
	ArrayIterator names = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	List *periods = NIL;
	Datum name;
	bool isnull;

	while (array_iterate(names, &name, &isnull))
		periods = lappend_int(periods, period_named(TextDatumGetCString(name)));
	return periods;
}

/* A board's audiences may name attributes that have yet to be added. */
static List *
read_live_audiences(const Board *board, Datum array)
{
	ArrayIterator names = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	const AudienceKind *kind;
	List *kinds = NIL;
	Datum name;
	bool isnull;

	while (array_iterate(names, &name, &isnull))
		if ((kind = audience_kind_named(board, TextDatumGetCString(name))) != NULL)
			kinds = lappend(kinds, (void *) kind);
	return kinds;
}

static SignalWeights *
board_weights(const Board *board)
{
	SignalWeights *weights = palloc(board->signal_count * sizeof(SignalWeights));

	for (int i = 0; i < board->signal_count; i++)
		weights[i] = (SignalWeights){1 << MEASURE_TOTAL, {board->signals[i].weight}};
	return weights;
}

static void
read_weight(Jsonb *stored, const Signal *signal, Measure measure, SignalWeights *weights)
{
	char *key = psprintf("%s.%s", signal->name, measure_names[measure]);
	JsonbValue value;

	if (getKeyJsonValueFromContainer(&stored->root, key, (int) strlen(key), &value) != NULL)
	{
		Datum millionths = DirectFunctionCall2(numeric_mul, NumericGetDatum(value.val.numeric),
		                                       NumericGetDatum(int64_to_numeric(MILLION)));

		weights->measures |= 1U << measure;
		weights->of[measure] = DatumGetInt64(DirectFunctionCall1(numeric_int8, millionths));
	}
	pfree(key);
}

/* Returns NULL for a null. */
static SignalWeights *
read_weights(const Board *board, Rows rows, int64 row, int column)
{
	if (rows_null(rows, row, column))
		return NULL;

	Jsonb *stored = DatumGetJsonbP(rows_datum(rows, row, column));
	SignalWeights *weights = palloc0(board->signal_count * sizeof(SignalWeights));

	for (int i = 0; i < board->signal_count; i++)
		for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
			read_weight(stored, &board->signals[i], measure, &weights[i]);
	return weights;
}

static RankingList *
read_list(const Board *board, Rows rows, int64 row)
{
	RankingList *list = palloc(sizeof(RankingList));

	*list = (RankingList){
		.board = board,
		.id = rows_int32(rows, row, COLUMN_ID),
		.name = rows_string(rows, row, COLUMN_NAME),
		.periods = read_periods(rows_datum(rows, row, COLUMN_PERIODS)),
		.weights = read_weights(board, rows, row, COLUMN_WEIGHTS),
		.carry = rows_int64(rows, row, COLUMN_CARRY),
		.carry_top = rows_int32(rows, row, COLUMN_CARRY_TOP),
		.half_life = rows_int64(rows, row, COLUMN_HALF_LIFE),
		.rising = rows_int32(rows, row, COLUMN_RISING),
		.per = read_weights(board, rows, row, COLUMN_PER),
		.prior = rows_int64(rows, row, COLUMN_PRIOR),
		.has_minimum = !rows_null(rows, row, COLUMN_MINIMUM),
		.minimum = rows_int64(rows, row, COLUMN_MINIMUM),
		.group_by = rows_string(rows, row, COLUMN_GROUP_BY),
		.key_prefix = rows_utf8(rows, row, COLUMN_KEY_PREFIX),
		.segment_prefix = rows_utf8(rows, row, COLUMN_SEGMENT_PREFIX),
		.day_format = rows_utf8(rows, row, COLUMN_DAY_FORMAT),
		.live_audiences = read_live_audiences(board, rows_datum(rows, row, COLUMN_AUDIENCES)),
	};
	if (!rows_null(rows, row, COLUMN_AUDIENCE))
		list->audience =
			audience_parse(board, text_from_datum(rows_datum(rows, row, COLUMN_AUDIENCE)));
	if (list->weights == NULL)
		list->weights = board_weights(board);
	return list;
}

List *
lists_load(const Board *board)
{
	Rows rows =
		query_active(SELECT_SETTINGS " FROM ranking._rankings WHERE board_id = $1 ORDER BY id",
	                 ARG_INT32(board->id));
	List *lists = NIL;

	for (int64 i = 0; i < rows.count; i++)
		lists = lappend(lists, read_list(board, rows, i));
	return lists;
}

RankingList *
list_from_row(const Board *board, Datum row)
{
	return read_list(board,
	                 query_active(SELECT_SETTINGS
	                              " FROM jsonb_populate_record(NULL::ranking._list, $1)",
	                              ARG(JSONBOID, row)),
	                 0);
}

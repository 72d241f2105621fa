/* The SQL functions that compare a ranking with the one a step earlier. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"

#include "common/storage/item_names.h"
#include "common/storage/query.h"
#include "extension/read/arguments.h"
#include "extension/read/readers.h"

enum
{
	COLUMN_NAME = RANKED_COLUMNS,
	COLUMN_PREVIOUS_RANK,
	COLUMN_CHANGE,
	COLUMN_IS_NEW,
	CHART_COLUMNS
};

typedef struct ChartRow
{
	const Entry *entry;
	int64 previous_rank; /* 0 if it had none */
} ChartRow;

typedef struct Chart
{
	const RankingList *list;
	int64 count;
	ChartRow *rows;
} Chart;

static Chart
make_chart(const Ranking *ranking, int skip, int count)
{
	RankingAnswer page = ranking_page(ranking, skip, count);
	Ranking earlier = *ranking;
	Text *items = palloc_extended(page.count * sizeof(Text), MCXT_ALLOC_HUGE);
	Chart chart = {.list = ranking->id.list, .count = page.count};

	chart.rows = palloc_extended(page.count * sizeof(ChartRow), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (int64 i = 0; i < page.count; i++)
	{
		chart.rows[i].entry = &page.entries[i];
		items[i] = page.entries[i].item;
	}

	if (page.count == 0)
		return chart;

	/*
	 * The earlier window is readable, because expiry keeps one window more than a reader may ask
	 * for.
	 */
	earlier.id = ranking_id_before(ranking->id);

	RankingAnswer before = ranking_ask(
		&earlier, (RankingQuestion){.kind = ASK_RANKS, .items = items, .count = page.count});

	for (int64 i = 0; i < page.count; i++)
		chart.rows[i].previous_rank = before.entries[i].rank;
	return chart;
}

static NullableDatum *
load_names(const Chart *chart)
{
	Text *items = palloc_extended(chart->count * sizeof(Text), MCXT_ALLOC_HUGE);

	for (int64 i = 0; i < chart->count; i++)
		items[i] = chart->rows[i].entry->item;
	return item_names_load(chart->list, items, chart->count);
}

static Datum
return_chart(FunctionCallInfo fcinfo, const Chart *chart)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	QueryScope scope = query_begin();
	const NullableDatum *names = load_names(chart);

	for (int64 i = 0; i < chart->count; i++)
	{
		const ChartRow *row = &chart->rows[i];
		Datum values[CHART_COLUMNS];
		bool nulls[CHART_COLUMNS];

		CHECK_FOR_INTERRUPTS();
		ranked_columns(row->entry, values, nulls);
		values[COLUMN_NAME] = names[i].value;
		nulls[COLUMN_NAME] = names[i].isnull;
		values[COLUMN_PREVIOUS_RANK] = Int64GetDatum(row->previous_rank);
		values[COLUMN_CHANGE] = Int64GetDatum(row->previous_rank - row->entry->rank);
		nulls[COLUMN_PREVIOUS_RANK] = nulls[COLUMN_CHANGE] = row->previous_rank == 0;
		values[COLUMN_IS_NEW] = BoolGetDatum(row->previous_rank == 0);
		nulls[COLUMN_IS_NEW] = false;
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	query_end(scope);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(ranking_chart);

Datum
ranking_chart(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 1);
	int n = count_argument(fcinfo, 2, "n");
	Chart chart = make_chart(&ranking, count_argument(fcinfo, 3, "skip"), n);

	return return_chart(fcinfo, &chart);
}

/* A new item's climb is unknown, so it sorts last. */
static int64
climb(const ChartRow *row)
{
	return row->previous_rank == 0 ? PG_INT64_MIN : row->previous_rank - row->entry->rank;
}

static int
largest_climb_first(const void *first, const void *second)
{
	const ChartRow *a = first;
	const ChartRow *b = second;

	if (climb(a) != climb(b))
		return climb(a) > climb(b) ? -1 : 1;
	return (a->entry->place > b->entry->place) - (a->entry->place < b->entry->place);
}

PG_FUNCTION_INFO_V1(ranking_movers);

Datum
ranking_movers(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 1);
	int n = count_argument(fcinfo, 2, "n");
	Chart chart = make_chart(&ranking, 0, count_argument(fcinfo, 3, "among"));

	qsort(chart.rows, chart.count, sizeof(ChartRow), largest_climb_first);
	chart.count = Min(chart.count, n);
	return return_chart(fcinfo, &chart);
}

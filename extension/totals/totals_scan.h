/* What the planning and the scanning of the foreign table ranking._totals agree on. */
#ifndef RANKING_TOTALS_SCAN_H
#define RANKING_TOTALS_SCAN_H

#include "extension/planning.h"

typedef enum TotalsColumn
{
	TOTALS_WINDOW_ID = 1,
	TOTALS_ITEM,
	TOTALS_SIGNAL_ID,
	TOTALS_LINES,
	TOTALS_TOTAL,
	TOTALS_QUANTITY,
	TOTALS_AMOUNT,
	TOTALS_UNPRICED,
	TOTALS_PEOPLE,
	TOTALS_AUDIENCE
} TotalsColumn;

/*
 * A plan's fdw_exprs are the audience or NULL, and then the values to look up: none, a window's id,
 * or a window's id and then an item or an array of items. The scan applies these conditions
 * exactly. Its fdw_private is one integer, with a bit for each TotalsColumn that the query uses.
 */
extern void totals_begin_scan(ForeignScanState *node, int flags);
extern TupleTableSlot *totals_iterate(ForeignScanState *node);
extern void totals_rescan(ForeignScanState *node);
extern void totals_end_scan(ForeignScanState *node);
extern void totals_explain(ForeignScanState *node, ExplainState *explain);

#endif

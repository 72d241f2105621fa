/* The arguments that the readers share. Each is checked, with an ERROR that says what is wrong. */
#ifndef RANKING_ARGUMENTS_H
#define RANKING_ARGUMENTS_H

#include "extension/read/ranking.h"

/*
 * Reads which ranking is meant. The board is the first argument, and "at" and "segment" are the
 * last two.
 */
extern Ranking ranking_argument(FunctionCallInfo fcinfo, int period_position);

/* The parts of that. A null period is the list's default, and a null time is now. */
extern Ranking window_argument(FunctionCallInfo fcinfo, const RankingList *list,
                               int period_position, int at_position);
extern Period period_argument(FunctionCallInfo fcinfo, int position, const RankingList *list);
extern Text segment_argument(FunctionCallInfo fcinfo, int position);

/*
 * For the extension's own SQL, which may read any window. The name comes first, and the time
 * follows the period. None may be null.
 */
extern RankingId named_ranking(FunctionCallInfo fcinfo, int period_position);

/* Returns the day that since or until names. */
extern Window date_argument(FunctionCallInfo fcinfo, int position, const Zone *zone,
                            Window otherwise);
extern void check_date_order(Window since, Window until);

extern int count_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Returns a Text with no data if the argument is null. */
extern Text text_argument(FunctionCallInfo fcinfo, int position);

/* Returns the elements of a text[]. A null element becomes a Text with no data. */
extern Text *texts_from_array(Datum array, int *count);

#endif

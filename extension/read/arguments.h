/* The arguments that the readers share. Each is checked, with an ERROR that says what is wrong. */
#ifndef RANKING_ARGUMENTS_H
#define RANKING_ARGUMENTS_H

#include "extension/read/ranking.h"

/*
 * Reads which ranking is meant. The board is the first argument, and "at" and "segment" are the
 * last two.
 */
extern Ranking ranking_argument(FunctionCallInfo fcinfo, int period_position);

extern int count_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Returns a Text with no data if the argument is null. */
extern Text text_argument(FunctionCallInfo fcinfo, int position);

/* Returns the elements of a text[]. A null element becomes a Text with no data. */
extern Text *texts_from_array(Datum array, int *count);

#endif

/* The arguments that the readers share. Each is checked, with an ERROR that says what is wrong. */
#ifndef RANKING_ARGUMENTS_H
#define RANKING_ARGUMENTS_H

#include "extension/read/ranking.h"

/* The board is always the first argument, and at and segment are the last two. */
extern Ranking ranking_argument(FunctionCallInfo fcinfo, int period_position);

extern int count_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Absent if it is null. */
extern Text text_argument(FunctionCallInfo fcinfo, int position);

/* The elements of a text[], absent where they are null. */
extern Text *texts_from_array(Datum array, int *count);

#endif

/* The columns with which every reader's rows begin: rank, item and score. */
#ifndef RANKING_READERS_H
#define RANKING_READERS_H

#include "extension/read/ranking.h"

#define RANKED_COLUMNS 3

extern void ranked_columns(const Entry *entry, Datum *values, bool *nulls);

/* Returns the entries from a function whose rows have only those columns. */
extern Datum return_entries(FunctionCallInfo fcinfo, RankingAnswer answer);

#endif

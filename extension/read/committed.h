/* A query scope that sees what is committed now, as Redis would, and nothing else. */
#ifndef RANKING_COMMITTED_H
#define RANKING_COMMITTED_H

#include "common/storage/query.h"

extern QueryScope committed_begin(void);
extern void committed_end(QueryScope scope);

#endif

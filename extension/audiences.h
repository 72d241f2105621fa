/* What SQL functions know of audiences. */
#ifndef RANKING_AUDIENCES_H
#define RANKING_AUDIENCES_H

#include "common/scoring/audience.h"

/* Returns the events that a name such as "shop:country=KR" ranks, or NULL for all of them. */
extern const Audience *audience_counted_by(const char *name);

#endif

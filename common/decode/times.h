/* Reads the many spellings of an event's time. */
#ifndef RANKING_TIMES_H
#define RANKING_TIMES_H

#include "common/decode/json.h"
#include "common/base/text.h"
#include "common/scoring/zone.h"

/* Sets the time, or returns what is wrong, as in "is ...". The zone is for times that name none. */
extern const char *time_read(const JsonNode *node, const Zone *zone, TimestampTz *at);

#endif

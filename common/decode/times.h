/* Reads the many spellings of an event's time. */
#ifndef RANKING_TIMES_H
#define RANKING_TIMES_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "common/decode/json.h"
#include "common/base/text.h"

/* Sets the time, or returns what is wrong, as in "is ...". The zone is for times that name none. */
extern const char *time_read(const JsonNode *node, pg_tz *zone, TimestampTz *at);

/* An IANA zone, or NULL. */
extern pg_tz *iana_zone(Text name);

#endif

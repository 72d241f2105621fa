/* Reads times by a mapping's at_format, which is written as for PostgreSQL's to_timestamp. */
#ifndef RANKING_TIME_PATTERN_H
#define RANKING_TIME_PATTERN_H

#include "common/base/text.h"
#include "common/scoring/zone.h"

typedef struct TimePattern TimePattern;

/* On the main thread; an ERROR if it is malformed. The result points into the text. */
extern const TimePattern *time_pattern_compile(Text pattern);

/* On any thread: sets the time, or returns what is wrong. The zone is for a pattern with none. */
extern const char *time_pattern_read(const TimePattern *pattern, Text text, const Zone *zone,
                                     TimestampTz *at);

#endif

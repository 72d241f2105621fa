/* The clocks, and conversions of time. */
#ifndef RANKING_CLOCK_H
#define RANKING_CLOCK_H

#include "datatype/timestamp.h"

/* From the Unix epoch to PostgreSQL's. */
#define DAYS_FROM_1970_TO_2000 (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define SECS_FROM_1970_TO_2000 ((int64) DAYS_FROM_1970_TO_2000 * SECS_PER_DAY)

/* Milliseconds on a clock that never jumps, for pauses and deadlines. Safe on any thread. */
extern int64 clock_ms(void);

/* The time that picks current windows and applies age limits. Timeouts use the real clock. */
extern TimestampTz clock_now(void);
extern TimestampTz clock_transaction_start(void);

/* Days are 24 hours here, so that the result does not depend on the session's time zone. */
extern TimestampTz timestamp_minus(TimestampTz at, const Interval *span);

/* For Redis and Kafka, which count milliseconds from 1970. */
extern int64 timestamp_to_unix_ms(TimestampTz at);
extern TimestampTz timestamp_from_unix_ms(int64 ms);

#endif

/* The ranking.* settings, and the clock that one of them shifts. */
#ifndef RANKING_SETTINGS_H
#define RANKING_SETTINGS_H

#include "datatype/timestamp.h"

/* A string that is not set is empty, never NULL. */
extern char *ranking_kafka_brokers;
extern char *ranking_kafka_config_file;
extern char *ranking_redis_url;
extern char *ranking_redis_read_url;
extern char *ranking_redis_password_file;
extern char *ranking_redis_ca_file;
extern int ranking_memory_limit; /* megabytes */
extern int ranking_clock_offset; /* seconds */

extern void settings_define(void);

/* The time that picks current windows and applies age limits. Timeouts use the real clock. */
extern TimestampTz clock_now(void);

/* Days are 24 hours here, so that the result does not depend on the session's time zone. */
extern TimestampTz timestamp_minus(TimestampTz at, const Interval *span);

/* For Redis and Kafka, which count milliseconds from 1970. */
extern int64 timestamp_to_unix_ms(TimestampTz at);
extern TimestampTz timestamp_from_unix_ms(int64 ms);

#endif

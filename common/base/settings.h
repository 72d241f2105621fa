/* The values of the ranking.* settings. Only the main thread may read them. */
#ifndef RANKING_SETTINGS_H
#define RANKING_SETTINGS_H

/* A string that is not set is empty, never NULL. */
extern char *ranking_kafka_brokers;
extern char *ranking_kafka_config_file;
extern char *ranking_kafka_cluster_directory;
extern char *ranking_redis_url;
extern char *ranking_redis_read_url;
extern char *ranking_redis_password_file;
extern char *ranking_redis_ca_file;
extern char *ranking_redis_cert_file;
extern char *ranking_redis_key_file;
extern int ranking_memory_limit;       /* megabytes, or 0 if it is not set */
extern int ranking_total_memory_limit; /* likewise */
extern int ranking_ingest_threads;     /* 0 if it is not set */
extern int ranking_transform_timeout;  /* milliseconds */
extern int ranking_clock_offset;       /* seconds */

#define MEGABYTE ((int64) 1024 * 1024)

/* How many bytes all boards together may use, or 0 if only each board's own limit applies. */
extern int64 settings_total_memory(void);

#define MAX_INGEST_THREADS 64

/* How many threads may read a backlog. */
extern int settings_ingest_threads(void);

#endif

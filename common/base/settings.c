/* The values of the ranking.* settings. */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"

#include "common/base/machine.h"
#include "common/base/settings.h"

#define LEAST_TOTAL_MEMORY (64 * MEGABYTE)

/* More threads than this would mostly wait for the main one to commit. */
#define MOST_DEFAULT_THREADS 8

char *ranking_kafka_brokers;
char *ranking_kafka_config_file;
char *ranking_kafka_cluster_directory;
char *ranking_redis_url;
char *ranking_redis_read_url;
char *ranking_redis_password_file;
char *ranking_redis_ca_file;
char *ranking_redis_cert_file;
char *ranking_redis_key_file;
int ranking_memory_limit;
int ranking_total_memory_limit;
int ranking_ingest_threads;
int ranking_transform_timeout;
int ranking_clock_offset;

typedef struct MachineSize
{
	int64 memory_bytes;
	int64 cores;
} MachineSize;

/* A container can be resized while it runs, so its size is read again each second. */
static MachineSize
machine_size(void)
{
	static MachineSize size;
	static time_t read_at;

	if (read_at != time(NULL))
	{
		size = (MachineSize){machine_memory(""), machine_cores("")};
		read_at = time(NULL);
	}
	return size;
}

/* The other half is for sessions, the page cache, and what a worker does not count, such as Kafka's
 * queue. */
static int64
default_total_memory(void)
{
	int64 bytes = (machine_size().memory_bytes - (int64) NBuffers * BLCKSZ) / 2;

	return Max(bytes, LEAST_TOTAL_MEMORY);
}

int64
settings_total_memory(void)
{
	if (ranking_total_memory_limit > 0)
		return ranking_total_memory_limit * MEGABYTE;
	return ranking_memory_limit > 0 ? 0 : default_total_memory();
}

int
settings_ingest_threads(void)
{
	if (ranking_ingest_threads > 0)
		return ranking_ingest_threads;

	int64 cores = machine_size().cores;

	return (int) Min(cores, MOST_DEFAULT_THREADS);
}

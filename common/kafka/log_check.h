/*
 * Decides whether a partition's log is still the one that was read.
 *
 * A stored offset means nothing in a log that was recreated or truncated, and Kafka does not say
 * that one was. The worker, seek and replay all gather evidence and pass it to log_check, which is
 * a pure function that any thread may call.
 */
#ifndef RANKING_KAFKA_LOG_CHECK_H
#define RANKING_KAFKA_LOG_CHECK_H

typedef enum FetchOutcome
{
	FETCHED_NOTHING, /* no fetch has been made */
	FETCHED_RECORD,  /* the first record at or after the offset that was asked for */
	FETCHED_END,     /* the end of the log, as no record lies before it */
	FETCHED_DAMAGE   /* a batch that can't be read */
} FetchOutcome;

/* What came back first from a fetch at some offset. */
typedef struct Fetched
{
	FetchOutcome outcome;
	int64 offset; /* of the record or the end */
	int64 fingerprint;
} Fetched;

typedef enum Compaction
{
	COMPACTION_NOT_ASKED,
	COMPACTION_POSSIBLE, /* the topic is compacted, or Kafka will not say */
	COMPACTION_OFF
} Compaction;

typedef struct LogEvidence
{
	/* What is stored for the partition. */
	const char *stored_topic_id; /* empty if none is stored */
	int64 next_offset;           /* as it was when Kafka was asked for high */
	int64 last_offset;           /* of the last record read, or -1 */
	int64 last_fingerprint;
	bool stopped; /* an earlier check found the log replaced */

	/* What Kafka says now. */
	bool is_missing;      /* the topic has no such partition, so the rest is unknown */
	const char *topic_id; /* empty if librdkafka or the broker is too old to give one */
	int64 low;
	int64 high;
	Fetched fetched; /* at last_offset */
	Compaction compaction;
} LogEvidence;

typedef enum LogVerdict
{
	LOG_SAME,          /* this is proven, so a stopped partition may go on */
	LOG_PRESUMED_SAME, /* nothing speaks against it, but there is no last record to compare */
	LOG_NEEDS_RECORD,  /* fetch at last_offset, and check again */
	LOG_NEEDS_POLICY,  /* ask whether the topic is compacted, and check again */
	LOG_REPLACED
} LogVerdict;

/* For LOG_REPLACED, sets reason to a constant clause about the partition, and otherwise to NULL. */
extern LogVerdict log_check(const LogEvidence *evidence, const char **reason);

#endif

/* The SQL functions through which add_source, seek and replay ask Kafka about a topic. */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/base/clock.h"
#include "common/kafka/metadata_process.h"

PG_FUNCTION_INFO_V1(ranking_survey);
PG_FUNCTION_INFO_V1(ranking_check_logs);
PG_FUNCTION_INFO_V1(ranking_check_cluster);

static int64
time_to_ask(Datum time, bool isnull)
{
	if (isnull)
		return NOT_ASKED;
	if (TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(time)))
		return TIMESTAMP_IS_NOBEGIN(DatumGetTimestampTz(time)) ? 0 : PG_INT64_MAX;
	return Max(0, timestamp_to_unix_ms(DatumGetTimestampTz(time)));
}

/* Until the extension is updated, a call may lack this argument. */
static const char *
cluster_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_NARGS() <= position || PG_ARGISNULL(position)
	           ? ""
	           : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

Datum
ranking_check_cluster(PG_FUNCTION_ARGS)
{
	kafka_require_cluster(cluster_argument(fcinfo, 0));
	PG_RETURN_VOID();
}

static int
array_length_of(ArrayType *array)
{
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

static void
pose_questions(TopicMetadata *metadata, ArrayType *times, ArrayType *offsets)
{
	ArrayIterator time_iterator = array_create_iterator(times, 0, NULL);
	ArrayIterator offset_iterator = array_create_iterator(offsets, 0, NULL);
	Question *questions = palloc(array_length_of(offsets) * sizeof(Question));
	Datum value;
	bool isnull;

	metadata->questions = questions;
	while (array_iterate(offset_iterator, &value, &isnull))
	{
		Question *question = &questions[metadata->question_count++];

		question->offset = isnull ? NOT_ASKED : DatumGetInt64(value);
		question->time_ms = array_iterate(time_iterator, &value, &isnull)
		                        ? time_to_ask(value, isnull)
		                        : metadata->time_ms;
	}
}

/*
 * Implements ranking._ask_kafka: returns each partition's bounds, and the fingerprint of a chosen
 * record in it. The symbol keeps the name by which 0.1.0's install script calls it.
 */
Datum
ranking_survey(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	TopicMetadata metadata = {.time_ms = time_to_ask(PG_GETARG_DATUM(1), PG_ARGISNULL(1)),
	                          .ask_policy = true};

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0))
		return (Datum) 0;
	if (!PG_ARGISNULL(2) && !PG_ARGISNULL(3))
		pose_questions(&metadata, PG_GETARG_ARRAYTYPE_P(3), PG_GETARG_ARRAYTYPE_P(2));
	metadata_fetch_in_process(cluster_argument(fcinfo, 4), text_to_cstring(PG_GETARG_TEXT_PP(0)),
	                          &metadata);

	for (int id = 0; id < metadata.partition_count; id++)
	{
		const PartitionBounds *bounds = &metadata.partitions[id];
		bool has_record = bounds->fetched.outcome == FETCHED_RECORD &&
		                  id < metadata.question_count &&
		                  bounds->fetched.offset == metadata.questions[id].offset;
		Datum values[] = {Int32GetDatum(id),
		                  Int64GetDatum(bounds->low),
		                  Int64GetDatum(bounds->high),
		                  Int64GetDatum(bounds->at_time),
		                  Int64GetDatum(bounds->fetched.fingerprint),
		                  BoolGetDatum(metadata.may_compact)};
		bool nulls[] = {false, false, false, false, !has_record, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

/* Returns -1 for a null. */
static int64
bigint_field(HeapTupleHeader row, const char *name)
{
	bool isnull;
	Datum value = GetAttributeByName(row, name, &isnull);

	return isnull ? -1 : DatumGetInt64(value);
}

static const char *
text_field(HeapTupleHeader row, const char *name)
{
	bool isnull;
	Datum value = GetAttributeByName(row, name, &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

/* Reads an array of ranking._partition, which is in the order of the partitions. */
static LogEvidence *
stored_evidence(ArrayType *partitions)
{
	ArrayIterator iterator = array_create_iterator(partitions, 0, NULL);
	LogEvidence *logs = palloc(array_length_of(partitions) * sizeof(LogEvidence));
	Datum value;
	bool isnull;

	for (int id = 0; array_iterate(iterator, &value, &isnull); id++)
	{
		if (isnull)
			elog(ERROR, "partition %d is null", id);

		HeapTupleHeader row = DatumGetHeapTupleHeader(value);

		logs[id] = (LogEvidence){
			.stored_topic_id = text_field(row, "topic_id"),
			.next_offset = bigint_field(row, "next_offset"),
			.last_offset = bigint_field(row, "last_offset"),
			.last_fingerprint = bigint_field(row, "last_fingerprint"),
			.stopped = *text_field(row, "error") != '\0',
		};
	}
	return logs;
}

static bool
is_replaced(const TopicMetadata *metadata, int id, LogEvidence *log)
{
	const char *reason;

	metadata_add_evidence(metadata, id, log);
	return log_check(log, &reason) == LOG_REPLACED;
}

static void
return_log(ReturnSetInfo *result, const TopicMetadata *metadata, int id, bool replaced)
{
	bool missing = id >= metadata->partition_count;
	PartitionBounds bounds = missing ? (PartitionBounds){0} : metadata->partitions[id];
	Datum values[] = {Int32GetDatum(id),
	                  Int64GetDatum(bounds.low),
	                  Int64GetDatum(bounds.high),
	                  Int64GetDatum(bounds.at_time),
	                  BoolGetDatum(metadata->may_compact),
	                  BoolGetDatum(replaced),
	                  CStringGetTextDatum(metadata->topic_id)};
	bool nulls[] = {false, missing, missing, missing, missing, false, !*metadata->topic_id};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Returns each partition's bounds, and whether its log is no longer the one that was read. */
Datum
ranking_check_logs(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
		return (Datum) 0;

	ArrayType *partitions = PG_GETARG_ARRAYTYPE_P(2);
	int stored = array_length_of(partitions);
	LogEvidence *logs = stored_evidence(partitions);
	Question *questions = palloc(stored * sizeof(Question));
	TopicMetadata metadata = {.time_ms = time_to_ask(PG_GETARG_DATUM(1), PG_ARGISNULL(1)),
	                          .questions = questions,
	                          .question_count = stored,
	                          .ask_policy = true};

	for (int id = 0; id < stored; id++)
		questions[id] = (Question){metadata.time_ms, logs[id].last_offset};
	metadata_fetch_in_process(cluster_argument(fcinfo, 3), text_to_cstring(PG_GETARG_TEXT_PP(0)),
	                          &metadata);

	for (int id = 0; id < Max(stored, metadata.partition_count); id++)
		return_log((ReturnSetInfo *) fcinfo->resultinfo, &metadata, id,
		           id < stored && is_replaced(&metadata, id, &logs[id]));
	return (Datum) 0;
}

/* ranking._survey, through which add_source, seek and replay look at Kafka. */
#include "postgres.h"

#include <unistd.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/kafka/metadata_thread.h"
#include "common/base/clock.h"

PG_FUNCTION_INFO_V1(ranking_survey);

static int64
time_to_ask(Datum time, bool isnull)
{
	if (isnull)
		return NOT_ASKED;
	if (TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(time)))
		return TIMESTAMP_IS_NOBEGIN(DatumGetTimestampTz(time)) ? 0 : PG_INT64_MAX;
	return Max(0, timestamp_to_unix_ms(DatumGetTimestampTz(time)));
}

static void
pose_questions(TopicMetadata *metadata, ArrayType *times, ArrayType *offsets)
{
	ArrayIterator time_iterator = array_create_iterator(times, 0, NULL);
	ArrayIterator offset_iterator = array_create_iterator(offsets, 0, NULL);
	Datum value;
	bool isnull;

	metadata->questions =
		calloc(ArrayGetNItems(ARR_NDIM(offsets), ARR_DIMS(offsets)) + 1, sizeof(Question));
	if (metadata->questions == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	while (array_iterate(offset_iterator, &value, &isnull))
	{
		Question *question = &metadata->questions[metadata->question_count++];

		question->offset = isnull ? NOT_ASKED : DatumGetInt64(value);
		question->time_ms = array_iterate(time_iterator, &value, &isnull)
		                        ? time_to_ask(value, isnull)
		                        : metadata->time_ms;
	}
}

static void
await_answer(MetadataThread *thread, int wake_fd)
{
	while (!metadata_thread_is_idle(thread))
	{
		(void) WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_EXIT_ON_PM_DEATH,
		                         wake_fd, -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
return_bounds(const TopicMetadata *metadata, ReturnSetInfo *result)
{
	for (int id = 0; id < metadata->partition_count; id++)
	{
		const PartitionBounds *bounds = &metadata->partitions[id];
		Datum values[] = {Int32GetDatum(id),
		                  Int64GetDatum(bounds->low),
		                  Int64GetDatum(bounds->high),
		                  Int64GetDatum(bounds->at_time),
		                  Int64GetDatum(bounds->fingerprint),
		                  BoolGetDatum(metadata->may_compact)};
		bool nulls[] = {false, false, false, false, !bounds->has_record, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

static void
fetch_and_return(MetadataThread *thread, int wake_fd, FunctionCallInfo fcinfo)
{
	TopicMetadata *metadata = metadata_thread_topic(thread, 0);

	metadata->time_ms = time_to_ask(PG_GETARG_DATUM(1), PG_ARGISNULL(1));
	metadata->ask_policy = true;
	if (!PG_ARGISNULL(2) && !PG_ARGISNULL(3))
		pose_questions(metadata, PG_GETARG_ARRAYTYPE_P(3), PG_GETARG_ARRAYTYPE_P(2));
	metadata_thread_ask(thread);
	await_answer(thread, wake_fd);

	const char *failure = metadata_thread_failure(thread, 0);

	if (failure != NULL && !topic_is_missing(metadata))
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("%s", failure));
	return_bounds(metadata, (ReturnSetInfo *) fcinfo->resultinfo);
}

Datum
ranking_survey(PG_FUNCTION_ARGS)
{
	int wake[2];
	char *failure;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0))
		return (Datum) 0;

	List *topics = list_make1(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	kafka_pipe(wake);

	MetadataThread *thread = metadata_thread_create(topics, NULL, wake[1], &failure);

	close(wake[1]);
	PG_TRY();
	{
		if (thread == NULL)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR), errmsg("%s", failure));
		fetch_and_return(thread, wake[0], fcinfo);
	}
	PG_FINALLY();
	{
		if (thread != NULL)
			metadata_thread_abandon(thread);
		close(wake[0]);
	}
	PG_END_TRY();
	return (Datum) 0;
}

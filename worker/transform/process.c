/*
 * The process that runs one source's transform. It is apart from the board's worker, so a function
 * that is slow, waits for a lock or ends its session holds up no other source, and no commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/transform/call.h"
#include "worker/process.h"
#include "worker/transform/channel.h"

#define RETRY_MS 250

PGDLLEXPORT void ranking_transform_main(Datum argument);

typedef struct TransformProcess
{
	Channel *channel;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	StoredTransform transform;
	ByteBuffer results;
} TransformProcess;

static const char *
take_name(const char **names)
{
	const char *name = *names;

	*names += strlen(name) + 1;
	return name;
}

/* A value from this source is also the one that RESET goes back to. */
static void
pin_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

static void
connect_for_transform(TransformProcess *process)
{
	const char *names = process->channel->names;
	const char *board = take_name(&names);

	process_connect(process->channel->database);
	pin_setting("timezone", take_name(&names));
	process->transform.function = take_name(&names);
	process->transform.role = take_name(&names);
	process->transform.owner = take_name(&names);
	process->transform.search_path = take_name(&names);
	pin_setting("search_path", process->transform.search_path);

	/* Compiling would count against one message's time. */
	pin_setting("jit", "off");
	pgstat_report_appname(psprintf("ranking %s", board));
}

/* Returns NULL, or why the function can't be called. The transaction is then rolled back. */
static char *
find_function(TransformProcess *process, TransformFunction *function)
{
	MemoryContext caller = CurrentMemoryContext;
	char *volatile failure = NULL;

	StartTransactionCommand();
	PG_TRY();
	{
		*function = transform_find(&process->transform);

		/* A policy may go by session_user. */
		if (function->role != GetSessionUserId())
			pin_setting("session_authorization", GetUserNameFromId(function->role, false));
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		failure = CopyErrorData()->message;
		FlushErrorState();
		AbortCurrentTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return failure;
}

static void
run_in_transaction(const TransformProcess *process, TransformRun *run)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, process->transform.function);
	PushActiveSnapshot(GetTransactionSnapshot());
	transform_run(run);
	PopActiveSnapshot();
	CommitTransactionCommand();

	/* A session's advisory locks are the one kind that a rollback leaves. */
	LockReleaseSession(USER_LOCKMETHOD);
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

static void
reply(TransformProcess *process, ReplyHeader header, Text body)
{
	shm_mq_iovec parts[] = {{(char *) &header, sizeof(header)}, {body.data, body.length}};

	if (shm_mq_sendv(process->replies, parts, lengthof(parts), false, true) != SHM_MQ_SUCCESS)
		proc_exit(0);
}

static void
pause_before_retry(void)
{
	(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RETRY_MS, PG_WAIT_EXTENSION);
}

/* Answers some leading entries, or says why it can't. Returns those that are left. */
static Text
answer_some(TransformProcess *process, Text entries)
{
	uint32 epoch = pg_atomic_read_u32(&process->channel->epoch);
	TransformRun run = {.entries = entries, .results = &process->results};
	const char *failure = find_function(process, &run.function);

	if (failure != NULL)
	{
		reply(process, (ReplyHeader){REPLY_UNUSABLE, epoch}, text_of(failure));
		pause_before_retry();
		return entries;
	}

	process->results.length = 0;
	run_in_transaction(process, &run);
	if (process->results.length > 0)
		reply(process, (ReplyHeader){REPLY_RESULTS, epoch}, buffer_text(&process->results));
	if (run.is_locked_out)
	{
		reply(process, (ReplyHeader){REPLY_LOCKED_OUT, epoch}, text_of(""));
		pause_before_retry();
	}
	return run.entries;
}

static void
answer(TransformProcess *process, Text entries, MemoryContext scratch)
{
	while (entries.length > 0)
	{
		MemoryContextSwitchTo(scratch);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		entries = answer_some(process, entries);
	}
}

/* It ends when the worker lets go of the channel, which may be before it has begun. */
void
ranking_transform_main(Datum argument)
{
	MemoryContextSwitchTo(TopMemoryContext);

	dsm_segment *segment = dsm_attach(DatumGetUInt32(argument));

	if (segment == NULL)
		return;

	Channel *channel = dsm_segment_address(segment);
	TransformProcess process = {.channel = channel, .results.context = TopMemoryContext};
	MemoryContext scratch =
		AllocSetContextCreate(TopMemoryContext, "ranking request", ALLOCSET_DEFAULT_SIZES);
	Size length;
	void *request;

	connect_for_transform(&process);
	MemoryContextSwitchTo(TopMemoryContext);
	shm_mq_set_receiver((shm_mq *) channel->requests, MyProc);
	shm_mq_set_sender((shm_mq *) channel->replies, MyProc);
	process.requests = shm_mq_attach((shm_mq *) channel->requests, segment, NULL);
	process.replies = shm_mq_attach((shm_mq *) channel->replies, segment, NULL);
	while (shm_mq_receive(process.requests, &length, &request, false) == SHM_MQ_SUCCESS)
		answer(&process, (Text){request, (int) length}, scratch);
}

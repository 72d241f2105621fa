/*
 * Fetches a topic's metadata in a child process of the backend.
 *
 * A librdkafka client can't be stopped on demand: its calls and its destruction block, and its
 * threads can crash in the exit handlers of a process that ends under them. A child process can be
 * killed at any moment, so a cancelled backend is left with no thread, socket or memory of
 * librdkafka's, and exits as any other does. A background worker would do as well, but the boards
 * may have used up max_worker_processes.
 */
#include "postgres.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/pg_shmem.h"
#include "utils/wait_event.h"

#include "common/base/text.h"
#include "common/kafka/metadata_process.h"
#include "common/kafka/metadata_thread.h"

/* The child writes this to a pipe, followed by the bounds of each partition. */
typedef struct Answer
{
	int sqlstate; /* 0 unless it has failed */
	char failure[1024];
	TopicMetadata metadata;
} Answer;

typedef struct HelperProcess
{
	pid_t pid;
	int answer_fd;
} HelperProcess;

static void
set_failure(Answer *answer, int sqlstate, const char *failure)
{
	answer->sqlstate = sqlstate;
	strlcpy(answer->failure, failure, sizeof(answer->failure));
}

static void
ask_kafka(const char *cluster, const char *topic, Answer *answer)
{
	int wake[2];
	char *failure;

	kafka_pipe(wake);

	MetadataThread *thread =
		metadata_thread_create(cluster, list_make1(pstrdup(topic)), NULL, wake[1], &failure);

	if (thread == NULL)
	{
		set_failure(answer, ERRCODE_CONFIG_FILE_ERROR, failure);
		return;
	}

	TopicMetadata *metadata = metadata_thread_topic(thread, 0);

	answer->metadata.topic = metadata->topic;
	answer->metadata.fetch_wait_ms = metadata->fetch_wait_ms;
	*metadata = answer->metadata;
	metadata_thread_ask(thread);
	while (!metadata_thread_is_idle(thread))
		(void) poll(&(struct pollfd){.fd = wake[0], .events = POLLIN}, 1, -1);

	answer->metadata = *metadata;
	failure = metadata_thread_failure(thread, 0);
	if (failure != NULL && !topic_is_missing(metadata))
		set_failure(answer, ERRCODE_CONNECTION_FAILURE, failure);
}

static void
write_answer(int fd, const Answer *answer)
{
	FILE *pipe = fdopen(fd, "w");

	if (pipe == NULL)
		return;
	(void) fwrite(answer, sizeof(Answer), 1, pipe);
	for (int id = 0; id < answer->metadata.partition_count; id++)
		(void) fwrite(&answer->metadata.partitions[id], sizeof(PartitionBounds), 1, pipe);
	(void) fclose(pipe);
}

/*
 * The child inherits the backend's transaction, locks and client socket, and must touch none of
 * them. So it handles no signal, gives up the shared memory, and lets no ERROR out.
 */
static void
run_child(const char *cluster, const char *topic, const TopicMetadata *questions, int answer_fd)
{
	Answer answer = {.metadata = *questions};

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != MyProcPid)
		_exit(1);
	PGSharedMemoryDetach();
	on_exit_reset();
	ExitOnAnyError = false;
	error_context_stack = NULL;
	PG_TRY();
	{
		ask_kafka(cluster, topic, &answer);
		write_answer(answer_fd, &answer);
	}
	PG_CATCH();
	{
		_exit(1);
	}
	PG_END_TRY();
	_exit(0);
}

static HelperProcess
start_child(const char *cluster, const char *topic, const TopicMetadata *questions)
{
	int ends[2];
	sigset_t all, previous;

	/* The child blocks while the pipe is full. Clearing a flag of a new pipe can't fail. */
	kafka_pipe(ends);
	(void) fcntl(ends[1], F_SETFL, 0);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	pid_t pid = fork();
	int error = errno;

	if (pid == 0)
		run_child(cluster, topic, questions, ends[1]);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	close(ends[1]);
	if (pid < 0)
	{
		close(ends[0]);
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("could not start a process to ask Kafka: %s", strerror(error)));
	}
	return (HelperProcess){pid, ends[0]};
}

static void
end_child(int code, Datum argument)
{
	const HelperProcess *child = (const HelperProcess *) DatumGetPointer(argument);

	(void) kill(child->pid, SIGKILL);
	while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	close(child->answer_fd);
}

static void
read_answer(const HelperProcess *child, void *into, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		(void) WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_EXIT_ON_PM_DEATH,
		                         child->answer_fd, -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		ssize_t length = read(child->answer_fd, (char *) into + done, size - done);

		if (length == 0 || (length < 0 && errno != EAGAIN))
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			        errmsg("the process that was asking Kafka ended without an answer"));
		done += Max(length, 0);
	}
}

/* The message may quote the properties file or a broker, which can use any encoding. */
static void
raise_failure(Answer *answer)
{
	replace_invalid_bytes(answer->failure);
	ereport(ERROR, errcode(answer->sqlstate), errmsg("%s", answer->failure));
}

static void
receive_metadata(const HelperProcess *child, TopicMetadata *metadata)
{
	Answer answer;

	read_answer(child, &answer, sizeof(answer));
	if (answer.sqlstate != 0)
		raise_failure(&answer);

	size_t size = answer.metadata.partition_count * sizeof(PartitionBounds);

	*metadata = answer.metadata;
	metadata->topic = NULL;
	metadata->partitions = palloc(size);
	read_answer(child, metadata->partitions, size);
}

void
metadata_fetch_in_process(const char *cluster, const char *topic, TopicMetadata *metadata)
{
	HelperProcess child = start_child(cluster, topic, metadata);

	/* Unlike PG_FINALLY, this also runs when the backend is terminated. */
	PG_ENSURE_ERROR_CLEANUP(end_child, PointerGetDatum(&child));
	{
		receive_metadata(&child, metadata);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_child, PointerGetDatum(&child));
	end_child(0, PointerGetDatum(&child));
}

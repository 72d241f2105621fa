/*
 * Looks up host names. getaddrinfo can't be interrupted, so it runs on a thread of its own, which
 * shares nothing with the backend but a socket and may go on after the backend has stopped waiting.
 */
#include "postgres.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/thread.h"
#include "common/redis/lookup.h"

typedef struct LookupTask
{
	Address address;
	pgsocket answer_to;
} LookupTask;

static void
resolve(const Address *address, int flags, Lookup *lookup)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
	struct addrinfo *found;
	char port[12];

	snprintf(port, sizeof(port), "%d", address->port);
	lookup->error = getaddrinfo(address->host, port, &hints, &found);
	if (lookup->error != 0)
		return;
	for (struct addrinfo *at = found; at && lookup->count < MAX_LOOKUP_RESULTS; at = at->ai_next)
	{
		SockAddr *result = &lookup->results[lookup->count++];

		memcpy(&result->addr, at->ai_addr, at->ai_addrlen);
		result->salen = at->ai_addrlen;
	}
	freeaddrinfo(found);
}

bool
lookup_at_once(const Address *address, Lookup *lookup)
{
	memset(lookup, 0, sizeof(*lookup));
	if (address->port != 0)
		resolve(address, AI_NUMERICHOST, lookup);
	else
	{
		SockAddr *result = &lookup->results[lookup->count++];
		struct sockaddr_un *local = (struct sockaddr_un *) &result->addr;

		local->sun_family = AF_UNIX;
		strlcpy(local->sun_path, address->host, sizeof(local->sun_path));
		result->salen = sizeof(*local);
	}
	return lookup->error == 0;
}

static void *
run_task(void *argument)
{
	LookupTask *task = argument;
	Lookup lookup = {0};

	resolve(&task->address, 0, &lookup);
	(void) send(task->answer_to, &lookup, sizeof(lookup), MSG_NOSIGNAL);
	close(task->answer_to);
	free(task);
	return NULL;
}

/* Returns 0, or the errno of the failure. */
static int
start_task(const Address *address, pgsocket answer_to)
{
	LookupTask *task = malloc(sizeof(LookupTask));

	if (task == NULL)
		return ENOMEM;
	*task = (LookupTask){*address, answer_to};
	if (thread_start(run_task, task))
		return 0;

	int error = errno;

	free(task);
	return error;
}

pgsocket
lookup_start(const Address *address)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
		return PGINVALID_SOCKET;

	int error = start_task(address, ends[1]);

	if (error == 0)
		return ends[0];
	close(ends[0]);
	close(ends[1]);
	errno = error;
	return PGINVALID_SOCKET;
}

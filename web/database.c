/* Runs the embedded queries, and never waits for PostgreSQL without a limit. */
#include <err.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "web/database.h"
#include "web/embedded.h"
#include "web/pool.h"
#include "web/template.h"

/* The server gives up first, so that a slow query neither costs a session nor runs on unheard. */
#define QUERY_SECONDS 3
#define SLOW_QUERY_SECONDS 30
#define GRACE_SECONDS 1

#define SESSION_SETTINGS                                                                           \
	"SET search_path = pg_catalog; SET jit = off;"                                                 \
	"SET default_transaction_read_only = on; SET extra_float_digits = 1"

typedef struct Call
{
	const char *file;
	int seconds;
	int count;
	const char *const *arguments;
	struct timespec deadline;
	Session *session;
} Call;

static atomic_bool away;

static int
milliseconds_left(const Call *call)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int) ((call->deadline.tv_sec - now.tv_sec) * 1000 +
	              (call->deadline.tv_nsec - now.tv_nsec) / 1000000);
}

static bool
await_socket(const Call *call, short events)
{
	struct pollfd socket = {.fd = PQsocket(call->session->connection), .events = events};
	int timeout = milliseconds_left(call);

	return timeout > 0 && poll(&socket, 1, timeout) > 0;
}

/* The last result of what was sent, or NULL if the connection failed or time ran out. */
static PGresult *
await_result(const Call *call)
{
	PGconn *connection = call->session->connection;
	PGresult *last = NULL;

	for (;;)
	{
		while (PQisBusy(connection))
			if (!await_socket(call, PQflush(connection) == 1 ? POLLIN | POLLOUT : POLLIN) ||
			    !PQconsumeInput(connection))
			{
				PQclear(last);
				return NULL;
			}

		PGresult *next = PQgetResult(connection);

		if (!next)
			return last;
		PQclear(last);
		last = next;
	}
}

static bool
run_command(const Call *call, const char *command)
{
	PGresult *result = PQsendQuery(call->session->connection, command) ? await_result(call) : NULL;
	bool done = PQresultStatus(result) == PGRES_COMMAND_OK;

	PQclear(result);
	return done;
}

static bool
connect_session(const Call *call)
{
	static const char *const keywords[] = {"client_encoding", "fallback_application_name", NULL};
	static const char *const values[] = {"UTF8", "ranking-web", NULL};
	PGconn *connection = call->session->connection = PQconnectStartParams(keywords, values, false);
	PostgresPollingStatusType step = PGRES_POLLING_WRITING;

	while (step != PGRES_POLLING_OK)
	{
		if (PQstatus(connection) == CONNECTION_BAD ||
		    !await_socket(call, step == PGRES_POLLING_READING ? POLLIN : POLLOUT))
			return false;
		step = PQconnectPoll(connection);
	}
	return PQsetnonblocking(connection, true) == 0 && run_command(call, SESSION_SETTINGS);
}

static bool
set_timeout(const Call *call)
{
	char command[64];

	if (call->session->timeout_seconds == call->seconds)
		return true;
	call->session->timeout_seconds = call->seconds;
	snprintf(command, sizeof(command), "SET statement_timeout = '%ds'", call->seconds);
	return run_command(call, command);
}

static void
disconnect(Session *session)
{
	PQfinish(session->connection);
	*session = (Session){0};
}

/* The server's answer, which may be an error, or NULL if the session is of no more use. */
static PGresult *
execute(const Call *call)
{
	PGconn *connection = call->session->connection;
	const EmbeddedFile *query = embedded_file(call->file);
	uint64_t bit = UINT64_C(1) << (query - embedded_files);

	if (!set_timeout(call))
		return NULL;
	if (!(call->session->prepared & bit))
	{
		char *text = template_render(query->name, NULL);
		PGresult *result =
			PQsendPrepare(connection, query->name, text, 0, NULL) ? await_result(call) : NULL;

		free(text);
		if (PQresultStatus(result) != PGRES_COMMAND_OK)
			return result;
		PQclear(result);
		call->session->prepared |= bit;
	}
	if (!PQsendQueryPrepared(connection, query->name, call->count, call->arguments, NULL, NULL, 0))
		return NULL;
	return await_result(call);
}

/* The cause may name hosts and roles, so it goes to the log alone, once an outage. */
static void
report_outage(const char *cause, Problem *problem)
{
	if (!atomic_exchange(&away, true))
		warnx("PostgreSQL is not answering: %.*s", (int) strcspn(cause, "\n"),
		      *cause ? cause : "timed out");
	fail(problem, MHD_HTTP_SERVICE_UNAVAILABLE, "PostgreSQL is not answering");
}

static PGresult *
execute_or_reconnect(const Call *call, Problem *problem)
{
	Session *session = call->session;
	PGresult *result = session->connection ? execute(call) : NULL;

	/* An idle session may have been ended long ago, and a read is safe to repeat. */
	if (!result && milliseconds_left(call) > 0)
	{
		disconnect(session);
		result = connect_session(call) ? execute(call) : NULL;
	}
	if (!result)
	{
		report_outage(session->connection ? PQerrorMessage(session->connection) : "", problem);
		disconnect(session);
	}
	else if (atomic_exchange(&away, false))
		warnx("PostgreSQL is answering again");
	return result;
}

typedef struct ErrorKind
{
	const char *sqlstate; /* or its class */
	unsigned status;
	const char *hint;
} ErrorKind;

static const ErrorKind error_kinds[] = {
	{"22", MHD_HTTP_BAD_REQUEST, ""},
	{"42704", MHD_HTTP_NOT_FOUND, ""},
	{"42501", MHD_HTTP_SERVICE_UNAVAILABLE,
     "Give this program's role access with ranking.grant_access(role, 'read')."},
	{"3F000", MHD_HTTP_SERVICE_UNAVAILABLE, "Run CREATE EXTENSION ranking, or set PGDATABASE."},
	{"42P01", MHD_HTTP_SERVICE_UNAVAILABLE, "Run CREATE EXTENSION ranking, or set PGDATABASE."},
	{"", MHD_HTTP_SERVICE_UNAVAILABLE, ""},
};

static void
report_error(const PGresult *result, Problem *problem)
{
	const ErrorKind *kind = error_kinds;
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *own_hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	while (strncmp(sqlstate ? sqlstate : "", kind->sqlstate, strlen(kind->sqlstate)) != 0)
		kind++;
	fail(problem, kind->status, "%s", message ? message : "PostgreSQL is not answering");
	hint(problem, "%s", own_hint ? own_hint : kind->hint);
}

PGresult *
database_query(const char *file, bool is_slow, int count, const char *const *arguments,
               Problem *problem)
{
	Call call = {.file = file,
	             .seconds = is_slow ? SLOW_QUERY_SECONDS : QUERY_SECONDS,
	             .count = count,
	             .arguments = arguments};

	clock_gettime(CLOCK_MONOTONIC, &call.deadline);
	call.deadline.tv_sec += call.seconds + GRACE_SECONDS;
	call.session = pool_borrow(&call.deadline, is_slow);
	if (!call.session)
	{
		report_outage("every connection is busy", problem);
		return NULL;
	}

	PGresult *result = execute_or_reconnect(&call, problem);

	pool_return(call.session, is_slow);
	if (result && PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		report_error(result, problem);
		PQclear(result);
		return NULL;
	}
	return result;
}

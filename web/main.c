/* ranking-web: the live pages, a JSON API and metrics for the boards of one database. */
#include <err.h>
#include <getopt.h>
#include <netdb.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "web/answer.h"

#define MAX_CLIENTS 8192
#define SPARE_FILES 64 /* left for PostgreSQL's sockets when clients take all the rest */
#define IDLE_SECONDS 20
#define THREAD_STACK_BYTES ((size_t) 1 << 20)

static const char usage[] =
	"Serves the live pages, JSON API and metrics of the ranking extension.\n"
	"\n"
	"Usage: ranking-web [--listen HOST:PORT] [--host-name NAME]\n"
	"\n"
	"  --listen HOST:PORT  where to listen (default 127.0.0.1:8080); port 0 takes a free one\n"
	"  --host-name NAME    the domain that a proxy in front is reached by\n"
	"\n"
	"It connects by PGHOST, PGPORT, PGDATABASE, PGUSER and libpq's other variables, and its role\n"
	"needs ranking.grant_access(role, 'read').\n";

typedef struct Options
{
	const char *listen;
	const char *host_name;
} Options;

static Options
read_options(int argc, char **argv)
{
	static const struct option known[] = {{"listen", required_argument, NULL, 'l'},
	                                      {"host-name", required_argument, NULL, 'n'},
	                                      {"help", no_argument, NULL, 'h'},
	                                      {0}};
	Options options = {.listen = "127.0.0.1:8080"};
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1)
		if (option == 'l')
			options.listen = optarg;
		else if (option == 'n')
			options.host_name = optarg;
		else
			break;
	if (option != -1 || optind < argc)
	{
		fputs(usage, option == 'h' ? stdout : stderr);
		exit(option == 'h' ? EXIT_SUCCESS : 2);
	}
	return options;
}

static struct addrinfo *
resolve(const char *listen)
{
	char host[256], port[6], excess;
	struct addrinfo *address;

	if ((sscanf(listen, "[%255[^]]]:%5[0-9]%c", host, port, &excess) != 2 &&
	     sscanf(listen, "%255[^:]:%5[0-9]%c", host, port, &excess) != 2) ||
	    strtol(port, NULL, 10) > UINT16_MAX)
		errx(2, "--listen takes HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080, not \"%s\"",
		     listen);

	int error = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);

	if (error)
		errx(EXIT_FAILURE, "could not resolve \"%s\": %s", host, gai_strerror(error));
	return address;
}

static bool
is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *) address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *) address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int
listen_on(const struct addrinfo *address, const char *name)
{
	int listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
	    bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, SOMAXCONN))
		err(EXIT_FAILURE, "could not listen on %s", name);
	return listener;
}

static void
announce(int listener)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	getsockname(listener, (struct sockaddr *) &address, &size);
	getnameinfo((struct sockaddr *) &address, size, host, sizeof(host), port, sizeof(port),
	            NI_NUMERICHOST | NI_NUMERICSERV);
	printf(strchr(host, ':') ? "Listening on http://[%s]:%s/\n" : "Listening on http://%s:%s/\n",
	       host, port);
	fflush(stdout);
}

/* Raises the limit on open files as far as it goes, and returns how many clients then fit. */
static unsigned
make_room_for_clients(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_cur < MAX_CLIENTS + SPARE_FILES ? files.rlim_cur - SPARE_FILES : MAX_CLIENTS;
}

/* Decoding waits until the path has been split, so that %2F can be part of an item. */
static size_t
leave_encoded(void *context, struct MHD_Connection *connection, char *text)
{
	return strlen(text);
}

static enum MHD_Result
handle(void *only_host, struct MHD_Connection *connection, const char *path, const char *method,
       const char *version, const char *body, size_t *body_size, void **state)
{
	/* To answer before the whole request is in would close the connection. */
	if (*state && *body_size == 0)
		return answer(connection, method, path, *state, only_host);
	if (*state)
		body_add(*state, body, *body_size);
	else
		*state = body_create();
	*body_size = 0;
	return MHD_YES;
}

static void
end_request(void *context, struct MHD_Connection *connection, void **state,
            enum MHD_RequestTerminationCode how)
{
	body_free(*state);
	*state = NULL;
}

int
main(int argc, char **argv)
{
	Options options = read_options(argc, argv);
	struct addrinfo *address = resolve(options.listen);
	int listener = listen_on(address, options.listen);
	sigset_t endings;

	if (!options.host_name && is_loopback(address->ai_addr))
		options.host_name = "localhost";
	freeaddrinfo(address);

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_BLOCK, &endings, NULL);

	/* Each client has a thread, and holds a database session only while its query runs. */
	struct MHD_Daemon *server = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
		handle, (void *) options.host_name, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, make_room_for_clients(), MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES,
		MHD_OPTION_UNESCAPE_CALLBACK, leave_encoded, NULL, MHD_OPTION_NOTIFY_COMPLETED, end_request,
		NULL, MHD_OPTION_END);

	if (!server)
		errx(EXIT_FAILURE, "could not start the HTTP server");
	announce(listener);
	sigwait(&endings, &(int){0});
	MHD_stop_daemon(server);
	return EXIT_SUCCESS;
}

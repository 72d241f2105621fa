/* Sockets and TLS. A stream that is not closed counts as one of PostgreSQL's external files. */
#include "postgres.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "storage/fd.h"

#include "common/base/files.h"
#include "common/base/settings.h"
#include "common/redis/stream.h"

/* Keepalives must come before a firewall forgets an idle connection. */
#define KEEPALIVE_SECONDS 60

#define CURE_SERVER "check that it is running and that the URL is right"
#define CURE_TLS "check that the port speaks TLS and asks for no client certificate"
#define CURE_CA_FILE "make ranking.redis_ca_file a PEM file that PostgreSQL can read"
#define CURE_CERTIFICATE "check ranking.redis_ca_file, and that the certificate names this host"

static void
replace_socket(Stream *stream, pgsocket socket)
{
	static uint64 sockets_made;

	if (stream->socket != PGINVALID_SOCKET)
		close(stream->socket);
	stream->socket = socket;
	stream->serial = ++sockets_made;
}

void
stream_close(Stream *stream)
{
	if (stream->state == STREAM_CLOSED)
		return;
	SSL_free(stream->tls);
	stream->tls = NULL;
	replace_socket(stream, PGINVALID_SOCKET);
	ReleaseExternalFD();
	stream->state = STREAM_CLOSED;
}

static void
fail(Stream *stream, const char *what, const char *why, const char *cure)
{
	snprintf(stream->problem, sizeof(stream->problem), "%s (%s)", what, why);
	stream->cure = cure;
	stream_close(stream);
}

static void
lose(Stream *stream, int error)
{
	fail(stream, "closed the connection", error ? strerror(error) : "end of stream",
	     "check that it is running, and that the URL says rediss:// only if it uses TLS");
}

/* Returns OpenSSL's first error and empties its queue, as the process's other users expect. */
static const char *
tls_error(void)
{
	unsigned long code = ERR_get_error();
	const char *reason = ERR_reason_error_string(code);

	ERR_clear_error();
	if (ERR_GET_LIB(code) == ERR_LIB_SYS)
		return strerror(ERR_GET_REASON(code));
	return reason ? reason : "unknown TLS error";
}

/* After an OpenSSL call that moved no bytes, notes what it waits for or fails the stream. */
static void
tls_stalled(Stream *stream, int result)
{
	int system_error = errno;
	int error = SSL_get_error(stream->tls, result);
	long verdict = SSL_get_verify_result(stream->tls);

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		stream->wants_write = error == SSL_ERROR_WANT_WRITE;
	else if (verdict != X509_V_OK)
		fail(stream, "has a certificate that can't be trusted",
		     X509_verify_cert_error_string(verdict), CURE_CERTIFICATE);
	else if (error == SSL_ERROR_SSL)
		fail(stream, "broke off TLS", tls_error(), CURE_TLS);
	else
		lose(stream, error == SSL_ERROR_SYSCALL ? system_error : 0);
	ERR_clear_error();
}

static void
tls_prepare(void)
{
	ERR_clear_error();
	errno = 0;
}

/* The CA file is read for each connection, so that it can be replaced while the server runs. */
static SSL *
tls_create(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *tls = NULL;

	if (context && (*ranking_redis_ca_file
	                    ? SSL_CTX_load_verify_locations(context, ranking_redis_ca_file, NULL)
	                    : SSL_CTX_set_default_verify_paths(context)))
		tls = SSL_new(context);
	SSL_CTX_free(context);
	return tls;
}

static bool
tls_expect_host(SSL *tls, const char *host)
{
	SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) ||
	       (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host));
}

static void
start_securing(Stream *stream)
{
	if (file_is_special(ranking_redis_ca_file))
	{
		fail(stream, "can't be verified", "not a regular file", CURE_CA_FILE);
		return;
	}
	tls_prepare();

	SSL *tls = stream->tls = tls_create();

	if (tls == NULL || !SSL_set_fd(tls, stream->socket) ||
	    !SSL_set_min_proto_version(tls, TLS1_2_VERSION) ||
	    !tls_expect_host(tls, stream->address->host))
	{
		fail(stream, "can't be verified", tls_error(), CURE_CA_FILE);
		return;
	}
	SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
	SSL_set_read_ahead(tls, true);
	stream->state = STREAM_SECURING;
}

static void
continue_securing(Stream *stream)
{
	tls_prepare();

	int result = SSL_connect(stream->tls);

	stream->wants_write = false;
	if (result == 1)
		stream->state = STREAM_OPEN;
	else
		tls_stalled(stream, result);
}

/* Connects to the next address that the lookup found. error is why the previous one failed. */
static void
start_connecting(Stream *stream, int error)
{
	while (stream->tried < stream->lookup.count)
	{
		const SockAddr *to = &stream->lookup.results[stream->tried++];

		replace_socket(stream, PGINVALID_SOCKET);
		replace_socket(stream,
		               socket(to->addr.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
		if (stream->socket != PGINVALID_SOCKET &&
		    (connect(stream->socket, (const struct sockaddr *) &to->addr, to->salen) == 0 ||
		     errno == EINPROGRESS))
		{
			stream->state = STREAM_CONNECTING;
			stream->wants_write = true;
			return;
		}
		error = errno;
	}
	fail(stream, "is unreachable", strerror(error), CURE_SERVER);
}

static void
tune_tcp(pgsocket socket)
{
	(void) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	(void) setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	(void) setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
}

static void
continue_connecting(Stream *stream)
{
	int error;

	if (poll(&(struct pollfd){.fd = stream->socket, .events = POLLOUT}, 1, 0) <= 0)
		return;
	if (getsockopt(stream->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) != 0)
		error = errno;
	if (error != 0)
	{
		start_connecting(stream, error);
		return;
	}
	if (stream->address->port != 0)
		tune_tcp(stream->socket);
	stream->wants_write = false;
	if (stream->use_tls)
		start_securing(stream);
	else
		stream->state = STREAM_OPEN;
}

static void
continue_looking_up(Stream *stream)
{
	if (recv(stream->socket, &stream->lookup, sizeof(Lookup), 0) != sizeof(Lookup))
		return;
	if (stream->lookup.error != 0)
		fail(stream, "can't be looked up", gai_strerror(stream->lookup.error),
		     "check the host's name");
	else
		start_connecting(stream, 0);
}

void
stream_open(Stream *stream, const Address *address, bool use_tls)
{
	*stream = (Stream){.socket = PGINVALID_SOCKET, .address = address, .use_tls = use_tls};
	if (!AcquireExternalFD())
	{
		fail(stream, "is unreachable", strerror(errno), "raise max_files_per_process");
		return;
	}
	stream->state = STREAM_LOOKING_UP;
	if (lookup_at_once(address, &stream->lookup))
		start_connecting(stream, 0);
	else
	{
		replace_socket(stream, lookup_start(address));
		if (stream->socket == PGINVALID_SOCKET)
			fail(stream, "can't be looked up", strerror(errno), "check the system's limits");
	}
}

void
stream_advance(Stream *stream)
{
	if (stream->state == STREAM_LOOKING_UP)
		continue_looking_up(stream);
	if (stream->state == STREAM_CONNECTING)
		continue_connecting(stream);
	if (stream->state == STREAM_SECURING)
		continue_securing(stream);
}

/* Returns how many bytes a read or write moved, and fails the stream if it hit an error. */
static int
moved(Stream *stream, ssize_t result)
{
	if (result > 0)
		return (int) result;
	if (stream->tls)
		tls_stalled(stream, (int) result);
	else if (result == 0 || (errno != EAGAIN && errno != EINTR))
		lose(stream, result == 0 ? 0 : errno);
	return 0;
}

int
stream_read(Stream *stream, char *buffer, int size)
{
	if (stream->tls)
		tls_prepare();
	stream->wants_write = false;

	int length = moved(stream, stream->tls ? SSL_read(stream->tls, buffer, size)
	                                       : recv(stream->socket, buffer, size, 0));

	stream->has_more = length > 0 && (stream->tls ? SSL_has_pending(stream->tls) : length == size);
	return length;
}

int
stream_write(Stream *stream, const char *data, int length)
{
	if (stream->tls)
		tls_prepare();
	stream->wants_write = false;

	int written = moved(stream, stream->tls ? SSL_write(stream->tls, data, length)
	                                        : send(stream->socket, data, length, MSG_NOSIGNAL));

	stream->wants_write |= written == 0 && stream->tls == NULL;
	return written;
}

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

#include "storage/fd.h"

#include "common/redis/stream.h"
#include "common/redis/tls.h"

/* Keepalives must come before a firewall forgets an idle connection. */
#define KEEPALIVE_SECONDS 60

#define CURE_SERVER "check that it is running and that the URL is right"
#define CURE_TLS                                                                                   \
	"check that the port speaks TLS, and that ranking.redis_cert_file is a certificate it accepts if it asks for one"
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
	     stream->url->tls
	         ? "check that it is running, that it uses TLS, and whether it asks for a "
	           "client certificate, which ranking.redis_cert_file gives"
	         : "check that it is running, and that the URL says rediss:// if it uses TLS");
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

static void
start_securing(Stream *stream)
{
	TlsFailure failure;

	tls_prepare();
	stream->tls = tls_create(stream->socket, stream->address, stream->url, &failure);
	if (stream->tls == NULL)
		fail(stream, failure.what, failure.why, failure.cure);
	else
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
	if (stream->url->tls)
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
stream_open(Stream *stream, const Address *address, const RedisUrl *url)
{
	*stream = (Stream){.socket = PGINVALID_SOCKET, .address = address, .url = url};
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

/* Makes OpenSSL sessions from the settings, and checks the names in a server's certificate. */
#include "postgres.h"

#include <arpa/inet.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/base/files.h"
#include "common/base/settings.h"
#include "common/redis/tls.h"

#define CURE_CA_FILE "make ranking.redis_ca_file a PEM file that PostgreSQL can read"
#define CURE_CLIENT_FILES                                                                          \
	"make ranking.redis_cert_file and ranking.redis_key_file PEM files that PostgreSQL can read, " \
	"with the certificate's own key and no passphrase"

const char *
tls_error(void)
{
	unsigned long code = ERR_get_error();
	const char *reason = ERR_reason_error_string(code);

	ERR_clear_error();
	if (ERR_GET_LIB(code) == ERR_LIB_SYS)
		return strerror(ERR_GET_REASON(code));
	return reason ? reason : "unknown TLS error";
}

static bool
is_ip_address(const char *host)
{
	struct in6_addr ignored;

	return inet_pton(AF_INET, host, &ignored) == 1 || inet_pton(AF_INET6, host, &ignored) == 1;
}

static bool
url_has_host(const RedisUrl *url, const char *host)
{
	for (int i = 0; i < url->server_count; i++)
		if (strcmp(url->servers[i].host, host) == 0)
			return true;
	return false;
}

/*
 * A cluster or a sentinel may announce a node by its address, while the node's certificate has the
 * name in the URL. Whoever has a certificate for that name is trusted with everything already.
 */
static int
accept_url_hosts(int is_good, X509_STORE_CTX *chain)
{
	const SSL *tls = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
	const RedisUrl *url = SSL_get_app_data(tls);

	if (is_good || X509_STORE_CTX_get_error(chain) != X509_V_ERR_IP_ADDRESS_MISMATCH)
		return is_good;
	for (int i = 0; i < url->server_count; i++)
		if (!is_ip_address(url->servers[i].host) &&
		    X509_check_host(X509_STORE_CTX_get0_cert(chain), url->servers[i].host, 0,
		                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1)
		{
			X509_STORE_CTX_set_error(chain, X509_V_OK);
			return true;
		}
	return false;
}

static bool
expect_host(SSL *tls, const char *host, const RedisUrl *url)
{
	const char *first = url->servers[0].host;

	SSL_set_verify(tls, SSL_VERIFY_PEER, url_has_host(url, host) ? NULL : accept_url_hosts);
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (!is_ip_address(host))
		return SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
	return SSL_set_app_data(tls, (void *) url) &&
	       X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) &&
	       (url_has_host(url, host) || is_ip_address(first) ||
	        SSL_set_tlsext_host_name(tls, first));
}

/* These two return NULL, or why they have failed. */
static const char *
load_authorities(SSL_CTX *context)
{
	if (file_is_special(ranking_redis_ca_file))
		return "not a regular file";
	if (*ranking_redis_ca_file ? SSL_CTX_load_verify_locations(context, ranking_redis_ca_file, NULL)
	                           : SSL_CTX_set_default_verify_paths(context))
		return NULL;
	return tls_error();
}

static const char *
load_client_certificate(SSL_CTX *context)
{
	const char *key_file =
		*ranking_redis_key_file ? ranking_redis_key_file : ranking_redis_cert_file;

	if (*key_file == '\0')
		return NULL;
	if (file_is_special(ranking_redis_cert_file) || file_is_special(key_file))
		return "not a regular file";

	/* Without a passphrase to try, OpenSSL would ask for one on the server's terminal. */
	SSL_CTX_set_default_passwd_cb_userdata(context, (void *) "");
	if (SSL_CTX_use_certificate_chain_file(context, ranking_redis_cert_file) &&
	    SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) &&
	    SSL_CTX_check_private_key(context))
		return NULL;
	return tls_error();
}

static SSL *
create_session(TlsFailure *failure)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	const char *why = context != NULL ? load_authorities(context) : tls_error();
	SSL *tls = NULL;

	if (why != NULL)
		failure->why = why;
	else if ((why = load_client_certificate(context)) != NULL)
		*failure = (TlsFailure){"can't be shown the client certificate", why, CURE_CLIENT_FILES};
	else if ((tls = SSL_new(context)) == NULL)
		failure->why = tls_error();
	SSL_CTX_free(context);
	return tls;
}

SSL *
tls_create(pgsocket socket, const Address *address, const RedisUrl *url, TlsFailure *failure)
{
	*failure = (TlsFailure){.what = "can't be verified", .cure = CURE_CA_FILE};

	SSL *tls = create_session(failure);

	if (tls == NULL)
		return NULL;
	SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
	SSL_set_read_ahead(tls, true);
	if (SSL_set_fd(tls, socket) && SSL_set_min_proto_version(tls, TLS1_2_VERSION) &&
	    expect_host(tls, address->host, url))
		return tls;
	failure->why = tls_error();
	SSL_free(tls);
	return NULL;
}

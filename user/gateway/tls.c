#include "gateway/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "gateway/authority.h"
#include "gateway/channel.h"
#include "gateway/roots.h"
#include "gateway/tls_sessions.h"

struct tls {
    struct authority *authority;
    SSL_CTX *downstream;
    SSL_CTX *upstream;
};

#define ALPN_HTTP1 "\x08http/1.1"
#define ALPN_HTTP2 "\x02h2"

static const char *const offers[] = {
    [TLS_ONLY_HTTP1] = ALPN_HTTP1,
    [TLS_HTTP1_FIRST] = ALPN_HTTP1 ALPN_HTTP2,
    [TLS_HTTP2_FIRST] = ALPN_HTTP2 ALPN_HTTP1,
};

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    (void)context;
    const char *ours = SSL_get_app_data(connection);
    return SSL_select_next_proto((unsigned char **)chosen, length, (const unsigned char *)ours,
                                 (unsigned)strlen(ours), offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_ciphersuites(
            context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"))
        channel_fail("cannot set up TLS: %s", ERR_error_string(ERR_get_error(), NULL));
    /* Many peers close without an alert. HTTP's own framing shows a cut message. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                     SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

struct tls *tls_new(const char *roots_pem)
{
    struct tls *tls = xcalloc(1, sizeof(*tls));
    if (!(tls->authority = authority_new()))
        channel_fail("cannot make a CA: %s", ERR_error_string(ERR_get_error(), NULL));
    /* Sent first, because the command may be waiting for it. */
    AUTO_FREE char *pem = authority_pem(tls->authority);
    channel_send_text(GATEWAY_AUTHORITY, pem);

    tls->downstream = new_context(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(tls->downstream, choose_protocol, NULL);
    tls->upstream = new_context(TLS_client_method());
    tls_sessions_set_up(tls->upstream);
    SSL_CTX_set_verify(tls->upstream, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(tls->upstream, roots_verify, roots_new(roots_pem));
    return tls;
}

static SSL *free_failed(SSL *connection)
{
    SSL_free(connection);
    ERR_clear_error();
    return NULL;
}

SSL *tls_new_downstream(struct tls *tls, const char *name, int fd, enum tls_offer offer)
{
    SSL *connection = tls ? SSL_new(tls->downstream) : NULL;
    if (!connection || !SSL_set_fd(connection, fd) ||
        !SSL_set_app_data(connection, offers[offer]) ||
        !authority_certify(tls->authority, name, connection))
        return free_failed(connection);
    SSL_set_accept_state(connection);
    return connection;
}

SSL *tls_new_upstream(struct tls *tls, const char *name, int fd, enum tls_offer offer)
{
    SSL *connection = SSL_new(tls->upstream);
    if (!connection || !SSL_set_fd(connection, fd) || !SSL_set_tlsext_host_name(connection, name) ||
        !SSL_set1_host(connection, name) ||
        SSL_set_alpn_protos(connection, (const unsigned char *)offers[offer],
                            (unsigned)strlen(offers[offer])) != 0)
        return free_failed(connection);
    SSL_set_hostflags(connection, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    tls_sessions_offer(connection, name);
    SSL_set_connect_state(connection);
    return connection;
}

bool tls_chose_http2(const SSL *connection)
{
    const unsigned char *name = NULL;
    unsigned length = 0;
    if (connection)
        SSL_get0_alpn_selected(connection, &name, &length);
    return length == 2 && !memcmp(name, "h2", 2);
}

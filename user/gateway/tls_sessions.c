#include "gateway/tls_sessions.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    KEPT_SESSIONS = 64,
};

/* They hold copies, since OpenSSL spoils a session whose connection closes without an alert. */
static struct kept_session {
    char *name;
    SSL_SESSION *session;
} kept[KEPT_SESSIONS];
static size_t added;

static struct kept_session *find(const char *name)
{
    for (size_t i = 0; i < KEPT_SESSIONS; i++)
        if (kept[i].name && !strcmp(kept[i].name, name))
            return &kept[i];
    return NULL;
}

/* OpenSSL calls this only after a handshake that verified the server. */
static int keep(SSL *connection, SSL_SESSION *session)
{
    const char *name = X509_VERIFY_PARAM_get0_host(SSL_get0_param(connection), 0);
    struct kept_session *place = find(name);
    if (!place) {
        place = &kept[added++ % KEPT_SESSIONS];
        free(place->name);
        place->name = xstrdup(name);
    }
    SSL_SESSION_free(place->session);
    place->session = SSL_SESSION_dup(session);
    return 0;
}

void tls_sessions_set_up(SSL_CTX *upstream)
{
    SSL_CTX_clear_options(upstream, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(upstream, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(upstream, keep);
}

void tls_sessions_offer(SSL *connection, const char *name)
{
    const struct kept_session *place = find(name);
    SSL_SESSION *copy = place && place->session ? SSL_SESSION_dup(place->session) : NULL;
    if (copy)
        SSL_set_session(connection, copy);
    SSL_SESSION_free(copy);
}

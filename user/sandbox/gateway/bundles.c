#include "sandbox/gateway/bundles.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "sandbox/gateway/java_store.h"
#include "sandbox/gateway/process.h"

#define WGETRC "wgetrc"

enum {
    AUTHORITY_BYTES = 1024, /* more than the CA's certificate takes */
};

static const char *const file_names[BUNDLE_KINDS] = {
    [BUNDLE_ALL] = "ca-bundle.crt",
    [BUNDLE_EXTRA] = "ca-extra.crt",
    [BUNDLE_JAVA] = "ca-bundle.p12",
};

/* Each replaces its program's roots. npm ignores NODE_EXTRA_CA_CERTS if an npmrc has a cafile. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",     "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE",   "PIP_CERT",
    "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",  "npm_config_cafile", "PERL_LWP_SSL_CA_FILE",
};

/* These add to their program's roots, and a short file starts it sooner. */
static const char *const extra_variables[] = {"NODE_EXTRA_CA_CERTS", "DENO_CERT"};

/* wget reads roots only from a wgetrc. These replace the system's wgetrc, not the user's. */
static const char *const wgetrc_variables[] = {"SYSTEM_WGETRC", "SYSTEM_WGET2RC"};

static int make_public_file(const char *directory, const char *name, const char *text,
                            struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || fchmod(fd, 0444) < 0 || file_write_all(fd, text, strlen(text)) < 0)
        return error_errno(error, "cannot make %s", path);
    return take_fd(&fd);
}

struct gateway_bundles *gateway_bundles_make(const char *directory, struct error *error)
{
    AUTO_FREE char *all = path_join(directory, file_names[BUNDLE_ALL]);
    AUTO_FREE char *setting = xasprintf("ca_certificate = %s\n", all);
    AUTO_CLOSE int wgetrc = make_public_file(directory, WGETRC, setting, error);
    struct gateway_bundles *bundles = xcalloc(1, sizeof(*bundles));
    int result = wgetrc;
    for (size_t i = 0; i < BUNDLE_KINDS; i++)
        result = bundles->fds[i] =
            result < 0 ? result : make_public_file(directory, file_names[i], "", error);
    if (result >= 0)
        return bundles;
    gateway_bundles_free(bundles);
    return NULL;
}

bool gateway_bundles_lease(struct gateway_bundles *bundles, const struct gateway_trust *trust,
                           pid_t gateway)
{
    size_t extra = AUTHORITY_BYTES + trust->node_extra.length + trust->callers.length;
    for (size_t i = 0; i < BUNDLE_KINDS; i++) {
        int fd = bundles->fds[i];
        /* A lease does not hold up stat(2), so each file gets its size now. */
        size_t size = extra + (i == BUNDLE_EXTRA ? 0 : trust->system_bytes);
        if (fcntl(fd, F_SETOWN, gateway) < 0 || fcntl(fd, F_SETSIG, GATEWAY_WAKE_SIGNAL) < 0 ||
            fcntl(fd, F_SETLEASE, F_WRLCK) < 0 || ftruncate(fd, (off_t)size) < 0)
            return false;
        bundles->reserved[i] = size;
    }
    return true;
}

static int fill(const struct gateway_bundles *bundles, enum bundle_kind kind,
                const struct buffer *content, struct error *error)
{
    int fd = bundles->fds[kind];
    size_t reserved = bundles->reserved[kind];
    /* Blank lines keep the size that a PEM file has shown. A key store can take no padding. */
    size_t spare =
        kind == BUNDLE_JAVA || content->length > reserved ? 0 : reserved - content->length;
    AUTO_FREE char *padding = memset(xcalloc(spare + 1, 1), '\n', spare);
    if (file_write_all(fd, buffer_text(content), content->length) < 0 ||
        file_write_all(fd, padding, spare) < 0 ||
        ftruncate(fd, (off_t)(content->length + spare)) < 0)
        return error_errno(error, "cannot write the sandbox's %s", file_names[kind]);
    return 0;
}

int gateway_bundles_fill(const struct gateway_bundles *bundles, const struct gateway_trust *trust,
                         const char *authority, struct error *error)
{
    AUTO_BUFFER struct buffer pem = {0};
    gateway_add_certificates(&pem, authority);
    buffer_add_text(&pem, buffer_text(&trust->node_extra));
    if (strcmp(buffer_text(&trust->callers), buffer_text(&trust->system)) != 0)
        buffer_add_text(&pem, buffer_text(&trust->callers));
    int result = fill(bundles, BUNDLE_EXTRA, &pem, error);
    buffer_add_text(&pem, buffer_text(&trust->system));
    if (result < 0 || (result = fill(bundles, BUNDLE_ALL, &pem, error)) < 0)
        return result;
    AUTO_BUFFER struct buffer store = {0};
    java_store_write(buffer_text(&pem), &trust->cacerts, &store);
    return fill(bundles, BUNDLE_JAVA, &store, error);
}

void gateway_bundles_free(struct gateway_bundles *bundles)
{
    for (size_t i = 0; bundles && i < BUNDLE_KINDS; i++) {
        /* close(2) would keep the lease while a child still has the descriptor. */
        if (bundles->fds[i] >= 0)
            (void)fcntl(bundles->fds[i], F_SETLEASE, F_UNLCK);
        close_fd(&bundles->fds[i]);
    }
    free(bundles);
}

static void point_at(const char *path, const char *const *names, size_t count,
                     string_list *variables)
{
    for (size_t i = 0; i < count; i++)
        *VECTOR_PUSH(variables) = xasprintf("%s=%s", names[i], path);
}

void gateway_bundles_add_variables(const char *directory, string_list *variables)
{
    AUTO_FREE char *all = path_join(directory, file_names[BUNDLE_ALL]);
    AUTO_FREE char *extra = path_join(directory, file_names[BUNDLE_EXTRA]);
    AUTO_FREE char *store = path_join(directory, file_names[BUNDLE_JAVA]);
    AUTO_FREE char *wgetrc = path_join(directory, WGETRC);
    point_at(all, bundle_variables, ARRAY_SIZE(bundle_variables), variables);
    point_at(extra, extra_variables, ARRAY_SIZE(extra_variables), variables);
    point_at(wgetrc, wgetrc_variables, ARRAY_SIZE(wgetrc_variables), variables);
    *VECTOR_PUSH(variables) =
        xasprintf("JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=\"%s\"", store);
}

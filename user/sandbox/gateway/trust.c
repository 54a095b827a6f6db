#include "sandbox/gateway/trust.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/gateway/java_store.h"
#include "sandbox/gateway/settings.h"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Gentoo, NixOS */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL */
    "/etc/ssl/ca-bundle.pem",                            /* openSUSE */
    "/etc/ssl/cert.pem",                                 /* Alpine */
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

/* A caller's file may hold a private key too, which must not reach the sandbox. */
static void add_certificates(struct buffer *out, const char *pem)
{
    static const char last_line[] = "-----END CERTIFICATE-----";
    while ((pem = strstr(pem, "-----BEGIN CERTIFICATE-----"))) {
        const char *body = pem + strlen("-----BEGIN CERTIFICATE-----");
        const char *end = strchrnul(body, '-');
        if (text_starts_with(end, last_line)) {
            buffer_add(out, pem, (size_t)(end - pem) + strlen(last_line));
            buffer_add_char(out, '\n');
        }
        pem = end;
    }
}

static int read_certificates(const struct gateway_options *options, const char *what,
                             const char *path, struct buffer *out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = gateway_read_file(options, what, path, &text, error);
    if (result < 0)
        return result;
    add_certificates(out, buffer_text(&text));
    return out->length ? 0
                       : error_set(error, EINVAL, "%s: %s holds no PEM certificate", what, path);
}

/* A company's CA is often added only there, with keytool. */
static void read_cacerts(const struct gateway_options *options, struct buffer *out)
{
    const char *home = gateway_variable(options, "JAVA_HOME");
    AUTO_FREE char *path = home ? path_join(home, "lib/security/cacerts") : NULL;
    struct stat status;
    struct error ignored;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        (void)gateway_read_file(options, "JAVA_HOME", path, out, &ignored);
}

int gateway_trust_read(const struct gateway_options *options, struct gateway_trust *out,
                       struct error *error)
{
    /* A machine may lack any of these; a connection that needed one then fails with the cause. */
    for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && !out->system.length; i++)
        read_certificates(options, "system roots", system_bundles[i], &out->system, error);
    const char *path = gateway_variable(options, "NODE_EXTRA_CA_CERTS");
    if (path)
        read_certificates(options, "NODE_EXTRA_CA_CERTS", path, &out->node_extra, error);
    read_cacerts(options, &out->cacerts);

    path = gateway_variable(options, "SSL_CERT_FILE");
    return path ? read_certificates(options, "SSL_CERT_FILE", path, &out->callers, error) : 0;
}

const char *gateway_trust_upstream(const struct gateway_trust *trust)
{
    return buffer_text(trust->callers.length ? &trust->callers : &trust->system);
}

static int write_public_file(const char *path, const struct buffer *text, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || fchmod(fd, 0444) < 0)
        return error_errno(error, "cannot make %s", path);
    int result = file_write_all(fd, buffer_text(text), text->length);
    return result < 0 ? error_set(error, -result, "cannot write %s: %s", path, strerror(-result))
                      : 0;
}

static void point_at(const char *path, const char *const *names, size_t count,
                     string_list *variables)
{
    for (size_t i = 0; i < count; i++)
        *VECTOR_PUSH(variables) = xasprintf("%s=%s", names[i], path);
}

int gateway_trust_publish(const struct gateway_trust *trust, const char *authority,
                          const char *directory, string_list *variables, struct error *error)
{
    AUTO_BUFFER struct buffer ours = {0};
    add_certificates(&ours, authority);
    buffer_add_text(&ours, buffer_text(&trust->node_extra));
    if (strcmp(buffer_text(&trust->callers), buffer_text(&trust->system)) != 0)
        buffer_add_text(&ours, buffer_text(&trust->callers));

    AUTO_FREE char *bundle = path_join(directory, "ca-bundle.crt");
    AUTO_FREE char *extra = path_join(directory, "ca-extra.crt");
    AUTO_FREE char *wgetrc = path_join(directory, "wgetrc");
    AUTO_BUFFER struct buffer setting = {0};
    buffer_printf(&setting, "ca_certificate = %s\n", bundle);
    int result = write_public_file(extra, &ours, error);
    buffer_add_text(&ours, buffer_text(&trust->system));
    AUTO_FREE char *store_path = path_join(directory, "ca-bundle.p12");
    AUTO_BUFFER struct buffer store = {0};
    java_store_write(buffer_text(&ours), &trust->cacerts, &store);
    if (result < 0 || (result = write_public_file(store_path, &store, error)) < 0 ||
        (result = write_public_file(bundle, &ours, error)) < 0 ||
        (result = write_public_file(wgetrc, &setting, error)) < 0)
        return result;
    point_at(bundle, bundle_variables, ARRAY_SIZE(bundle_variables), variables);
    point_at(extra, extra_variables, ARRAY_SIZE(extra_variables), variables);
    point_at(wgetrc, wgetrc_variables, ARRAY_SIZE(wgetrc_variables), variables);
    *VECTOR_PUSH(variables) =
        xasprintf("JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=\"%s\"", store_path);
    return 0;
}

void gateway_trust_free(struct gateway_trust *trust)
{
    buffer_free(&trust->system);
    buffer_free(&trust->callers);
    buffer_free(&trust->node_extra);
    buffer_free(&trust->cacerts);
}

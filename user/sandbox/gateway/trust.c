#include "sandbox/gateway/trust.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/gateway/settings.h"

#define FIRST_LINE "-----BEGIN CERTIFICATE-----"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Gentoo, NixOS */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL */
    "/etc/ssl/ca-bundle.pem",                            /* openSUSE */
    "/etc/ssl/cert.pem",                                 /* Alpine */
};

void gateway_add_certificates(struct buffer *out, const char *pem)
{
    static const char last_line[] = "-----END CERTIFICATE-----";
    while ((pem = strstr(pem, FIRST_LINE))) {
        const char *body = pem + strlen(FIRST_LINE);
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
    gateway_add_certificates(out, buffer_text(&text));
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

/*
 * Opens a bundle that can be read later as well as now: its first page has a certificate, and the
 * command's user cannot change it.
 */
static bool put_off(const struct gateway_options *options, const char *path,
                    struct gateway_trust *out)
{
    struct error ignored;
    AUTO_CLOSE int fd = account_assume(options->caller, &ignored) < 0
                            ? -1
                            : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    account_resume(options->caller);
    struct stat status;
    char start[4096] = "";
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid == options->user->uid ||
        status.st_mode & (S_IWGRP | S_IWOTH) || status.st_size > GATEWAY_MAX_FILE_BYTES ||
        pread(fd, start, sizeof(start) - 1, 0) < 0 || !strstr(start, FIRST_LINE))
        return false;
    out->system_bytes = (size_t)status.st_size;
    out->unread = take_fd(&fd);
    out->has_unread = true;
    return true;
}

int gateway_trust_read(const struct gateway_options *options, struct gateway_trust *out,
                       struct error *error)
{
    /* A machine may lack any of these; a connection that needed one then fails with the cause. */
    for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && !out->system_bytes; i++) {
        if (options->defers_authority && put_off(options, system_bundles[i], out))
            break;
        read_certificates(options, "system roots", system_bundles[i], &out->system, error);
        out->system_bytes = out->system.length;
    }
    const char *path = gateway_variable(options, "NODE_EXTRA_CA_CERTS");
    if (path)
        read_certificates(options, "NODE_EXTRA_CA_CERTS", path, &out->node_extra, error);
    read_cacerts(options, &out->cacerts);

    path = gateway_variable(options, "SSL_CERT_FILE");
    return path ? read_certificates(options, "SSL_CERT_FILE", path, &out->callers, error) : 0;
}

void gateway_trust_read_rest(struct gateway_trust *trust)
{
    AUTO_BUFFER struct buffer text = {0};
    if (trust->has_unread && file_read_fd(trust->unread, GATEWAY_MAX_FILE_BYTES, &text) == 0)
        gateway_add_certificates(&trust->system, buffer_text(&text));
}

const char *gateway_trust_upstream(const struct gateway_trust *trust)
{
    return buffer_text(trust->callers.length ? &trust->callers : &trust->system);
}

void gateway_trust_free(struct gateway_trust *trust)
{
    buffer_free(&trust->system);
    buffer_free(&trust->callers);
    buffer_free(&trust->node_extra);
    buffer_free(&trust->cacerts);
    if (trust->has_unread)
        close_fd(&trust->unread);
    *trust = (struct gateway_trust){0};
}

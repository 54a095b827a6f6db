#include "sandbox/gateway/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "policy/request_path.h"
#include "sandbox/gateway/placeholder.h"

enum {
    MAX_SECRET_SIZE = 16 << 10,
    DEFAULT_PROXY_PORT = 80,
};

bool gateway_inspects(const struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (rule->requests.count)
            return true;
    return false;
}

const char *gateway_variable(const struct gateway_options *options, const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = options->environment; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    return NULL;
}

int gateway_read_file(const struct gateway_options *options, const char *what, const char *path,
                      struct buffer *out, struct error *error)
{
    int result = account_assume(options->caller, error);
    if (result == 0) {
        result = file_read_at(AT_FDCWD, path, GATEWAY_MAX_FILE_BYTES, out);
        if (result < 0)
            error_format(error, "%s: cannot read %s: %s", what, path, strerror(-result));
    }
    account_resume(options->caller);
    return result;
}

bool gateway_uses_credential(const struct policy *policy, const struct credential *credential)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (rule->credential && !strcmp(rule->credential, credential->name))
            return true;
    return false;
}

bool gateway_trim_secret(struct buffer *text)
{
    while (text->length && isspace((unsigned char)text->data[text->length - 1]))
        buffer_truncate(text, text->length - 1);
    buffer_drop_front(text, strspn(buffer_text(text), " \t\r\n"));
    bool is_one_line = text->length <= MAX_SECRET_SIZE;
    for (size_t i = 0; i < text->length; i++)
        is_one_line &= !iscntrl((unsigned char)text->data[i]);
    return is_one_line;
}

static int read_secret(const struct gateway_options *options, const struct credential *credential,
                       char **out, struct error *error)
{
    AUTO_FREE char *what =
        xasprintf("%s: credential \"%s\"", credential->origin.text, credential->name);
    AUTO_BUFFER struct buffer text = {0};
    const char *given =
        credential->value ? credential->value : gateway_variable(options, credential->variable);
    if (credential->file) {
        int result = gateway_read_file(options, what, credential->file, &text, error);
        if (result < 0)
            return result;
    } else if (given) {
        buffer_add_text(&text, given);
    }
    bool is_one_line = gateway_trim_secret(&text);
    const char *source = credential->file    ? credential->file
                         : credential->value ? "the token in your settings"
                                             : credential->variable;
    if (!text.length)
        return error_set(error, ENOENT, "%s: %s is %s; put the secret there", what, source,
                         credential->file ? "empty" : "unset or empty");
    if (!is_one_line)
        return error_set(error, EINVAL, "%s: %s must hold one line of text, of at most 16 KiB",
                         what, source);
    *out = buffer_take(&text);
    return 0;
}

int gateway_gather_secrets(const struct gateway_options *options, struct settings *settings,
                           string_list *variables, struct error *error)
{
    VECTOR_FOR_EACH (credential, &options->policy->credentials) {
        struct secret *secret = VECTOR_PUSH(&settings->secrets);
        secret->name = xstrdup(credential->name);
        secret->header = xstrdup(credential->header);
        secret->format = xstrdup(credential->format);
        secret->is_unasked = !credential->variable;
        secret->is_renewable = credential->command.count > 0;
        secret->refresh_ms = credential->refresh_ms;
        int result = placeholder_make(options, credential, &secret->placeholder, error);
        if (result == 0 && !secret->is_renewable &&
            gateway_uses_credential(options->policy, credential))
            result = read_secret(options, credential, &secret->value, error);
        if (result < 0)
            return result;
        if (credential->variable)
            *VECTOR_PUSH(variables) = xasprintf("%s=%s", credential->variable, secret->placeholder);
    }
    return 0;
}

static char *decode_login(const char *text, size_t length)
{
    char *login = xasprintf("%.*s%s", (int)length, text, memchr(text, ':', length) ? "" : ":");
    login[percent_decode(login, strlen(login), login)] = '\0';
    return login;
}

static bool parse_proxy(const char *url, struct proxy *out)
{
    if (!strncasecmp(url, "http://", strlen("http://")))
        url += strlen("http://");
    if (strstr(url, "://"))
        return false;
    const char *at = strrchr(url, '@');
    if (at) {
        out->login = decode_login(url, (size_t)(at - url));
        url = at + 1;
    }
    bool bracketed = *url == '[';
    size_t length = strcspn(url + bracketed, bracketed ? "]" : ":/");
    out->host = xstrndup(url + bracketed, length);
    for (char *letter = out->host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *rest = (char *)url + bracketed + length;
    if (!length || (bracketed && *rest++ != ']'))
        return false;
    unsigned long port = *rest == ':' ? strtoul(rest + 1, &rest, 10) : DEFAULT_PROXY_PORT;
    out->port = (uint16_t)port;
    return port && port <= UINT16_MAX && (!*rest || *rest == '/');
}

static const char *either_case(const struct gateway_options *options, const char *lower,
                               const char *upper)
{
    const char *value = gateway_variable(options, lower);
    return value ? value : gateway_variable(options, upper);
}

int gateway_gather_proxy(const struct gateway_options *options, struct proxy *out,
                         struct error *error)
{
    const char *url = either_case(options, "https_proxy", "HTTPS_PROXY");
    const char *bypassed = either_case(options, "no_proxy", "NO_PROXY");
    /* The value is not quoted, since it may hold a password. */
    if (url && !parse_proxy(url, out))
        return error_set(error, EINVAL,
                         "HTTPS_PROXY names no proxy that the gateway can use; write "
                         "http://[USER:PASSWORD@]HOST:PORT, or unset it");
    out->bypassed = xstrdup_or_null(bypassed);
    return 0;
}

#include "gateway/credential.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <string.h>

#include "base/text.h"
#include "gateway/base64.h"
#include "policy/request_path.h"

#define BASIC_SCHEME "Basic "
/* Forges take a token with any user name, or with this one. */
#define TOKEN_USER "x-access-token"

enum {
    KEY_SIZE = 64,
};

/* These are matched against a name's lower-case letters and digits alone. */
static const char *const key_endings[] = {
    "authorization",  "authentication", "apikey",       "apitoken",      "apisecret",
    "authtoken",      "authkey",        "accesstoken",  "accesskey",     "accesskeyid",
    "privatetoken",   "jobtoken",       "deploytoken",  "securitytoken", "sessiontoken",
    "sessionkey",     "vaulttoken",     "consultoken",  "githubtoken",   "oauthtoken",
    "secretkey",      "clientsecret",   "functionskey", "licensekey",    "subscriptionkey",
    "applicationkey", "jfrogartapi",    "password",     "amzcredential", "googcredential",
};
static const char *const whole_keys[] = {
    "cookie", "cookie2", "auth", "xauth", "token", "xtoken", "key", "xkey", "secret", "jwt", "sig",
};

struct secret *credential_find(const struct settings *settings, const char *name)
{
    VECTOR_FOR_EACH (secret, &settings->secrets)
        if (secret->value && !strcmp(secret->name, name))
            return secret;
    return NULL;
}

static bool is_placeholder(const struct secret *secret, const char *text, size_t length)
{
    return length == strlen(secret->placeholder) &&
           !CRYPTO_memcmp(text, secret->placeholder, length);
}

/*
 * A secret with a colon replaces the whole user:password. Any other replaces only the placeholder.
 */
static bool substitute_login(const struct secret *secret, const char *login, struct buffer *out)
{
    size_t user_length = strcspn(login, ":");
    const char *password = login + user_length + (login[user_length] == ':');
    bool as_password = is_placeholder(secret, password, strlen(password));
    bool as_user = is_placeholder(secret, login, user_length);
    if (!as_password && !(as_user && (!*password || !strcmp(password, "x-oauth-basic"))))
        return false;
    if (strchr(secret->value, ':'))
        buffer_add_text(out, secret->value);
    else if (as_password)
        buffer_printf(out, "%.*s:%s", (int)user_length, login, secret->value);
    else
        buffer_printf(out, "%s:%s", secret->value, password);
    return true;
}

static bool substitute_basic(const struct secret *secret, const char *value, struct buffer *out)
{
    if (strncasecmp(value, BASIC_SCHEME, strlen(BASIC_SCHEME)) != 0)
        return false;
    value += strlen(BASIC_SCHEME);
    AUTO_BUFFER struct buffer login = {0};
    AUTO_BUFFER struct buffer real = {0};
    if (!base64_decode(&login, value, strlen(value)) ||
        !substitute_login(secret, buffer_text(&login), &real))
        return false;
    buffer_add_text(out, BASIC_SCHEME);
    base64_encode(out, buffer_text(&real));
    return true;
}

bool credential_substitute(const struct secret *secret, const char *value, struct buffer *out)
{
    const char *hole = strstr(secret->format, "{}");
    if (!hole)
        return substitute_basic(secret, value, out);
    size_t before = (size_t)(hole - secret->format);
    size_t after = strlen(hole + 2);
    size_t length = strlen(value);
    if (length < before + after || strncasecmp(value, secret->format, before) != 0 ||
        strcmp(value + length - after, hole + 2) != 0 ||
        !is_placeholder(secret, value + before, length - before - after))
        return false;
    buffer_add(out, secret->format, before);
    buffer_add_text(out, secret->value);
    buffer_add_text(out, hole + 2);
    return true;
}

void credential_format(const struct secret *secret, struct buffer *out)
{
    const char *hole = strstr(secret->format, "{}");
    if (hole) {
        buffer_printf(out, "%.*s%s%s", (int)(hole - secret->format), secret->format, secret->value,
                      hole + 2);
        return;
    }
    AUTO_BUFFER struct buffer login = {0};
    buffer_printf(&login, "%s%s", strchr(secret->value, ':') ? "" : TOKEN_USER ":", secret->value);
    buffer_add_text(out, BASIC_SCHEME);
    base64_encode(out, buffer_text(&login));
}

/*
 * Keeps only letters and digits, in lower case, since servers ignore the other differences between
 * names. A long name keeps its end.
 */
static size_t normalize_key(const char *name, size_t length, char key[KEY_SIZE])
{
    size_t start = KEY_SIZE - 1;
    while (length-- && start)
        if (isalnum((unsigned char)name[length]))
            key[--start] = (char)tolower((unsigned char)name[length]);
    size_t kept = KEY_SIZE - 1 - start;
    memmove(key, key + start, kept);
    key[kept] = '\0';
    return kept;
}

static bool is_usual_key(const char *key, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(key_endings); i++) {
        size_t ending = strlen(key_endings[i]);
        if (ending <= length && !strcmp(key + length - ending, key_endings[i]))
            return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(whole_keys); i++)
        if (!strcmp(key, whole_keys[i]))
            return true;
    return false;
}

bool credential_in_field(const struct settings *settings, const struct http_field *field)
{
    char key[KEY_SIZE];
    size_t length = normalize_key(field->name, strlen(field->name), key);
    if (!*field->value)
        return false;
    /* Browsers cannot set headers on a WebSocket, so some APIs take the key here. */
    if (!strcmp(key, "secwebsocketprotocol"))
        return strcasestr(field->value, "key") || strcasestr(field->value, "token") ||
               strcasestr(field->value, "bearer");
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        char ours[KEY_SIZE];
        if (normalize_key(secret->header, strlen(secret->header), ours) == length &&
            !strcmp(key, ours))
            return true;
    }
    return is_usual_key(key, length);
}

bool credential_in_query(const char *target)
{
    for (const char *at = strpbrk(target, "?;"); at; at = strpbrk(at, "?&;")) {
        size_t length = strcspn(++at, "=?&;");
        AUTO_FREE char *name = xstrndup(at, length);
        name[percent_decode(name, length, name)] = '\0';
        char key[KEY_SIZE];
        if (is_usual_key(key, normalize_key(name, strcspn(name, "["), key)))
            return true;
    }
    return false;
}

/* The length of the secret at the start of text, where any byte may be %XX; or 0. */
static size_t match_encoded(const char *text, const char *secret)
{
    size_t at = 0;
    for (; *secret; secret++) {
        char decoded[3];
        if (text[at] == '%' && percent_decode(text + at, strnlen(text + at, 3), decoded) == 1 &&
            decoded[0] == *secret)
            at += 3;
        else if (text[at++] != *secret)
            return 0;
    }
    return at;
}

static void mask(char *text, const char *secret)
{
    size_t length = strlen(secret);
    for (char *at = text; length && (at = strstr(at, secret)); at += length)
        memset(at, '*', length);
    if (strchr(text, '%'))
        for (char *at = text; *at; at++)
            memset(at, '*', match_encoded(at, secret));
}

static void mask_value(char *text, const struct secret *secret, const char *value)
{
    if (!value)
        return;
    mask(text, value);
    const char *colon = strcmp(secret->format, "basic") ? NULL : strchr(value, ':');
    if (colon)
        mask(text, colon + 1);
}

void credential_mask(const struct settings *settings, const char *sent, char *text)
{
    if (text_starts_with(sent, BASIC_SCHEME))
        mask(text, sent + strlen(BASIC_SCHEME));
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        mask_value(text, secret, secret->value);
        mask_value(text, secret, secret->previous);
    }
}

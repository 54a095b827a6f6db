#include "log/mask.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_COMMAND_BYTES = 16384
};

static const char word_bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

/* The first secret in text, the longest if several start there. */
static const char *find_secret(const string_list *secrets, const char *text, size_t *length)
{
    const char *first = NULL;
    VECTOR_FOR_EACH (secret, secrets) {
        const char *found = strstr(text, *secret);
        if (found && (!first || found < first || (found == first && strlen(*secret) > *length))) {
            first = found;
            *length = strlen(*secret);
        }
    }
    return first;
}

const char *mask_secrets(const string_list *secrets, const char *text, struct buffer *scratch)
{
    size_t length = 0;
    const char *found = text ? find_secret(secrets, text, &length) : NULL;
    if (!found)
        return text;
    buffer_truncate(scratch, 0);
    for (; found; found = find_secret(secrets, text, &length)) {
        buffer_add(scratch, text, (size_t)(found - text));
        buffer_add_text(scratch, MASK);
        text = found + length;
    }
    buffer_add_text(scratch, text);
    return buffer_text(scratch);
}

static bool word_ends_with(const char *word, size_t length, const char *ending)
{
    size_t wanted = strlen(ending);
    return length >= wanted && !strncasecmp(word + length - wanted, ending, wanted);
}

/* Checks only the ending, so that --token-file and MAX_TOKENS keep their values. */
static bool names_a_secret(const char *word, size_t length)
{
    static const char *const endings[] = {
        "token",  "secret", "password",  "passwd",      "passphrase",    "_pass", "-pass",
        "_pwd",   "_key",   "-key",      "apikey",      "_auth",         "-auth", "credential",
        "cookie", "_pat",   "signature", "credentials", "authorization",
    };
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        if (word_ends_with(word, length, endings[i]))
            return true;
    return false;
}

/* Words change between capitals, small letters and digits far less often than random text does. */
static bool looks_random(const char *word, size_t length)
{
    unsigned seen = 0;
    unsigned previous = 0;
    size_t changes = 0;
    size_t digits = 0;
    for (size_t i = 0; i < length; i++) {
        int byte = (unsigned char)word[i];
        unsigned kind =
            (isupper(byte) ? 1U : 0) | (islower(byte) ? 2U : 0) | (isdigit(byte) ? 4U : 0);
        changes += kind != previous;
        digits += isdigit(byte) != 0;
        seen |= previous = kind;
    }
    return length >= 24 && seen == 7 && digits >= 2 && changes * 5 >= length * 2;
}

/* How much of the text at word is a token. */
static size_t token_length(const char *word, size_t length)
{
    static const char *const prefixes[] = {
        "ghp_",  "gho_", "ghu_",     "ghs_", "ghr_", "github_pat_", "glpat-",
        "sk-",   "sk_",  "rk_live_", "AKIA", "ASIA", "xoxb-",       "xoxp-",
        "xapp-", "AIza", "pypi-Ag",  "npm_", "hf_",
    };
    if (length < 20)
        return 0;
    if (text_starts_with(word, "eyJ")) { /* a web token, in parts */
        while (word[length] == '.')
            length += 1 + strspn(word + length + 1, word_bytes);
        return length;
    }
    bool only_words = strspn(word, "abcdefghijklmnopqrstuvwxyz_") == length;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !only_words; i++)
        if (text_starts_with(word, prefixes[i]))
            return length;
    return looks_random(word, length) ? length : 0;
}

static bool takes_user_and_password(const char *word, size_t length)
{
    return (length == 2 && text_starts_with(word, "-u")) ||
           (word[0] == '-' && word_ends_with(word, length, "-user"));
}

struct span {
    const char *start;
    size_t length;
};

static struct span value_at(const char *text, const char *ends)
{
    if (*text == '"' || *text == '\'')
        return (struct span){text + 1, strcspn(text + 1, (char[]){*text, '\0'})};
    return (struct span){text, strcspn(text, ends)};
}

/* The user and password of a URL. Either may be the token. */
static struct span user_info_at(const char *authority)
{
    const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n"));
    return (struct span){authority, at ? (size_t)(at - authority) : 0};
}

/* The secret that follows the word, as after "password=" or "Bearer", if there is one. */
static struct span secret_after(const char *word, size_t length)
{
    static const char value_ends[] = " \t\n&;\"'";
    const char *next = word + length;
    if (text_starts_with(next, "://"))
        return user_info_at(next + 3);
    if (*next == ' ' && word_ends_with(word, length, "bearer"))
        return value_at(next + 1, value_ends);
    if ((*next == ' ' || *next == '=') && takes_user_and_password(word, length)) {
        struct span pair = value_at(next + 1, value_ends);
        return memchr(pair.start, ':', pair.length) ? pair : (struct span){0};
    }
    next += *next == '"'; /* a key in JSON */
    bool has_value = *next == '=' || *next == ':' || (*next == ' ' && word[0] == '-');
    if (!has_value || !names_a_secret(word, length))
        return (struct span){0};
    if (*next == ':') /* a header's value holds spaces */
        return value_at(next + 1 + strspn(next + 1, " "), "\n\"'");
    return value_at(next + 1, value_ends);
}

const char *mask_tokens(const char *text, struct buffer *scratch)
{
    const char *copied = text;
    buffer_truncate(scratch, 0);
    for (const char *word = text; *(word += strcspn(word, word_bytes));) {
        size_t length = strspn(word, word_bytes);
        struct span secret = secret_after(word, length);
        size_t token = token_length(word, length);
        if (token)
            secret = (struct span){
                word, secret.length ? (size_t)(secret.start - word) + secret.length : token};
        if (secret.length) {
            buffer_add(scratch, copied, (size_t)(secret.start - copied));
            buffer_add_text(scratch, MASK);
            copied = secret.start + secret.length;
        }
        word = secret.length ? copied : word + length;
    }
    if (copied == text)
        return text;
    buffer_add_text(scratch, copied);
    return buffer_text(scratch);
}

/*
 * If the previous argument or this one's NAME= marks a secret, returns how many bytes come before
 * the secret. Otherwise returns SIZE_MAX.
 */
static size_t public_length(const char *previous, const char *argument)
{
    size_t length = strlen(previous);
    if (previous[0] == '-' && !previous[strspn(previous, word_bytes)] &&
        (names_a_secret(previous, length) ||
         (takes_user_and_password(previous, length) && strchr(argument, ':'))))
        return 0;
    if (previous[0] == '-' &&
        text_ends_with(previous, "c")) /* as in sh -c: a script, not one value */
        return SIZE_MAX;
    length = strspn(argument, word_bytes);
    return argument[length] == '=' && names_a_secret(argument, length) ? length + 1 : SIZE_MAX;
}

void mask_command(const string_list *secrets, char *const *command, string_list *out)
{
    AUTO_BUFFER struct buffer known = {0};
    AUTO_BUFFER struct buffer shaped = {0};
    size_t room = MAX_COMMAND_BYTES;
    for (size_t i = 0; command && command[i]; i++) {
        const char *text = mask_secrets(secrets, command[i], &known);
        size_t kept = public_length(i ? command[i - 1] : "", text);
        if (kept == SIZE_MAX) {
            text = mask_tokens(text, &shaped);
        } else {
            buffer_truncate(&shaped, 0);
            buffer_printf(&shaped, "%.*s" MASK, (int)kept, text);
            text = buffer_text(&shaped);
        }
        size_t length = strlen(text);
        if (length >= room) {
            *VECTOR_PUSH(out) = xasprintf("%.*s[cut]", (int)room, text);
            break;
        }
        room -= length + 1;
        string_list_add(out, text);
    }
    *VECTOR_PUSH(out) = NULL;
}

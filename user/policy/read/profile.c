#include "policy/read/profile.h"

#include <string.h>

#include "base/path.h"
#include "base/suggest.h"
#include "policy/read/home_paths.h"

static const struct profile profiles[] = {
#include "profiles.inc"
};
_Static_assert(ARRAY_SIZE(profiles) <= 32, "profiles_read has one bit for each profile");

const char *profile_name(size_t number)
{
    return number < ARRAY_SIZE(profiles) ? profiles[number].name : NULL;
}

const struct profile *profile_find(const char *name, unsigned *number, struct error *error)
{
    const char *names[ARRAY_SIZE(profiles) + 1] = {0};
    for (*number = 0; *number < ARRAY_SIZE(profiles); (*number)++) {
        names[*number] = profiles[*number].name;
        if (!strcasecmp(name, names[*number]))
            return &profiles[*number];
    }
    AUTO_FREE char *advice = suggest_choice(name, names);
    error_format(error, "there is no profile \"%.200s\"; %s", name, advice);
    return NULL;
}

bool profile_is_used(const struct policy_builder *builder, const char *name)
{
    unsigned number = 0;
    struct error ignored;
    return profile_find(name, &number, &ignored) && (builder->profiles_read & (1U << number));
}

static char *value_of(struct policy_builder *builder, char *placeholder)
{
    const char *home = builder->policy.real_home;
    if (!strcmp(placeholder, "cache"))
        return builder->request->host ? NULL : xstrdup_or_null(home_kept_cache(builder));
    if (!strcmp(placeholder, "scope-home"))
        return builder->request->host ? xstrdup_or_null(home) : NULL;
    if (!strcmp(placeholder, "home"))
        return xstrdup_or_null(home);

    char *fallback = strstr(placeholder, ":-~/");
    if (fallback)
        *fallback = '\0';
    const char *value = home_directory_variable(builder, placeholder);
    if (value)
        return xstrdup(value);
    return fallback && home ? path_join(home, fallback + strlen(":-~/")) : NULL;
}

char *profile_expand(struct policy_builder *builder, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (const char *start; (start = strstr(text, "${"));) {
        size_t length = strcspn(start + 2, "}");
        AUTO_FREE char *placeholder = xstrndup(start + 2, length);
        AUTO_FREE char *value = value_of(builder, placeholder);
        if (!value || !start[2 + length])
            return NULL;
        buffer_add(&out, text, (size_t)(start - text));
        buffer_add_text(&out, value);
        text = start + 2 + length + 1;
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

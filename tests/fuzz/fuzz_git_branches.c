/*
 * The check that lets git change the settings of branches. An input is the old text, a form feed
 * and the new text. The reader that finds git's programs must agree with what the check accepts.
 */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "init/files/git_branches.h"
#include "workspace/git/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_of_branch(const struct git_setting *setting)
{
    return text_starts_with(setting->key, "branch.");
}

static char *describe_other_settings(const struct buffer *text)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    AUTO_BUFFER struct buffer others = {0};
    git_config_parse(buffer_text(text), &settings);
    VECTOR_FOR_EACH (setting, &settings)
        if (!is_of_branch(setting))
            buffer_printf(&others, "%s %s %s\n", setting->key, setting->subsection, setting->value);
    return xstrdup(buffer_text(&others));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *middle = size ? memchr(data, '\f', size) : NULL;
    if (!middle)
        return 0;
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    buffer_add(&before, data, (size_t)(middle - data));
    buffer_add(&after, middle + 1, size - before.length - 1);
    if (!git_branches_accept(&before, &after))
        return 0;
    AUTO_FREE char *old = describe_other_settings(&before);
    AUTO_FREE char *new = describe_other_settings(&after);
    assert(strcmp(old, new) == 0);
    return 0;
}

#include "sandbox/ask/answers.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"

bool answers_find(const struct answers *answers, const char *target, bool *allows)
{
    uint32_t number = hash_table_find(&answers->targets, target, strlen(target));
    if (number)
        *allows = answers->allows.items[number - 1];
    return number != 0;
}

void answers_add(struct answers *answers, const char *target, bool allows)
{
    (void)hash_table_add(&answers->targets, target, strlen(target));
    *VECTOR_PUSH(&answers->allows) = allows;
}

static void add_list(struct buffer *out, const struct answers *answers, bool allows)
{
    size_t start = out->length;
    for (size_t i = 0; i < answers->allows.count; i++) {
        if (answers->allows.items[i] != allows)
            continue;
        if (out->length == start)
            buffer_printf(out, "  %s:\n", allows ? "allow" : "deny");
        buffer_printf(out, "    - %s\n", hash_table_key(&answers->targets, i + 1));
    }
}

void answers_print(const struct answers *answers)
{
    if (!answers->allows.count)
        return;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "bpfsbx: to make the answers permanent, add this to a policy:\n"
                           "network:\n");
    add_list(&text, answers, true);
    add_list(&text, answers, false);
    (void)file_write_all(STDERR_FILENO, text.data, text.length);
}

void answers_free(struct answers *answers)
{
    hash_table_free(&answers->targets);
    free(answers->allows.items);
    *answers = (struct answers){0};
}

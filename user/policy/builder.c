#include "policy/builder.h"

#include "base/buffer.h"
#include "base/path.h"

void draft_free(struct draft *draft)
{
    VECTOR_FOR_EACH (written, &draft->written) {
        file_rule_free(&written->rule);
        free(written->place);
        free(written->text);
    }
    free(draft->written.items);
    VECTOR_FOR_EACH (use, &draft->credential_uses)
        free(use->place);
    free(draft->credential_uses.items);
    VECTOR_FOR_EACH (pattern, &draft->writable)
        pattern_free(pattern);
    free(draft->writable.items);
    free(draft->policy_files.items);
    free(draft->name_ports.items);
    free(draft->network_closer);
    free(draft->current_directory);
    free(draft->kept_cache);
    free(draft->relative_restriction);
    string_list_free(&draft->temp_directories);
    resolver_free(&draft->resolver);
    policy_free(&draft->policy);
}

__attribute__((format(printf, 2, 0))) static void add_warning(struct draft *draft,
                                                              const char *format, va_list arguments)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    string_list_add(&draft->policy.warnings, buffer_text(&text));
}

void draft_warn(struct draft *draft, const char *format, ...)
{
    if (draft->request->skip_warnings)
        return;
    va_list arguments;
    va_start(arguments, format);
    add_warning(draft, format, arguments);
    va_end(arguments);
}

void draft_alert(struct draft *draft, const char *format, ...)
{
    if (draft->request->skip_warnings && draft->request->is_quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    add_warning(draft, format, arguments);
    va_end(arguments);
}

void draft_insist(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_warning(draft, format, arguments);
    va_end(arguments);
}

int draft_count_rule(struct draft *draft, struct error *error)
{
    if (++draft->rule_count > POLICY_MAX_RULES)
        return error_set(error, E2BIG, "more than %d rules; use fewer, wider ones",
                         POLICY_MAX_RULES);
    return 0;
}

struct origin origin_of(const struct source *source)
{
    return (struct origin){.text = xstrdup(source->origin)};
}

struct origin origin_of_base(void)
{
    return (struct origin){.text = xstrdup("default"), .is_base = true};
}

struct file_rule *draft_add_base(struct draft *draft, uint32_t effects, const char *path,
                                 const char *name)
{
    struct file_rule *rule = VECTOR_PUSH(&draft->policy.files);
    *rule = (struct file_rule){
        .effects = effects,
        .pattern = {.path = xstrdup(path), .name = name ? xstrdup(name) : NULL},
        .origin = origin_of_base(),
    };
    return rule;
}

void draft_protect_own(struct draft *draft, const char *path, const char *name)
{
    *VECTOR_PUSH(&draft->written) = (struct written_rule){
        .rule.effects = FILE_DENY_WRITE,
        .rule.pattern = {.path = xstrdup(path), .name = name ? xstrdup(name) : NULL},
        .rule.origin = origin_of_base(),
        .rule.is_absolute = true,
        .place = xstrdup(path),
    };
}

void draft_fix_links(struct draft *draft, const struct resolved *resolved,
                     const struct file_rule *restriction)
{
    VECTOR_FOR_EACH (link, &resolved->links) {
        /* These name this process's own descriptors, and no task can change them. */
        if (path_covers("/proc", *link))
            continue;
        *VECTOR_PUSH(&draft->policy.files) = (struct file_rule){
            .effects = FILE_FIXED,
            .pattern.path = xstrdup(*link),
            .origin = {xstrdup(restriction->origin.text), restriction->origin.is_base},
            .protection = restriction->protection,
            .is_absolute = restriction->is_absolute,
        };
    }
}

#include "policy/builder.h"

#include "base/path.h"

void builder_free(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (setting, &builder->raw_settings) {
        free(setting->source);
        free(setting->name);
        free(setting->value);
    }
    free(builder->raw_settings.items);
    VECTOR_FOR_EACH (written, &builder->written) {
        file_rule_free(&written->rule);
        free(written->place);
        free(written->text);
    }
    free(builder->written.items);
    VECTOR_FOR_EACH (use, &builder->credential_uses)
        free(use->place);
    free(builder->credential_uses.items);
    VECTOR_FOR_EACH (pattern, &builder->writable)
        pattern_free(pattern);
    free(builder->writable.items);
    free(builder->policy_files.items);
    free(builder->name_ports.items);
    free(builder->deny_all_origin);
    free(builder->current_directory);
    free(builder->kept_cache);
    free(builder->relative_restriction);
    string_list_free(&builder->temp_directories);
    resolver_free(&builder->resolver);
    policy_free(&builder->policy);
}

void builder_warn(struct policy_builder *builder, enum warning_level level, const char *format, ...)
{
    const struct policy_request *request = builder->request;
    if (request->skip_warnings && level < (request->is_quiet ? WARN_ALWAYS : WARN_EXEC))
        return;
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    string_list_add(&builder->policy.warnings, buffer_text(&text));
}

const char *builder_getenv(const struct policy_builder *builder, const char *name)
{
    const struct policy_request *request = builder->request;
    bool is_users = !request->host && (request->user->is_self || request->has_users_environment);
    return is_users ? getenv(name) : NULL;
}

int builder_count_rule(struct policy_builder *builder, struct error *error)
{
    if (++builder->rule_count > POLICY_MAX_RULES)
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

struct file_rule *builder_add_base(struct policy_builder *builder, uint32_t effects,
                                   const char *path, const char *name)
{
    struct file_rule *rule = VECTOR_PUSH(&builder->policy.files);
    *rule = (struct file_rule){
        .effects = effects,
        .pattern = {.path = xstrdup(path), .name = xstrdup_or_null(name)},
        .origin = origin_of_base(),
    };
    return rule;
}

void builder_protect_own(struct policy_builder *builder, const char *path, const char *name)
{
    *VECTOR_PUSH(&builder->written) = (struct written_rule){
        .rule.effects = FILE_DENY_WRITE,
        .rule.pattern = {.path = xstrdup(path), .name = xstrdup_or_null(name)},
        .rule.origin = origin_of_base(),
        .rule.is_absolute = true,
        .place = xstrdup(path),
    };
}

void builder_fix_links(struct policy_builder *builder, const struct resolved *resolved,
                       const struct file_rule *restriction)
{
    VECTOR_FOR_EACH (link, &resolved->links) {
        /* These name this process's own descriptors, and no task can change them. */
        if (path_covers("/proc", *link))
            continue;
        *VECTOR_PUSH(&builder->policy.files) = (struct file_rule){
            .effects = FILE_FIXED,
            .pattern.path = xstrdup(*link),
            .origin = {xstrdup(restriction->origin.text), restriction->origin.is_base},
            .protection = restriction->protection,
            .is_absolute = restriction->is_absolute,
        };
    }
}

#include "policy/file_verdict.h"

#include <string.h>

#include "base/path.h"
#include "policy/pattern.h"
#include "policy/rule_index.h"

#define OWN_ENTRY_EFFECTS (FILE_READ | FILE_WRITE | FILE_DEVICE_READ | FILE_DEVICE_WRITE)

enum {
    EFFECT_COUNT = 12,
};
_Static_assert(FILE_FIXED == 1 << (EFFECT_COUNT - 1), "every effect needs a slot");

/* For each effect that holds at a path, a rule that gives it. */
struct effects {
    const struct file_rule *source[EFFECT_COUNT];
};

static const struct file_rule *source_of(const struct effects *effects, enum file_effect effect)
{
    return effects->source[__builtin_ctz(effect)];
}

static bool is_excepted(const struct file_rule *rule, const char *path)
{
    VECTOR_FOR_EACH (except, &rule->except)
        if (pattern_covers(except, path))
            return true;
    return false;
}

static uint32_t effects_of_rule(const struct file_rule *rule, const char *path, bool is_own)
{
    if (!pattern_covers(&rule->pattern, path) || is_excepted(rule, path))
        return 0;
    if (pattern_matches(&rule->pattern, path))
        return rule->effects;
    uint32_t inherited = rule->effects & ~(uint32_t)FILE_NOT_INHERITED;
    return is_own && (rule->effects & FILE_SHARED) ? inherited | OWN_ENTRY_EFFECTS : inherited;
}

/* Which rule a verdict names: the last absolute one, which no flag can lift, or else the first. */
static bool outranks(const struct file_rule *rule, const struct file_rule *other)
{
    if (rule->is_absolute != other->is_absolute)
        return rule->is_absolute;
    return rule->is_absolute ? rule > other : rule < other;
}

struct effect_search {
    struct effects found;
    const char *path;
    bool is_own;
};

static void add_effects(void *context, const struct file_rule *rule)
{
    struct effect_search *search = context;
    uint32_t bits = effects_of_rule(rule, search->path, search->is_own);
    for (; bits; bits &= bits - 1) {
        const struct file_rule **slot = &search->found.source[__builtin_ctz(bits)];
        if (!*slot || outranks(rule, *slot))
            *slot = rule;
    }
}

static struct effects effects_at(const struct policy *policy, const char *path, bool is_own)
{
    struct effect_search search = {.path = path, .is_own = is_own};
    rule_index_visit(policy, path, add_effects, &search);
    return search.found;
}

static struct file_verdict refuse(int error, const struct file_rule *rule)
{
    return (struct file_verdict){.error = error, .rule = rule};
}

static struct file_verdict allow_by(const struct file_rule *grant)
{
    return (struct file_verdict){.error = grant ? 0 : EACCES, .rule = grant};
}

static struct file_verdict check_read(const struct effects *effects,
                                      const struct file_facts *object)
{
    if (object->type == FILE_TYPE_DEVICE)
        return allow_by(source_of(effects, FILE_DEVICE_READ));
    if (source_of(effects, FILE_READ))
        return allow_by(source_of(effects, FILE_READ));
    if (object->type == FILE_TYPE_DIRECTORY && source_of(effects, FILE_LIST))
        return allow_by(source_of(effects, FILE_LIST));
    if (source_of(effects, FILE_HIDE))
        return refuse(EACCES, source_of(effects, FILE_HIDE));
    return allow_by(object->is_public ? source_of(effects, FILE_READ_PUBLIC) : NULL);
}

static struct file_verdict check_change(const struct effects *effects, enum file_effect needed)
{
    if (source_of(effects, FILE_DENY))
        return refuse(EACCES, source_of(effects, FILE_DENY));
    if (source_of(effects, FILE_DENY_WRITE))
        return refuse(EACCES, source_of(effects, FILE_DENY_WRITE));
    return allow_by(source_of(effects, needed));
}

static struct file_verdict check_name_change(const struct effects *effects)
{
    struct file_verdict verdict = check_change(effects, FILE_WRITE);
    if (!verdict.error && source_of(effects, FILE_FIXED))
        return refuse(EACCES, source_of(effects, FILE_FIXED));
    return verdict;
}

/* A restriction or shared directory at or below the path. A symlink or rename(2) would evade it. */
static const struct file_rule *find_rule_beneath(const struct policy *policy, const char *path)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (!(rule->effects & (FILE_RESTRICTIONS | FILE_SHARED)))
            continue;
        if (path_covers(path, rule->pattern.path))
            return rule;
        VECTOR_FOR_EACH (except, &rule->except)
            if (path_covers(path, except->path))
                return rule;
    }
    return NULL;
}

static struct file_verdict check_create(const struct policy *policy, const struct effects *effects,
                                        const struct file_facts *object)
{
    struct file_verdict verdict = check_name_change(effects);
    if (verdict.error)
        return verdict;
    if (object->type == FILE_TYPE_DEVICE)
        return refuse(EACCES, NULL);
    const struct file_rule *beneath =
        object->type == FILE_TYPE_SYMLINK ? find_rule_beneath(policy, object->path) : NULL;
    return beneath ? refuse(EACCES, beneath) : verdict;
}

static struct file_verdict check_in_place(const struct policy *policy,
                                          const struct effects *effects,
                                          const struct file_facts *object)
{
    struct file_verdict verdict = check_change(effects, FILE_WRITE);
    if (!verdict.error && object->has_other_links && !policy->allow_linked_writes)
        return refuse(EACCES, NULL);
    return verdict;
}

struct file_verdict file_check(const struct policy *policy, enum file_op op,
                               const struct file_facts *object)
{
    struct effects effects = effects_at(policy, object->path, object->is_own);
    if (source_of(&effects, FILE_DENY))
        return refuse(EACCES, source_of(&effects, FILE_DENY));
    switch (op) {
    case FILE_OP_READ:
    case FILE_OP_EXEC:
        return check_read(&effects, object);
    case FILE_OP_WRITE:
        if (object->type == FILE_TYPE_DEVICE)
            return check_change(&effects, FILE_DEVICE_WRITE);
        return check_in_place(policy, &effects, object);
    case FILE_OP_ATTR:
        return check_in_place(policy, &effects, object);
    case FILE_OP_CREATE:
        return check_create(policy, &effects, object);
    case FILE_OP_REMOVE:
        return check_name_change(&effects);
    case FILE_OP_CONNECT:
        return allow_by(source_of(&effects, FILE_CONNECT));
    }
    return refuse(EACCES, NULL);
}

static bool reach_differs(const struct path_pattern *pattern, const char *from, const char *to)
{
    return pattern->any_depth && path_covers(pattern->path, from) != path_covers(pattern->path, to);
}

static bool can_match_beneath(const struct file_rule *rule, const char *directory)
{
    return rule->pattern.any_depth && path_covers(rule->pattern.path, directory) &&
           !is_excepted(rule, directory);
}

/* Whether the rule could treat a directory's contents otherwise at its new place. */
static bool rule_tells_apart(const struct file_rule *rule, const char *from, const char *to)
{
    if (!(rule->effects & ~(uint32_t)FILE_HELD_BY_ANY_MOVE))
        return false;
    VECTOR_FOR_EACH (except, &rule->except)
        if (reach_differs(except, from, to))
            return true;
    return can_match_beneath(rule, from) != can_match_beneath(rule, to);
}

static struct file_verdict check_directory_move(const struct policy *policy,
                                                const struct file_facts *from, const char *to)
{
    const struct file_rule *beneath = find_rule_beneath(policy, from->path);
    if (!beneath)
        beneath = find_rule_beneath(policy, to);
    if (beneath)
        return refuse(EXDEV, beneath);
    VECTOR_FOR_EACH (rule, &policy->files)
        if (rule_tells_apart(rule, from->path, to))
            return refuse(EXDEV, rule);

    AUTO_FREE char *parent = path_parent(from->path);
    struct effects effects = effects_at(policy, parent, from->is_own);
    struct file_verdict of_parent = check_change(&effects, FILE_WRITE);
    if (of_parent.error && !source_of(&effects, FILE_SHARED))
        return refuse(EXDEV, of_parent.rule);
    return (struct file_verdict){0};
}

static struct file_verdict destination_verdict(const struct policy *policy,
                                               const struct file_facts *from,
                                               const struct file_facts *to)
{
    struct file_facts made = *to;
    made.type = from->type;
    return file_check(policy, FILE_OP_CREATE, &made);
}

struct file_verdict file_check_rename(const struct policy *policy, const struct file_facts *from,
                                      const struct file_facts *to)
{
    struct file_verdict verdict = file_check(policy, FILE_OP_REMOVE, from);
    if (!verdict.error)
        verdict = destination_verdict(policy, from, to);
    if (verdict.error || from->type != FILE_TYPE_DIRECTORY)
        return verdict;
    struct file_verdict of_move = check_directory_move(policy, from, to->path);
    return of_move.error ? of_move : verdict;
}

struct file_verdict file_check_link(const struct policy *policy, const struct file_facts *from,
                                    const struct file_facts *to)
{
    struct file_verdict verdict = destination_verdict(policy, from, to);
    if (verdict.error)
        return verdict;
    struct effects effects = effects_at(policy, from->path, from->is_own);
    if (source_of(&effects, FILE_DENY))
        return refuse(EACCES, source_of(&effects, FILE_DENY));
    struct file_verdict of_source = check_name_change(&effects);
    return of_source.error ? refuse(EXDEV, of_source.rule) : verdict;
}

bool file_rule_names_object(const struct file_rule *rule)
{
    return rule->effects & (FILE_DENY | FILE_DENY_WRITE) && !rule->origin.is_base &&
           !rule->pattern.name && !rule->except.count;
}

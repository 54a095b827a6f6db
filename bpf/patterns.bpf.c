/* Matching one name against the plan's name patterns. */
#include "bpf/locate.h"

enum {
    MAX_GLOB_STEPS = 256 * 257,
    MAX_PATTERNS = 1 << 15,
};

struct glob_walk {
    const struct pattern *pattern;
    struct scratch *scratch;
};

/* On a mismatch, the last star takes one more byte. */
static long glob_step(__u32 index, struct glob_walk *walk)
{
    struct scratch *scratch = walk->scratch;
    char wanted = walk->pattern->glob[scratch->glob_at & 255];
    char found = scratch->name[scratch->name_at & 255];
    if (wanted == '*') {
        scratch->star_at = ++scratch->glob_at;
        scratch->star_name_at = scratch->name_at;
        return 0;
    }
    if (!found) {
        scratch->glob_matched = !wanted;
        return 1;
    }
    if (wanted == found) {
        scratch->glob_at++;
        scratch->name_at++;
        return 0;
    }
    scratch->glob_at = scratch->star_at;
    scratch->name_at = ++scratch->star_name_at;
    return !scratch->star_at;
}

static long pattern_step(__u32 index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    const struct pattern *pattern = LOOK_UP(patterns, scratch->pattern);
    if (!pattern)
        return 1;
    if (pattern->length) {
        struct glob_walk glob = {.pattern = pattern, .scratch = scratch};
        scratch->glob_at = scratch->name_at = scratch->star_at = scratch->glob_matched = 0;
        bpf_loop(MAX_GLOB_STEPS, glob_step, &glob, 0);
        if (scratch->glob_matched)
            node_add(&scratch->place.node, &pattern->adds);
    } else {
        const struct node *named =
            find_node(walk->plan, NODE_DEEP_NAME, scratch->pattern.index, scratch->name_hash);
        if (named)
            node_add(&scratch->place.node, named);
    }
    scratch->pattern.index = pattern->next;
    return !pattern->next;
}

__noinline int apply_patterns(const struct plan *plan, struct scratch *scratch, __u32 first)
{
    if (!plan || !scratch || !first)
        return 0;
    struct walk walk = {.plan = plan, .scratch = scratch};
    scratch->pattern = list_key_of(plan, first);
    RARE_LOOP(MAX_PATTERNS, pattern_step, &walk);
    if (scratch->pattern.index)
        scratch->place.cause = CAUSE_UNREACHABLE;
    return 0;
}

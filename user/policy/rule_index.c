#include "policy/rule_index.h"

/*
 * FNV-1a's start, which stands for "/". It takes a byte at a time, so one pass over a path hashes
 * all its ancestors. base/hash_table.h would hash each afresh, in time quadratic in the depth.
 */
#define ROOT_HASH 0x811c9dc5U

static uint32_t hash_step(uint32_t hash, char byte)
{
    return (hash ^ (unsigned char)byte) * 0x01000193U;
}

static uint32_t hash_path(const char *path)
{
    uint32_t hash = ROOT_HASH;
    for (const char *byte = path + 1; *byte; byte++)
        hash = hash_step(hash, *byte);
    return hash;
}

static uint32_t *bucket_of(const struct rule_index *index, uint32_t hash)
{
    return &index->buckets[(hash ^ hash >> 16) & (index->bucket_count - 1)];
}

void rule_index_build(struct policy *policy)
{
    struct rule_index *index = &policy->index;
    free(index->buckets);
    free(index->links);
    *index = (struct rule_index){.count = (uint32_t)policy->files.count};
    for (index->bucket_count = 1; index->bucket_count < 2 * index->count;)
        index->bucket_count *= 2;
    index->buckets = xcalloc(index->bucket_count, sizeof(*index->buckets));
    index->links = xcalloc(index->count + 1, sizeof(*index->links));
    /* Backwards, which leaves each list in the policy's order. */
    for (uint32_t number = index->count; number; number--) {
        const struct file_rule *rule = &policy->files.items[number - 1];
        uint32_t hash = hash_path(rule->pattern.path);
        uint32_t *list = rule->except.count ? &index->with_except : bucket_of(index, hash);
        index->links[number] = (struct rule_link){.hash = hash, .next = *list};
        *list = number;
    }
}

static inline void visit_bucket(const struct policy *policy, uint32_t hash, rule_visitor *visit,
                                void *context)
{
    const struct rule_link *links = policy->index.links;
    for (uint32_t number = *bucket_of(&policy->index, hash); number; number = links[number].next)
        if (links[number].hash == hash)
            visit(context, &policy->files.items[number - 1]);
}

void rule_index_visit(const struct policy *policy, const char *path, rule_visitor *visit,
                      void *context)
{
    const struct rule_index *index = &policy->index;
    if (index->count && *path == '/') {
        uint32_t hash = ROOT_HASH;
        visit_bucket(policy, hash, visit, context);
        for (const char *byte = path + 1; *byte;) {
            do
                hash = hash_step(hash, *byte++);
            while (*byte && *byte != '/');
            visit_bucket(policy, hash, visit, context);
        }
    }
    for (uint32_t number = index->with_except; number; number = index->links[number].next)
        visit(context, &policy->files.items[number - 1]);
    for (size_t i = index->count; i < policy->files.count; i++)
        visit(context, &policy->files.items[i]);
}

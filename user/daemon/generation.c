#include "daemon/generation.h"

#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "daemon/daemon.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/install.h"
#include "engine/privileged/loader.h"
#include "engine/privileged/pins.h"
#include "sandbox/gateway/link.h"

_Static_assert((int)HOST_MAX_SCOPES == (int)MAX_SCOPES &&
                   (int)HOST_MAX_CGROUP_PARTS <= (int)MAX_CGROUP_LEVELS,
               "the kernel can hold what a configuration may say");

/* The bits of a scope's identity that come from its match. The rest come from its name. */
#define MATCH_PART (UINT64_MAX << 24)

static const __u32 first_entry = 0;

static int open_own(const char *map)
{
    return programs_open_map(pins_id(), map);
}

/* Gives 0 or -errno, and sets errno. */
static int read_entry(const char *build, const char *name, __u32 key, void *out, size_t size)
{
    AUTO_CLOSE int map = programs_open_map(build, name);
    if (map < 0)
        return map;
    return map_value_size(map) == size ? map_lookup(map, &key, out) : -(errno = EPROTO);
}

int generation_number(const char *build, __u32 *out, struct error *error)
{
    if (read_entry(build, "generation", first_entry, out, sizeof(*out)) < 0)
        return error_errno(error, "cannot tell which scopes build %s has in force", build);
    return 0;
}

int generation_read(const char *build, struct host *out, struct error *error)
{
    __u32 number = 0;
    int result = generation_number(build, &number, error);
    if (result < 0)
        return result;
    struct host tables[2] = {0};
    for (__u32 i = 0; i < 2; i++)
        if (read_entry(build, "hosts", i, &tables[i], sizeof(struct host)) < 0)
            return error_errno(error, "cannot read the scopes of build %s", build);
    __u32 last = tables[tables[1].generation > tables[0].generation].generation;
    *out = number ? tables[number & 1] : (struct host){.generation = last};
    return 0;
}

/* Must agree with hash_name_word in bpf/scopes.bpf.c, which also hashes the word with the NUL. */
static uint64_t hash_name(uint64_t hash, const char *name, size_t length)
{
    for (size_t at = 0; at <= length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, name + at, length - at < sizeof(word) ? length - at : sizeof(word));
        hash = name_hash_step(hash, word);
    }
    return hash;
}

static struct matcher_key key_of(const struct host *table, const struct host_match *match)
{
    struct matcher_key key = {.generation = table->generation, .kind = MATCHER_ALL};
    if (match->kind == MATCH_USER) {
        key.kind = MATCHER_USER;
        key.value = match->uid;
    } else if (match->kind == MATCH_UNIT) {
        key.kind = MATCHER_UNIT;
        key.value = hash_name(table->seed, match->text, strlen(match->text));
    } else if (match->kind == MATCH_CONTAINER) {
        key.kind = MATCHER_NONE;
    } else if (match->kind == MATCH_CGROUP) {
        key.kind = MATCHER_CGROUP;
        for (const char *rest = match->text; *(rest += strspn(rest, "/"));
             rest += strcspn(rest, "/"))
            key.value = name_hash_step(key.value, hash_name(table->seed, rest, strcspn(rest, "/")));
    }
    return key;
}

static uint64_t identity_of(const struct host_scope *scope)
{
    struct matcher_key key = key_of(&(struct host){0}, &scope->match);
    return (name_hash_step(key.kind, key.value) & MATCH_PART) |
           (hash_name(0, scope->name, strlen(scope->name)) & ~MATCH_PART);
}

/* An audit of everything gets no gateway, since the host resolver's queries would loop into it. */
static bool has_gateway(const struct host_scope *scope)
{
    return scope->audit ? scope->match.kind != MATCH_ALL : gateway_is_needed(&scope->policy, false);
}

static void place(struct generation *next, size_t position, const struct host_scope *scope,
                  __u32 index, __u32 born)
{
    struct host *table = &next->table;
    next->indexes[position] = index;
    table->active |= 1U << index;
    if (scope->match.kind != MATCH_CONTAINER) {
        table->enforced |= (__u32)!scope->audit << index;
        table->named |= (__u32)has_gateway(scope) << index;
    }
    table->born[index] = born;
    table->identity[index] = identity_of(scope);
}

static bool place_as_before(struct generation *next, size_t position,
                            const struct host_scope *scope, const struct host *previous,
                            uint64_t compared)
{
    __u32 free_bits = previous->active & ~next->table.active;
    for (__u32 index = 0; index < MAX_SCOPES; index++) {
        if (free_bits >> index & 1 &&
            !((previous->identity[index] ^ identity_of(scope)) & compared)) {
            place(next, position, scope, index, previous->born[index]);
            return true;
        }
    }
    return false;
}

struct generation generation_plan(const struct host *previous, const struct host_config *config)
{
    struct generation next = {.table.generation = previous->generation + 1};
    (void)!getrandom(&next.table.seed, sizeof(next.table.seed), GRND_INSECURE);
    const struct host_scope *scopes = config->scopes.items;
    bool is_placed[MAX_SCOPES] = {false};
    /* Unchanged scopes get their old bits first, and then those that were only renamed. */
    static const uint64_t parts[] = {UINT64_MAX, MATCH_PART};
    for (size_t part = 0; part < ARRAY_SIZE(parts); part++)
        for (size_t i = 0; i < config->scopes.count; i++)
            if (!is_placed[i])
                is_placed[i] = place_as_before(&next, i, &scopes[i], previous, parts[part]);
    for (size_t i = 0; i < config->scopes.count; i++) {
        /* A removed scope's bit is reused only if no other is free, since its ring holds events. */
        __u32 taken = next.table.active | previous->active;
        if (!is_placed[i])
            place(&next, i, &scopes[i], (__u32)__builtin_ctz(~(~taken ? taken : next.table.active)),
                  next.table.generation);
    }
    return next;
}

__u32 generation_partners(const struct generation *next, size_t scope)
{
    const struct host *table = &next->table;
    __u32 bit = 1U << next->indexes[scope];
    /* Of a task's enforced scopes with names, the lowest is the one that redirects. */
    __u32 earlier = table->enforced & bit ? table->named & (bit - 1) : table->named;
    return table->enforced & ~bit & ~earlier;
}

static int add_matcher(int map, const struct host *table, const struct host_match *match,
                       struct matcher bits)
{
    struct matcher_key key = key_of(table, match);
    struct matcher sum = {0};
    (void)map_lookup(map, &key, &sum);
    sum = (struct matcher){sum.matches | bits.matches, sum.exempts | bits.exempts};
    return map_update(map, &key, &sum, BPF_ANY);
}

static int add_matchers(int map, const struct generation *next, const struct host_config *config)
{
    const struct host *table = &next->table;
    struct host_match daemon = {.kind = MATCH_UNIT, .text = DAEMON_UNIT};
    int result = add_matcher(map, table, &daemon, (struct matcher){.exempts = table->active});
    for (size_t i = 0; i < config->scopes.count; i++) {
        const struct host_scope *scope = &config->scopes.items[i];
        __u32 bit = 1U << next->indexes[i];
        result |= add_matcher(map, table, &scope->match, (struct matcher){.matches = bit});
        VECTOR_FOR_EACH (exemption, &scope->exempt)
            result |= add_matcher(map, table, exemption, (struct matcher){.exempts = bit});
    }
    return result;
}

struct matcher_sweep {
    int map;
    __u32 kept;
};

static void sweep_matcher(void *context, const void *key, const void *value)
{
    (void)value;
    const struct matcher_sweep *sweep = context;
    if (((const struct matcher_key *)key)->generation != sweep->kept)
        (void)map_delete(sweep->map, key);
}

int generation_publish(const struct generation *next, const struct host_config *config,
                       struct error *error)
{
    const char *build = pins_id();
    if (!next->table.active) {
        pins_drop_scopes(build);
        plan_wait_for_readers();
        return 0;
    }
    AUTO_CLOSE int matchers = open_own("matchers");
    AUTO_CLOSE int hosts = open_own("hosts");
    AUTO_CLOSE int in_force = open_own("generation");
    struct matcher_sweep sweep = {.map = matchers};
    int result = generation_number(build, &sweep.kept, error);
    if (result < 0)
        return result;
    map_visit(matchers, sizeof(struct matcher_key), sizeof(struct matcher), sweep_matcher, &sweep);

    if ((result = loader_attach_to_host(error)) < 0)
        return result;
    __u32 number = next->table.generation;
    if (add_matchers(matchers, next, config) != 0 ||
        map_update(hosts, &(__u32){number & 1}, &next->table, BPF_ANY) < 0 ||
        map_update(in_force, &first_entry, &number, BPF_ANY) < 0)
        return error_errno(error, "cannot give the scopes to the kernel");
    plan_wait_for_readers();
    return 0;
}

static bool is_stale_serial(const void *context, uint32_t serial)
{
    const uint32_t *live = context;
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (live[i] == serial)
            return false;
    return serial & SCOPE_SERIAL;
}

void generation_purge(const struct loaded_programs *programs)
{
    int plans = programs->maps[MAP_PLANS];
    struct host table = {0};
    struct error ignored;
    /* Without the table, the plans in force could not be told from the others. */
    if (generation_read(pins_id(), &table, &ignored) < 0)
        return;
    __u32 last = table.generation;
    __u32 number = table.active ? last : 0;
    uint32_t live[MAX_SCOPES] = {0};
    AUTO_FREE struct plan *head = xcalloc(1, sizeof(*head));
    /* A dead daemon may have left the previous generation's plans, or the next one's. */
    for (__u32 i = 0; i < MAX_SCOPES; i++) {
        if (map_lookup(plans, &(__u64){SCOPE_KEY(number, 1U << i)}, head) == 0)
            live[i] = head->serial;
        for (__u32 other = last - 1; other != last + 2; other++)
            if (other != number)
                plan_forget(programs, SCOPE_KEY(other, 1U << i));
    }
    plan_purge(programs, is_stale_serial, live);
}

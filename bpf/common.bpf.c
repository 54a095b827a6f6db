/* The global variables, and the functions on layers that common.h and refuse.h declare. */
#include "bpf/common.h"

#include "bpf/refuse.h"

char LICENSE[] SEC("license") = "GPL";

/* No cgroup has this id, so nothing is a sandbox until the loader has named their root. */
struct globals globals SEC(SHARED_DATA "globals") = {.root_cgroup = ~0ULL};
volatile __u32 generation SEC(SHARED_DATA "generation") = 0;
/* Weak, or the compiler would use these zeroes. Not volatile, so that it can merge two casts. */
const struct castable_types castable_types __weak = {0};

__noinline int plan_contains(const struct plan *plan, const struct principal *who)
{
    if (!plan || !who)
        return false;
    if (plan->scope)
        return who->scopes & plan->scope && who->generation >= plan->born;
    __u64 id = who->sandbox;
#pragma clang loop unroll(disable)
    for (int level = 0; level < MAX_NESTING && id && id != plan->id; level++) {
        const struct plan *inner = LOOK_UP(plans, id);
        id = inner ? inner->outer : 0;
    }
    return id == plan->id;
}

static __always_inline int deny_unless_audited(const struct plan *plan, void *unused)
{
    return enforced(plan, -EACCES);
}

DEFINE_LAYERED(find_enforcing_layer, deny_unless_audited)

__noinline int principal_is_enforced(const struct principal *who)
{
    if (!who)
        return true;
    struct principal rest = *who;
    return find_enforcing_layer(&rest, NULL) != 0;
}

__noinline int log_and_enforce(const struct plan *plan, struct event *event, int error)
{
    if (!plan || !event)
        return -EACCES;
    if (wants_event(plan, error))
        send_event(plan, event, sizeof(*event), error);
    return enforced(plan, error);
}

__noinline int refuse_in_layer(const struct plan *plan, struct refusal *refusal)
{
    if (!plan || !refusal)
        return -EACCES;
    if (is_confined(&refusal->owner) && plan_contains(plan, &refusal->owner))
        return 0;
    /* Not through log_and_enforce, which would be one more function in each of thirty programs. */
    int error = refusal->error;
    if (!refusal->silent)
        send_event(plan, &refusal->event, sizeof(refusal->event), error);
    return enforced(plan, error);
}

#include "host/daemon_rules.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/helper/protocol.h"
#include "host/last_good.h"

static void add_rule(struct policy *policy, const char *directory, const char *name,
                     uint32_t effects)
{
    AUTO_FREE char *real = realpath(directory, NULL);
    if (real)
        *VECTOR_PUSH(&policy->files) = (struct file_rule){
            .effects = effects,
            .pattern = {.path = path_join(real, name)},
            .origin = {.text = xstrdup("default"), .is_base = true},
            .is_absolute = effects == FILE_DENY_WRITE,
        };
}

void host_add_daemon_rules(struct host_scope *scope, const char *cli_path)
{
    struct policy *policy = &scope->policy;
    if (scope->match.kind == MATCH_CONTAINER)
        return;
    add_rule(policy, DAEMON_DIRECTORY, path_name(DAEMON_SOCKET), FILE_CONNECT);
    add_rule(policy, DAEMON_DIRECTORY, "", FILE_DENY_WRITE);
    add_rule(policy, STATE_DIRECTORY, "", FILE_DENY_WRITE);
    add_rule(policy, cli_path, "", FILE_READ);
    /* Each by name, since the directory that holds them may hold other files too. */
    static const char *const programs[] = {"bpfsbx-daemon", "bpfsbx-gateway", "bpfsbx-helper",
                                           "bpfsbx-init"};
    AUTO_FREE char *directory = path_parent(cli_path);
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        add_rule(policy, directory, programs[i], FILE_READ);
    AUTO_FREE char *installed = path_join(directory, "../libexec/bpfsbx");
    add_rule(policy, installed, "", FILE_READ);
}

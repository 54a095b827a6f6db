/* Any bytes give either an error with a message, or a policy whose rules keep the model's promises.
 */
#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/document.h"
#include "policy/file_verdict.h"
#include "policy/listing.h"
#include "workspace/git/files.h"
#include "workspace/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char home[] = "/tmp/fuzz_policy.XXXXXX";
static const char *const links[][2] = {{".", "inside"}, {"/usr", "outside"}, {"loop", "loop"}};
static char *workspace;
static int workspace_fd = -1;

static void remove_home(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        unlinkat(workspace_fd, links[i][1], 0);
    unlinkat(workspace_fd, "team.yaml", 0);
    rmdir(workspace);
    rmdir(home);
}

static void make_home(void)
{
    static const char team[] = "version: 1\nextends: strict\n";
    if (!mkdtemp(home) || mkdir(workspace = path_join(home, "work"), 0700) < 0)
        abort();
    workspace_fd = open(workspace, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        if (symlinkat(links[i][0], workspace_fd, links[i][1]) < 0)
            abort();
    AUTO_CLOSE int fd = openat(workspace_fd, "team.yaml", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file_write_all(fd, team, strlen(team)) || atexit(remove_home))
        abort();
}

/* The fuzzer must not open whatever file or device of this machine it comes to name. */
static bool extends_elsewhere(const char *bytes, size_t size)
{
    struct error error;
    AUTO(node_free) struct node root = {0};
    if (document_parse("input", bytes, size, &root, &error))
        return false;
    const struct node *extends = node_get(&root, "extends");
    for (size_t i = 0; i < node_item_count(extends); i++)
        if (node_item(extends, i)->text && strchr(node_item(extends, i)->text, '/'))
            return true;
    return false;
}

static void check_pattern(const struct path_pattern *pattern)
{
    AUTO_FREE char *framed = path_join(pattern->path, "x");
    assert(pattern->path[0] == '/' && (!pattern->path[1] || *path_name(pattern->path)));
    assert(!strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../"));
    assert(pattern->name ? *pattern->name && !strchr(pattern->name, '/') : !pattern->any_depth);
}

static void check_policy(const struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        check_pattern(&rule->pattern);
        VECTOR_FOR_EACH (except, &rule->except)
            check_pattern(except);
        assert(!rule->except.count || (rule->effects & (FILE_DENY | FILE_DENY_WRITE)));
        struct file_facts facts = {.path = rule->pattern.path};
        if ((rule->effects & FILE_DENY) && !rule->pattern.name && !rule->except.count)
            assert(file_check(policy, FILE_OP_READ, &facts).error == EACCES);
    }
    VECTOR_FOR_EACH (rule, &policy->addresses)
        assert(rule->prefix_length <= 128 && rule->first_port <= rule->last_port &&
               rule->protocols);
    VECTOR_FOR_EACH (rule, &policy->names) {
        assert(*rule->name && !strpbrk(rule->name, "*/: ") && (rule->port || rule->deny));
        assert(!rule->credential || (rule->requests.count && !rule->plain_http));
    }
    VECTOR_FOR_EACH (link, &policy->home_links)
        check_pattern(&(struct path_pattern){.path = link->target});
    AUTO(listing_free) rule_listing listing = listing_of_policy(policy);
    assert(listing.count >= policy->files.count);
}

static void load(const char *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("policy", MFD_CLOEXEC);
    AUTO_CLOSE int start = open(".", O_PATH | O_CLOEXEC);
    if (file_write_all(fd, bytes, size) || fchdir(workspace_fd) < 0)
        abort();
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct policy_flag flag = {"--policy", path};
    struct account user = {.uid = getuid(), .name = "dev", .home = home};
    struct policy_request request = {
        .flags = {&flag, 1, 1}, .user = &user, .run_directory = "/tmp/bpfsbx.XXXXXX"};
    struct error error = {0};
    AUTO(policy_free) struct policy policy = {0};
    setenv("PATH", "/", 1); /* `network.registries` must find no tool to run */
    if (policy_load(&request, &policy, &error))
        assert(*error.text && !policy.workspace);
    else
        check_policy(&policy);
    if (fchdir(start) < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (workspace_fd < 0)
        make_home();
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_parse(text, &settings);
    if (!extends_elsewhere((const char *)data, size))
        load((const char *)data, size);
    return 0;
}

#include <getopt.h>
#include <string.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/command.h"
#include "host/last_good.h"
#include "host/oci.h"
#include "ipc/message.h"

#define USUAL_CONFIG "/etc/bpfsbx/host.yaml"

enum {
    /* The daemon may be busy with another container for 30 seconds, and with this one as long. */
    ANSWER_SECONDS = 75,
    NO_DAEMON = 1,
};

static const char help[] =
    "Usage: bpfsbx hook [--config FILE]\n"
    "       bpfsbx hook --ping\n\n"
    "An OCI createRuntime hook. Reads a container's state from standard input, and has the daemon\n"
    "bind the container if a scope matches it. Fails, so that it does not start, if that cannot\n"
    "be done.\n\n"
    "  --config FILE  while the daemon is down, refuse what this file's scopes match, or else\n"
    "                 what its last good one did (default: " USUAL_CONFIG ")\n"
    "  --ping         only test that the daemon answers, as for a probe\n";

/* Gives 0, -errno for the daemon's refusal, or NO_DAEMON. */
static int ask_daemon(const struct buffer *request, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = HOOK_SOCKET};
    AUTO_CLOSE int daemon = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO(message_free) struct message reply = {0};
    socket_set_timeout(daemon, ANSWER_SECONDS);
    int result = connect(daemon, (void *)&address, sizeof(address)) < 0 ? -errno : 0;
    if (result == 0 && (result = message_send_unversioned(daemon, HOOK_MESSAGE, request)) == 0 &&
        (result = message_receive_any(daemon, &reply)) == 0)
        return message_take_result(&reply, error);
    error_format(error, "the daemon does not answer at " HOOK_SOCKET " (%s)", strerror(-result));
    return NO_DAEMON;
}

/* The runtime's state names the bundle, whose config.json has the rest. */
static int read_container(struct oci_container *out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!isatty(STDIN_FILENO))
        (void)file_read_fd(STDIN_FILENO, OCI_MAX_BYTES, &text);
    json_auto_t *state = oci_parse(&text);
    const char *bundle = json_string_value(json_object_get(state, "bundle"));
    const char *status = json_string_value(json_object_get(state, "status"));
    if (!bundle || !status || !oci_container_from_json(state, out))
        return error_set(error, EINVAL,
                         "hook takes an OCI state with an id, a pid, a status and a bundle on "
                         "standard input; a container runtime runs it");
    json_auto_t *config = oci_read_file(bundle, "config.json");
    const char *root = json_string_value(json_object_get(json_object_get(config, "root"), "path"));
    if (!root)
        return error_set(error, EINVAL, "cannot read root.path in %s/config.json", bundle);
    AUTO_FREE char *path = path_from(bundle, root);
    free(TAKE_PTR(out->root));
    /* crun says "created" at this point. The daemon refuses a matching container without a root. */
    bool is_new = !strcmp(status, "creating") || !strcmp(status, "created");
    if (is_new && !(out->root = realpath(path, NULL)))
        return error_errno(error, "cannot find the container's root %s", path);
    (void)json_object_update_missing(out->annotations, json_object_get(config, "annotations"));
    return 0;
}

/* Gives 0 if no scope of the configuration matches, -EPERM if one does, and else another error. */
static int check_against(const char *path, const file_copies *copies,
                         const struct oci_container *container, struct error *error)
{
    AUTO(host_config_free) struct host_config config = {0};
    struct host_load_options options = {.copies = copies, .skips_policies = true};
    struct error ignored;
    if (host_config_load(path, &options, &config, &ignored) < 0)
        return -ENOENT;
    const struct host_scope *scope = oci_find_scope(&config, container, NULL);
    return scope ? error_set(error, EPERM, "it is in the scope %s, and %s; start the daemon",
                             scope->name, error->text)
                 : 0;
}

/* Other containers must still start, such as the one that runs the daemon. */
static int decide_without_daemon(const char *path, const struct oci_container *container,
                                 struct error *error)
{
    AUTO(file_copies_free) file_copies copies = {0};
    const char *last_path = last_good_read(&copies) ? copies.items[0].path : NULL;
    int by_file = check_against(path, NULL, container, error);
    /* The next daemon would load that same file, so mending it is enough to start that daemon. */
    if (by_file == -EPERM || (by_file == 0 && (!last_path || !strcmp(last_path, path))))
        return by_file;
    int by_last = last_path ? check_against(last_path, &copies, container, error) : -ENOENT;
    if (by_last != -ENOENT)
        return by_last;
    return by_file == 0 ? 0
                        : error_set(error, ENOENT,
                                    "%s, and neither %s nor " STATE_DIRECTORY " tells whether a "
                                    "scope matches it; start the daemon, or remove this hook",
                                    error->text, path);
}

static int bind_container(const char *config, struct error *error)
{
    AUTO(oci_container_free) struct oci_container container = {0};
    int result = read_container(&container, error);
    if (result < 0)
        return result;
    json_auto_t *object = oci_container_to_json(&container);
    AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);
    if (!text)
        return error_set(error, ENOMEM, "cannot describe the container");
    result = ask_daemon(&(struct buffer){.data = text, .length = strlen(text)}, error);
    if (result == NO_DAEMON)
        result = decide_without_daemon(config, &container, error);
    return result < 0 ? error_set(error, -result, "container %.64s may not start: %s", container.id,
                                  error->text)
                      : 0;
}

static int run_hook(int argc, char **argv)
{
    static const struct option known[] = {{"config", required_argument, NULL, 'c'},
                                          {"ping", no_argument, NULL, 'p'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    const char *config = USUAL_CONFIG;
    bool pings = false;
    int letter = 0;
    while ((letter = getopt_long(argc, argv, ":h", known, NULL)) == 'c' || letter == 'p') {
        pings |= letter == 'p';
        config = letter == 'c' ? optarg : config;
    }
    if (letter == 'h')
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    struct error error = {"hook takes --config FILE or --ping, and nothing else"};
    if (letter == -1 && optind == argc &&
        (pings ? ask_daemon(&(struct buffer){0}, &error) : bind_container(config, &error)) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_hook = {"hook", "Bind a container to its scope, as an OCI hook",
                                     run_hook};

#include "cli/running.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/account.h"
#include "base/lineage.h"
#include "base/name.h"
#include "base/text.h"
#include "cli/peers.h"
#include "log/json.h"
#include "sandbox/last_report.h"

#define CONFINED "a confined task may not list or control sandboxes"

enum {
    KILL_SECONDS = 10 /* for another user's launcher to end its sandbox, before root does */
};

/* One launcher has one sandbox, however many names it listens under. */
static bool is_first_of(pid_list *seen, pid_t pid)
{
    VECTOR_FOR_EACH (known, seen)
        if (*known == pid)
            return false;
    *VECTOR_PUSH(seen) = pid;
    return true;
}

static int send_words(int socket, enum control_message type, const string_list *words)
{
    AUTO_BUFFER struct buffer body = {0};
    VECTOR_FOR_EACH (word, words)
        buffer_add(&body, *word, strlen(*word) + 1);
    return control_is_unversioned(type) ? message_send_unversioned(socket, (uint16_t)type, &body)
                                        : message_send(socket, (uint16_t)type, &body, NULL, 0);
}

/* With a limit in seconds, the reply must arrive in one piece, so no peer can stretch the wait. */
static int ask(int socket, enum control_message type, const string_list *words, int limit,
               struct message *reply, struct error *error)
{
    int result = send_words(socket, type, words);
    if (limit) {
        (void)poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, limit * 1000);
        (void)fcntl(socket, F_SETFL, O_NONBLOCK);
    }
    if (result == 0)
        result = message_receive_any(socket, reply);
    if (result == -EAGAIN)
        return error_set(error, EAGAIN, "it does not answer; it may be stopped");
    if (result < 0)
        return error_set(error, EPERM, "it has ended, or is not yours to control from here");
    if (reply->is_other_version && !control_is_unversioned(type))
        return error_set(error, EPROTONOSUPPORT,
                         "the sandbox or daemon " CONTROL_OTHER_RELEASE
                         ". Start it again with this one");
    return message_take_result(reply, error);
}

static void note_other_release(const char *name)
{
    report("%s " CONTROL_OTHER_RELEASE, strcmp(name, CONTROL_DAEMON) ? name : "the daemon");
}

/* Sets *out to the peer's unverified description of itself, or to NULL if that is not JSON. */
static int ask_description(int socket, const struct peer *peer, bool notes_release, json_t **out)
{
    AUTO(message_free) struct message reply = {0};
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, peer->name);
    struct error error;
    int result = ask(socket, MESSAGE_DESCRIBE, &words, peer_is_daemon(peer) ? 0 : CONTROL_SECONDS,
                     &reply, &error);
    if (result == 0 && notes_release && !control_is_own_release(&reply))
        note_other_release(peer->name);
    *out = result < 0 ? NULL : json_loads(buffer_text(&reply.body), 0, NULL);
    return result;
}

static json_t *user_name_of(uid_t uid)
{
    AUTO_FREE char *number = xasprintf("%u", uid);
    AUTO(account_free) struct account account = {0};
    struct error ignored;
    return json_of_text(account_find(number, &account, &ignored) == 0 ? account.name : number);
}

/* The pid and user come from SO_PEERCRED. Only root's launcher may name another user. */
static json_t *describe_sandbox(const struct peer *peer, struct ucred server, const json_t *told)
{
    static const struct {
        const char *key;
        json_type type;
        bool is_word; /* it stands in a column of `ps` */
        bool needs_root;
    } fields[] = {
        {"uid", JSON_INTEGER, false, true},       {"user", JSON_STRING, false, true},
        {"engine", JSON_STRING, true, false},     {"mode", JSON_STRING, true, false},
        {"started", JSON_INTEGER, false, false},  {"program", JSON_STRING, false, false},
        {"workspace", JSON_STRING, false, false}, {"denied", JSON_INTEGER, false, false},
    };
    json_t *row =
        json_pack("{ss ss si sI so}", "name", peer->name, "kind", "sandbox", "pid", server.pid,
                  "uid", (json_int_t)server.uid, "user", user_name_of(server.uid));
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        json_t *value = json_object_get(told, fields[i].key);
        if (value && json_typeof(value) == fields[i].type &&
            (!fields[i].is_word || name_is_valid(json_string_value(value))) &&
            (!fields[i].needs_root || server.uid == 0))
            json_object_set(row, fields[i].key, value);
    }
    return row;
}

static void add_rows(json_t *all, int socket, const struct peer *peer)
{
    struct ucred server = socket_peer(socket);
    json_t *told;
    int result = ask_description(socket, peer, true, &told);
    /* A launcher stops when its command is stopped, and then cannot answer. */
    if (result == -EAGAIN && !peer_is_daemon(peer) && (geteuid() == 0 || server.uid == geteuid()))
        told = json_pack("[{ss}]", "mode", "stopped");
    if (peer_is_daemon(peer))
        json_array_extend(all, told);
    else if (told)
        json_array_append_new(all, describe_sandbox(peer, server, json_array_get(told, 0)));
    json_decref(told);
}

int running_list(json_t **out, struct error *error)
{
    AUTO(peers_free) struct peers peers = {0};
    int result = peers_find(&peers, error);
    pid_list seen = {0};
    json_t *all = json_array();
    VECTOR_FOR_EACH (peer, &peers.listed) {
        AUTO_CLOSE int socket = result < 0 ? -1 : peers_connect(&peers, peer);
        if (socket == -EACCES)
            result = error_set(error, EACCES, CONFINED);
        if (socket >= 0 && is_first_of(&seen, socket_peer(socket).pid))
            add_rows(all, socket, peer);
    }
    free(seen.items);
    if (result < 0)
        json_decref(all);
    else
        *out = all;
    return result;
}

static bool has_scope(const struct peers *peers, const struct peer *daemon, const char *name)
{
    AUTO_CLOSE int socket = peers_connect(peers, daemon);
    json_t *list = NULL;
    if (socket >= 0) {
        /* A daemon that is busy must not be taken for one without this scope. */
        socket_set_timeout(socket, 0);
        (void)ask_description(socket, daemon, false, &list);
    }
    bool found = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *own = json_string_value(json_object_get(json_array_get(list, i), "name"));
        found |= own && !strcmp(own, name);
    }
    json_decref(list);
    return found;
}

/* In this order, so that no user can hide a scope or a pid by giving a sandbox that name. */
enum search {
    BY_SCOPE,
    BY_PID,
    BY_NAME,
    SEARCH_COUNT
};

/* Gives a connection, or -errno. */
static int connect_if_called(const struct peers *peers, const struct peer *peer, const char *name,
                             enum search search)
{
    if (peer_is_daemon(peer) != (search == BY_SCOPE))
        return -ESRCH;
    AUTO_FREE char *pid = xasprintf("%d", peer->claimed_pid);
    if (search != BY_SCOPE && strcmp(name, search == BY_PID ? pid : peer->name) != 0)
        return -ESRCH;
    if (search == BY_SCOPE && strcmp(name, CONTROL_DAEMON) != 0 && !has_scope(peers, peer, name))
        return -ESRCH;
    AUTO_CLOSE int socket = peers_connect(peers, peer);
    if (socket >= 0 && search == BY_PID && socket_peer(socket).pid != peer->claimed_pid)
        return -ESRCH;
    return take_fd(&socket);
}

/* What a sandbox that stayed would have printed as it ended. */
static void print_reports(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_BUFFER struct buffer printable = {0};
    for (char *rest = copy; rest && *rest;) {
        text_add_printable(&printable, strsep(&rest, "\n"));
        buffer_add_char(&printable, '\n');
    }
    (void)fputs(buffer_text(&printable), stderr);
}

void running_print_last_report(const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!last_report_take(name, &text))
        return;
    report("an earlier sandbox called %s has ended, and reported:", name);
    print_reports(buffer_text(&text));
}

static int explain_absence(const char *name, int refusal, struct error *error)
{
    if (refusal == -EACCES)
        return error_set(error, EACCES, CONFINED);
    if (!strcmp(name, CONTROL_DAEMON))
        return error_set(error, ENOENT,
                         refusal == -EPERM
                             ? "only root may reload the daemon"
                             : "no daemon is running; to reload a sandbox, give its name");
    running_print_last_report(name);
    return error_set(error, ENOENT,
                     "nothing of yours called %s is running; 'bpfsbx ps' lists what is", name);
}

static int connect_by_name(const struct peers *peers, const char *name, struct error *error)
{
    AUTO_CLOSE int found = -1;
    int refusal = 0;
    for (enum search search = 0; found < 0 && search < SEARCH_COUNT; search++) {
        VECTOR_FOR_EACH (peer, &peers->listed) {
            AUTO_CLOSE int socket = connect_if_called(peers, peer, name, search);
            if (socket == -EACCES || socket == -EPERM)
                refusal = socket;
            if (socket >= 0 && found < 0)
                found = take_fd(&socket);
            else if (socket >= 0 && socket_peer(socket).pid != socket_peer(found).pid)
                return error_set(error, ENOTUNIQ,
                                 "several are called %s; give the pid that 'bpfsbx ps' shows "
                                 "instead",
                                 name);
        }
    }
    return found >= 0 ? take_fd(&found) : explain_absence(name, refusal, error);
}

bool running_has(const char *name)
{
    AUTO(peers_free) struct peers peers = {0};
    struct error ignored;
    if (peers_find(&peers, &ignored) < 0)
        return false;
    VECTOR_FOR_EACH (peer, &peers.listed) {
        AUTO_CLOSE int socket = connect_if_called(&peers, peer, name, BY_NAME);
        if (socket >= 0 && socket_peer(socket).uid == geteuid())
            return true;
    }
    return false;
}

/* Any user can take any name, and would get root's streams and variables. */
static int check_owner(const char *name, struct ucred server, struct error *error)
{
    AUTO_FREE char *pid = xasprintf("%d", server.pid);
    if (server.uid == 0 || server.uid == geteuid() || !strcmp(name, pid))
        return 0;
    AUTO(account_free) struct account caller = {0};
    int result = account_of_caller(&caller, error);
    if (result < 0 || server.uid == caller.uid)
        return result;
    return error_set(error, EPERM,
                     "%s is a sandbox of uid %u, who would get the command's streams and "
                     "variables; to enter it anyway, give its pid: --in %s",
                     name, server.uid, pid);
}

int running_enter(const char *name, struct message *welcome, struct error *error)
{
    AUTO_CLOSE int socket = name_is_valid(name) ? control_connect_by_name(name) : -1;
    AUTO(peers_free) struct peers peers = {0};
    int result = socket < 0 ? peers_find(&peers, error) : 0;
    if (result < 0 || (socket < 0 && (result = socket = connect_by_name(&peers, name, error)) < 0))
        return result;
    if ((result = check_owner(name, socket_peer(socket), error)) < 0)
        return result;
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, name);
    socket_set_timeout(socket, 0);
    if ((result = ask(socket, MESSAGE_ENTER, &words, 0, welcome, error)) < 0)
        error_format(error, "%s: %s", name, error->text);
    return result < 0 ? result : take_fd(&socket);
}

int running_ask(enum control_message type, const string_list *words, struct error *error)
{
    const char *name = words->items[0];
    AUTO(peers_free) struct peers peers = {0};
    int result = peers_find(&peers, error);
    AUTO_CLOSE int socket = result < 0 ? result : connect_by_name(&peers, name, error);
    if (socket < 0)
        return socket;
    struct ucred server = socket_peer(socket);
    bool is_anothers = geteuid() == 0 && server.uid != 0;
    bool is_forced = is_anothers && type == MESSAGE_KILL;
    if (is_anothers && !is_forced)
        report("%s is a sandbox of uid %u, whose own process answers", name, server.uid);
    if (type == MESSAGE_KILL && server.pid > 0)
        (void)kill(server.pid, SIGCONT);
    socket_set_timeout(socket, 0);
    AUTO(message_free) struct message reply = {0};
    result = ask(socket, type, words, is_forced ? KILL_SECONDS : 0, &reply, error);
    if (result == 0 && type == MESSAGE_KILL && !control_is_own_release(&reply))
        note_other_release(name);
    if (result == 0 && type == MESSAGE_KILL)
        print_reports(buffer_text(&reply.body));
    if (is_forced && (result = peers_kill_sandbox(&peers, server)) < 0)
        error_format(error, "cannot end its tasks: %s", strerror(-result));
    if (result < 0 && strcmp(name, CONTROL_DAEMON) != 0)
        error_format(error, "%s: %s", name, error->text);
    AUTO(string_list_free) string_list warnings = {0};
    if (result == 0 && type == MESSAGE_RELOAD && !is_anothers &&
        message_read_words(&reply, &warnings))
        VECTOR_FOR_EACH (warning, &warnings)
            report("warning: %s", *warning);
    return result < 0 ? result : take_fd(&socket);
}

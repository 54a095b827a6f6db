/* The effective policy: the base, profiles, files and flags merged, with every path resolved. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum {
    POLICY_MAX_RULES = 10000,
    POLICY_MAX_EXCEPT_RULES = 64,
};

/* The name that `unprotect` takes to allow writes to files linked from elsewhere. */
#define PROTECTION_HARD_LINKS "hard-links"
#define PROTECTION_GIT_CONFIG ".git/config"

/* A FILE_FIXED rule on this name in a grant's root keeps a symlink from replacing that root. */
#define POLICY_ANCHOR_NAME ".bpfsbx-anchor"

/* Where a rule comes from. */
struct origin {
    char *text;   /* the log's "rule": FILE:LINE, profile:NAME, the flag, or "default" */
    bool is_base; /* part of the base, not something that the user asked for */
};

enum file_effect {
    /* These apply to what the pattern matches, and to everything beneath it. */
    FILE_READ = 1 << 0,        /* read, list and execute */
    FILE_WRITE = 1 << 1,       /* always comes with FILE_READ */
    FILE_READ_PUBLIC = 1 << 2, /* read what any user of the machine could */
    FILE_HIDE = 1 << 3,        /* cancels FILE_READ_PUBLIC, and nothing else */
    FILE_DEVICE_READ = 1 << 4, /* only these two open a device node */
    FILE_DEVICE_WRITE = 1 << 5,
    FILE_CONNECT = 1 << 6,    /* connect(2) to a unix socket outside the sandbox */
    FILE_DENY_WRITE = 1 << 7, /* these two beat every grant */
    FILE_DENY = 1 << 8,
    /* These apply only to what the pattern matches. */
    FILE_LIST = 1 << 9,    /* open this directory */
    FILE_SHARED = 1 << 10, /* the task may make entries here, and use those that it made */
    FILE_FIXED = 1 << 11,  /* this name cannot be made, removed or replaced */
};

#define FILE_RESTRICTIONS (FILE_DENY_WRITE | FILE_DENY | FILE_FIXED)
#define FILE_NOT_INHERITED (FILE_LIST | FILE_SHARED | FILE_FIXED)

/* Without a name it matches `path` itself. With one it matches entries of that directory. */
struct path_pattern {
    char *path;     /* absolute, with no symlink, dot part or trailing slash; need not exist */
    char *name;     /* NULL, or a name in which '*' is any run of bytes, a leading dot included */
    bool any_depth; /* the name may match at any depth below `path` */
};

struct file_rule {    /* NOLINT(clang-analyzer-optin.performance.Padding) */
    uint32_t effects; /* enum file_effect */
    struct path_pattern pattern;
    VECTOR(struct path_pattern) except; /* only with FILE_DENY or FILE_DENY_WRITE */
    struct origin origin;
    const char *protection; /* the name that `unprotect` takes, or NULL */
    bool is_absolute;       /* no flag lifts it: the policy files, the log, bpfsbx's own state */
};

struct rule_link {
    uint32_t hash; /* of the rule's path */
    uint32_t next; /* the next rule in the same list, or 0 */
};

/* Linked lists of file rules, numbered from 1; see rule_index.h. All zeroes is an empty index. */
struct rule_index {
    uint32_t count;          /* the rules after these are not in it */
    uint32_t with_except;    /* the first rule that has an `except`; those are in no bucket */
    uint32_t bucket_count;   /* a power of two */
    uint32_t *buckets;       /* the first rule of each */
    struct rule_link *links; /* by rule number */
};

enum net_protocol {
    NET_TCP = 1 << 0,
    NET_UDP = 1 << 1,
};

struct address_rule {
    struct in6_addr prefix; /* IPv4 is held v4-mapped; an IPv6 range never covers IPv4 */
    uint8_t prefix_length;  /* of 128 */
    uint8_t protocols;      /* enum net_protocol */
    uint16_t first_port;    /* 0 if the rule names no port; last_port is then 65535 */
    uint16_t last_port;
    bool deny;
    struct origin origin;
};

/* What a JSON body must hold at one place. */
struct json_rule {
    char *pointer;      /* RFC 6901 */
    string_list values; /* each as JSON text; in a string, '*' is any run of bytes */
};

enum graphql_operation {
    GRAPHQL_QUERY = 1 << 0,
    GRAPHQL_MUTATION = 1 << 1,
    GRAPHQL_SUBSCRIPTION = 1 << 2,
};

enum request_kind {
    REQUEST_HTTP,
    REQUEST_GIT_FETCH, /* the requests of git's smart protocol for a repository */
    REQUEST_GIT_PUSH,
};

struct request_rule {
    enum request_kind kind;
    char *method; /* upper case, or "*"; "*" for git */
    char *path;   /* segments: "*" is one, "**" any number; for git, the repository without .git */
    VECTOR(struct json_rule) json; /* all must match */
    uint32_t graphql;              /* enum graphql_operation; 0 if the body need not be GraphQL */
    string_list refs;              /* patterns of what a push may change; empty for all */
};

struct name_rule {
    char *name;      /* lower case, without the wildcard's "*." and without a trailing dot */
    bool wildcard;   /* any depth below name, not name itself */
    uint16_t port;   /* 0, in a deny only: every port */
    bool plain_http; /* written as an http:// URL, so Host must be the name */
    bool deny;
    VECTOR(struct request_rule) requests; /* if there are any, the gateway allows only these */
    char *credential;                     /* a credential's name, or NULL */
    bool is_registry; /* from `network.registries`; its credential replaces the client's own */
    struct origin origin;
};

/* An outside unix socket in the abstract namespace. One with a path is a FILE_CONNECT rule. */
struct abstract_rule {
    char *name; /* without the '@' */
    bool deny;
    struct origin origin;
};

/* Ports on which other machines may reach the task. */
struct listen_rule {
    uint16_t first_port;
    uint16_t last_port;
    struct origin origin;
};

/* A secret that the gateway adds to requests. The task sees only a placeholder. */
struct credential {
    char *name;
    char *variable; /* holds the placeholder inside; outside, the secret if nothing below does */
    char *file;     /* absolute, or NULL */
    string_list command; /* prints the secret; with it, `variable` may be NULL */
    uint64_t refresh_ms; /* how long the command's output is used; 0 for no limit */
    char *value;         /* a registry's secret, from the user's settings; `variable` is NULL */
    char *header;        /* lower case */
    char *format;        /* holds "{}" once, or is "basic" */
    struct origin origin;
};

struct env_rule {
    char *name;  /* may hold '*' when passing */
    char *value; /* NULL passes the caller's */
    struct origin origin;
};

/* Zero is no limit. */
struct limits {
    uint64_t timeout_ms;
    uint64_t memory_bytes;
    uint64_t pids;
    uint64_t millicpus;
};

enum home_mode {
    HOME_FRESH, /* a new directory for each run */
    HOME_KEPT,  /* a directory for each workspace, kept between runs */
    HOME_REAL,  /* the user's own, closed but for what is granted */
};

/* A symlink that a private home gets. */
struct home_link {
    char *name; /* relative to the private home */
    char *target;
};

/* A file of settings that is written before the run. */
struct home_file {
    char *directory;       /* the private home, the kept cache or the run's own directory */
    char *name;            /* relative to it */
    char *source;          /* the user's file, which an earlier run may have linked here; or NULL */
    struct buffer content; /* if empty, what an earlier run wrote is removed */
    bool is_kept;          /* the directory lasts, so an earlier task may have changed the file */
    bool is_link;          /* the source is granted, and a symlink to it stands here */
    bool is_seed;          /* the task is meant to change it, so that gets no warning */
};

/* One of the user's settings, and what becomes of it. */
struct user_setting {
    const char *tool;
    char *source;       /* a file, or "the environment" */
    char *name;         /* "*" for a whole file */
    char *value;        /* what the task gets; NULL if the setting stays behind */
    const char *reason; /* why it stays behind, or how the value differs; may be NULL */
};

/* A package registry that the user's settings name. */
struct registry {
    const char *tool;
    char *address; /* an http or https URL without credentials */
};

/* A file as it was read, so that the same can be loaded again whatever becomes of the file. */
struct file_copy {
    char *path;
    uint64_t device; /* these two tell that two paths were one file */
    uint64_t inode;
    struct buffer bytes; /* empty if an earlier copy is of the same file */
};

typedef VECTOR(struct file_copy) file_copies;

struct policy {
    char *workspace; /* resolved; NULL only in a host scope */
    char *real_home; /* resolved; NULL if the user has none */
    enum home_mode home_mode;
    char *home;     /* the command's HOME */
    char *temp;     /* the command's TMPDIR */
    char *log_path; /* resolved, or NULL */
    bool takes_snapshot;
    char *snapshot_store;         /* resolved; NULL unless it takes one */
    string_list kept_directories; /* private and lasting; made, mode 0700, before the run */
    VECTOR(struct home_link) home_links;
    VECTOR(struct home_file) home_files;
    VECTOR(struct user_setting) settings;
    VECTOR(struct registry) registries;

    VECTOR(struct file_rule) files;
    struct rule_index index;
    string_list protection_names; /* owns the rules' `protection`, in a policy from a message */
    VECTOR(struct address_rule) addresses;
    VECTOR(struct name_rule) names;
    struct origin ask;               /* of `network.unlisted: ask`; the text is NULL for `deny` */
    struct origin allows_registries; /* of `network.registries: true`; else the text is NULL */
    VECTOR(struct abstract_rule) abstract_sockets;
    VECTOR(struct listen_rule) listens;
    VECTOR(struct credential) credentials;
    VECTOR(struct env_rule) env; /* the base's first; a later rule wins */
    struct limits limits;
    bool allow_linked_writes; /* `unprotect: hard-links` */
    uint32_t unprotected;     /* a bit for each protection that is lifted */
    char *git_user_name;      /* what carries over, for `check`; NULL if nothing does */
    char *git_user_email;

    string_list git_worktrees; /* the worktrees whose repositories are protected */
    string_list sources;       /* the policy files that were read: absolute, not resolved */
    file_copies copies;        /* of those files; only in a host scope */
    string_list warnings;      /* for the caller to print */
};

void pattern_free(struct path_pattern *pattern);
void file_rule_free(struct file_rule *rule);
void request_rule_free(struct request_rule *rule);
/* Shortens policy.settings and policy.registries to these counts. */
void policy_truncate_settings(struct policy *policy, size_t settings, size_t registries);
void file_copies_free(file_copies *copies);
void policy_free(struct policy *policy);

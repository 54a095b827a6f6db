/* The options that exec, check and why share. */
#pragma once

#include "engine/kind.h"
#include "workspace/load.h"

struct options {
    struct policy_request request; /* its user points at the one below */
    struct account caller;         /* whose rights open policies, logs and credential files */
    struct account user;           /* who runs the command */
    const char *name;              /* NULL for a made-up one */
    const char *ask_with;          /* a program, or NULL */
    const char *in;                /* the sandbox of `exec --in`, or NULL */
    const char *idle;              /* of `start`, like `foreground` */
    bool foreground;
    string_list given;    /* the long name of each option that was given */
    string_list kept_fds; /* the values of --keep-fd */
    enum engine_kind engine;
    bool explain;
    bool audit;
    bool log_allowed;
    bool best_effort;
    bool fail_on_denial;
    bool quiet;
    bool json;
    bool help;
    char **operands; /* ends with NULL; points into argv */
};

/* argv[0] is the command's name. Options end at "--" or the first operand. */
int options_parse(int argc, char **argv, struct options *out, struct error *error);
void options_free(struct options *options);
/* Fails if one of these options was given. The list ends with NULL. */
int options_refuse(const struct options *options, const char *command, const char *const *names,
                   struct error *error);
/* The same for --in, --idle and --foreground, which say nothing about a policy. */
int options_refuse_staying(const struct options *options, const char *command, struct error *error);
/* Loads the policy with the caller's rights. */
int options_load_policy(const struct options *options, struct policy *out, struct error *error);
/* Whether --explain was given, or something that implies it. */
bool options_explain_reads(const struct options *options, const struct policy *policy);
/* The shared options' lines for --help. */
void options_print_help(void);
/* 1 to 63 of A-Z, a-z, 0-9, dot, dash and underscore. */
bool options_is_sandbox_name(const char *name);

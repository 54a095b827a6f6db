/* A command of bpfsbx. main.c holds the table. */
#pragma once

#include <stdbool.h>

struct command {
    const char *name;
    const char *summary; /* NULL keeps it out of the help */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command command_answer;
extern const struct command command_check;
extern const struct command command_daemon;
extern const struct command command_diff;
extern const struct command command_doctor;
extern const struct command command_exec;
extern const struct command command_helper;
extern const struct command command_hook;
extern const struct command command_kill;
extern const struct command command_learn;
extern const struct command command_log;
extern const struct command command_ps;
extern const struct command command_reload;
extern const struct command command_snapshots;
extern const struct command command_start;
extern const struct command command_undo;
extern const struct command command_unload;
extern const struct command command_why;

bool command_is_help(const char *word);

enum command_words {
    WORDS_NONE,
    WORDS_SWITCH,
    WORDS_HELP,  /* which has been printed */
    WORDS_WRONG, /* which has been reported */
};

/* For a command whose only option is one switch. */
enum command_words command_read_switch(int argc, char **argv, const char *name, const char *help);

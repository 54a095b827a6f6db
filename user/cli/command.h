/* A command of bpfsbx. main.c holds the table. */
#pragma once

struct command {
    const char *name;
    const char *summary; /* NULL keeps it out of the help */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command command_check;
extern const struct command command_exec;
extern const struct command command_keeper;
extern const struct command command_learn;
extern const struct command command_log;
extern const struct command command_unload;
extern const struct command command_why;

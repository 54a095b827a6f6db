#include "cli/command.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

bool command_is_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "-h");
}

enum command_words command_read_switch(int argc, char **argv, const char *name, const char *help)
{
    for (int i = 1; i < argc; i++) {
        if (command_is_help(argv[i])) {
            (void)fputs(help, stdout);
            return WORDS_HELP;
        }
        if (strcmp(argv[i], name) != 0) {
            report("%s does not take \"%s\"; its one option is %s", argv[0], argv[i], name);
            return WORDS_WRONG;
        }
    }
    return argc > 1 ? WORDS_SWITCH : WORDS_NONE;
}

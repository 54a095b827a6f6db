/* bpfsbx answer: allowing or denying a connection that waits. */
#include <string.h>

#include "cli/answer_prompt.h"
#include "cli/command.h"
#include "cli/running.h"

static const char help[] =
    "Usage: bpfsbx answer NAME ID allow|deny [--once]\n"
    "       bpfsbx answer NAME\n\n"
    "Answer a connection that waits because of --ask. ID is that of the log's ask event. The\n"
    "answer holds for that name and port until the sandbox ends. With only a NAME, ask at this\n"
    "terminal about each connection as it comes.\n\n"
    "      --once  answer only the connections that wait now\n\n"
    "Examples:\n"
    "  bpfsbx answer dev\n"
    "  bpfsbx answer dev 3 allow --once\n";

static bool is_id(const char *word)
{
    size_t length = strlen(word);
    return length && length <= 9 && strspn(word, "0123456789") == length;
}

static int answer(string_list *words, bool is_once, struct error *error)
{
    if (words->count == 1 && !is_once)
        return answer_prompt(words->items[0], error);
    if (words->count != 3)
        return error_set(error, EINVAL,
                         "write \"answer NAME ID allow|deny [--once]\", or at a terminal \"answer "
                         "NAME\"");
    if (!is_id(words->items[1]))
        return error_set(error, EINVAL,
                         "\"%s\" is not a question's id; 'bpfsbx log -f --sandbox %s' shows them",
                         words->items[1], words->items[0]);
    if (strcmp(words->items[2], "allow") != 0 && strcmp(words->items[2], "deny") != 0)
        return error_set(error, EINVAL, "\"%s\" is no answer; write allow or deny",
                         words->items[2]);
    if (is_once)
        string_list_add(words, "--once");
    AUTO_CLOSE int socket = running_ask(MESSAGE_ANSWER, words, error);
    return socket < 0 ? socket : 0;
}

static int run_answer(int argc, char **argv)
{
    AUTO(string_list_free) string_list words = {0};
    bool is_once = false;
    for (int i = 1; i < argc; i++) {
        if (command_is_help(argv[i]))
            return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
        if (!strcmp(argv[i], "--once"))
            is_once = true;
        else
            string_list_add(&words, argv[i]);
    }
    struct error error;
    if (answer(&words, is_once, &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_answer = {"answer", "Allow or deny a connection that waits",
                                       run_answer};

#include "cli/answer_prompt.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/text.h"
#include "cli/running.h"
#include "log/describe.h"
#include "log/record.h"

enum {
    READ_BYTES = 16 * 1024,
    MAX_LINE_BYTES = 1 << 20,
};

struct pending {
    uint32_t id;
    char *text;
};

struct prompter {
    const char *sandbox;
    int log;
    struct buffer unread;            /* the start of a line of the log */
    VECTOR(struct pending) pendings; /* the oldest first */
    uint32_t shown;                  /* the id of the question at the prompt, or 0 */
};

static void drop(struct prompter *prompter, uint32_t id)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (pending, &prompter->pendings) {
        if (pending->id == id)
            free(pending->text);
        else
            prompter->pendings.items[kept++] = *pending;
    }
    prompter->pendings.count = kept;
    if (prompter->shown == id)
        prompter->shown = 0;
}

static void take_line(struct prompter *prompter, const char *line, size_t length)
{
    AUTO(record_free) struct record record = {0};
    const struct decision *decision = &record.decision;
    if (record_parse(line, length, &record) || !decision->ask_id)
        return;
    struct buffer text = {0};
    if (record.kind == RECORD_ASK) {
        describe_question(&text, decision);
        *VECTOR_PUSH(&prompter->pendings) = (struct pending){decision->ask_id, buffer_take(&text)};
        return;
    }
    if (decision->ask_id == prompter->shown) {
        text_add_printable(&text, decision->reason ? decision->reason : "answered elsewhere");
        printf("\n%s: %s\n", verdict_name(decision->verdict), buffer_text(&text));
        buffer_free(&text);
    }
    drop(prompter, decision->ask_id);
}

/* False once the sandbox has ended. */
static bool read_log(struct prompter *prompter)
{
    char bytes[READ_BYTES];
    struct buffer *unread = &prompter->unread;
    ssize_t length = read(prompter->log, bytes, sizeof(bytes));
    if (length <= 0 || unread->length > MAX_LINE_BYTES)
        return false;
    buffer_add(unread, bytes, (size_t)length);
    size_t start = 0;
    for (const char *end; (end = memchr(unread->data + start, '\n', unread->length - start));
         start = (size_t)(end - unread->data) + 1)
        take_line(prompter, unread->data + start, (size_t)(end - unread->data) - start);
    buffer_drop_front(unread, start);
    return true;
}

/* What was typed before the question appeared was not meant for it. */
static void show_next(struct prompter *prompter)
{
    if (!prompter->shown && prompter->pendings.count) {
        const struct pending *next = &prompter->pendings.items[0];
        prompter->shown = next->id;
        (void)tcflush(STDIN_FILENO, TCIFLUSH);
        printf("%u: %s\nAllow? [y]es, [o]nce, [n]o: ", next->id, next->text);
    }
    (void)fflush(stdout);
}

static void send_answer(struct prompter *prompter, const char *verdict, bool is_once)
{
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, prompter->sandbox);
    *VECTOR_PUSH(&words) = xasprintf("%u", prompter->shown);
    string_list_add(&words, verdict);
    if (is_once)
        string_list_add(&words, "--once");
    struct error error;
    AUTO_CLOSE int socket = running_ask(MESSAGE_ANSWER, &words, &error);
    if (socket < 0)
        report("%s", error.text);
    drop(prompter, prompter->shown);
}

/* False at the end of the input. */
static bool read_reply(struct prompter *prompter)
{
    static const struct {
        const char *word; /* or the start of it */
        const char *verdict;
        bool is_once;
    } replies[] = {{"yes", "allow", false},
                   {"allow", "allow", false},
                   {"once", "allow", true},
                   {"no", "deny", false},
                   {"deny", "deny", false}};
    char line[READ_BYTES];
    ssize_t length = read(STDIN_FILENO, line, sizeof(line));
    if (length <= 0 || !prompter->shown)
        return length > 0;
    AUTO_FREE char *word = text_trim(line, (size_t)length);
    for (size_t i = 0; *word && i < ARRAY_SIZE(replies); i++) {
        if (!strncasecmp(replies[i].word, word, strlen(word))) {
            send_answer(prompter, replies[i].verdict, replies[i].is_once);
            return true;
        }
    }
    prompter->shown = 0;
    return true;
}

static void converse(struct prompter *prompter)
{
    struct pollfd waits[] = {{.fd = prompter->log, .events = POLLIN},
                             {.fd = STDIN_FILENO, .events = POLLIN}};
    for (bool goes_on = true; goes_on;) {
        show_next(prompter);
        if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0 ||
            (waits[1].revents && !read_reply(prompter)))
            break;
        goes_on = !waits[0].revents || read_log(prompter);
    }
    if (prompter->shown)
        putchar('\n');
}

int answer_prompt(const char *sandbox, struct error *error)
{
    unsigned device = 0;
    if (!isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCGDEV, &device) < 0)
        return error_set(error, ENOTTY,
                         "standard input is not a terminal; write: bpfsbx answer %s ID allow|deny",
                         sandbox);
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, sandbox);
    *VECTOR_PUSH(&words) = xasprintf("%u", device);
    AUTO_CLOSE int log = running_ask(MESSAGE_AWAIT_QUESTIONS, &words, error);
    if (log < 0)
        return log;
    puts("Waiting for questions. Ctrl-D leaves.");
    struct prompter prompter = {.sandbox = sandbox, .log = log};
    converse(&prompter);
    VECTOR_FOR_EACH (pending, &prompter.pendings)
        free(pending->text);
    free(prompter.pendings.items);
    buffer_free(&prompter.unread);
    return 0;
}

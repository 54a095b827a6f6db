/* Whatever bytes go into the log, jansson parses the line and the reader gets them back. */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "log/logger.h"
#include "log/mask.h"
#include "log/record.h"
#include "log/summary.h"

enum {
    FIELD_COUNT = 9
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_same(const char *read_back, const char *given)
{
    assert(given ? read_back && !strcmp(read_back, given) : !read_back);
}

static void check_printable(const struct buffer *text)
{
    for (const char *next = buffer_text(text); *next;) {
        uint32_t character;
        size_t length = text_decode(next, &character);
        assert(length && (character == '\n' || text_is_printable(character)));
        next += length;
    }
}

static void check_decision(const struct decision *read_back, const struct decision *given)
{
    assert(read_back->op == given->op && read_back->pid == given->pid);
    check_same(read_back->rule, given->rule ? given->rule : "default");
    check_same(read_back->protocol, given->protocol);
    if (given->op == OP_HTTP) /* masked */
        return;
    check_same(read_back->target, given->target);
    check_same(read_back->other, given->other);
    check_same(read_back->reason, given->reason);
    check_same(read_back->error, given->error);
    check_same(read_back->remedy, given->remedy);
    check_same(read_back->comm, given->comm);
}

static void check_log(const struct decision *decision, char *const *fields)
{
    AUTO_CLOSE int fd = memfd_create("log", 0);
    const char *sandbox = fields[8] ? fields[8] : "";
    struct logger *logger = logger_new(&(struct logger_options){.fd = fd, .sandbox = sandbox});
    logger_start(logger,
                 &(struct start_event){.command = fields, .home = fields[0], .gaps = fields});
    for (int i = 0; i < 3; i++)
        logger_decision(logger, decision);
    logger_exit(logger, &(struct exit_event){.reason = REASON_ERROR, .error = fields[0]});
    logger_free(logger);

    AUTO_BUFFER struct buffer log = {0};
    assert(lseek(fd, 0, SEEK_SET) == 0 && file_read_fd(fd, SIZE_MAX, &log) == 0);
    check_printable(&log);
    uint64_t decisions = 0;
    for (const char *line = buffer_text(&log), *end; *line; line = end + 1) {
        AUTO(record_free) struct record record = {0};
        assert((end = strchr(line, '\n')) && !record_parse(line, (size_t)(end - line), &record));
        check_same(record.sandbox, sandbox);
        if (record.kind == RECORD_START)
            check_same(record_text(&record, "home"), fields[0]);
        if (record.kind == RECORD_DECISION) {
            check_decision(&record.decision, decision);
            decisions += record.count;
        }
    }
    assert(decisions == 3);
}

static void check_summary(const struct decision *decision)
{
    AUTO(summary_free) struct summary summary = {0};
    AUTO_BUFFER struct buffer text = {0};
    summary_add(&summary, decision);
    summary_format(&summary, 0, true, palette_for(-1), &text);
    check_printable(&text);
    size_t lines = 0;
    for (size_t i = 0; i < text.length; i++)
        lines += text.data[i] == '\n';
    assert(lines == 3);
}

static void check_secret(char *secret, const char *text)
{
    /* Only such a secret cannot be formed anew from the mask and what stands beside it. */
    if (!secret || !*secret || strpbrk(secret, "[]") || strstr(MASK, secret))
        return;
    AUTO_BUFFER struct buffer scratch = {0};
    assert(!strstr(mask_secrets(&(string_list){&secret, 1, 1}, text, &scratch), secret));
}

/* The input is a byte that picks the operation, then fields with NULs between them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    AUTO_FREE char *copy = xcalloc(size, 1);
    memcpy(copy, data + 1, size - 1);
    char *fields[FIELD_COUNT + 1] = {copy};
    for (size_t i = 1, at = strlen(copy) + 1; i < FIELD_COUNT && at < size;
         at += strlen(fields[i++]) + 1)
        fields[i] = copy + at;
    const struct decision decision = {
        .time = {.tv_sec = (time_t)data[0] << 31, .tv_nsec = (long)size * 999999},
        .verdict = VERDICT_DENY,
        .op = (enum op)(data[0] % OP_COUNT),
        .target = fields[0],
        .comm = fields[1],
        .remedy = fields[2],
        .rule = fields[3],
        .other = fields[4],
        .reason = fields[5],
        .error = fields[6],
        .protocol = fields[7],
        .pid = (uint32_t)data[0] << 24,
    };
    check_log(&decision, fields);
    check_summary(&decision);
    check_secret(fields[1], fields[0]);
    return 0;
}

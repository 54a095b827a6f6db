#include "log/logger.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash_table.h"
#include "log/encode.h"
#include "log/encode_decision.h"
#include "log/mask.h"
#include "log/probe.h"
#include "log/summary.h"
#include "log/writer.h"

enum {
    BATCH_BYTES = 32 * 1024,
    MAX_QUEUE_BYTES = 256 * 1024,
    /* Past that, each has room that a burst of denials cannot take. */
    COMMAND_RESERVE_BYTES = 128 * 1024,
    QUESTION_RESERVE_BYTES = 64 * 1024,
    MIN_SECRET_BYTES = 6,
    FOLD_MS = 1000,
    PROBE_FOLD_MS = 10 * 60 * 1000,
    MAX_FOLD_ENTRIES = 512,
    MAX_FOLD_BYTES = 96 * 1024,
    STALLED_RETRY_MS = 10,
    FAILED_RETRY_MS = 1000,
    EXIT_WAIT_MS = 1000,
};

struct repeats {
    uint64_t count; /* not counting the first occurrence, which has its own line */
    struct timespec last;
};

/* Recent decisions, whose repeats are counted instead of written. */
struct fold {
    struct hash_table keys;  /* their encoded members */
    struct repeats *repeats; /* one for each key; made at the first, since most runs have none */
    uint64_t ends_ms;        /* when the repeats are written and the keys are dropped */
};

struct logger {
    bool log_allowed;
    bool audit;
    struct buffer sandbox; /* the encoded "sandbox" member, and "container" if there is one */
    string_list secrets;
    struct buffer members; /* the encoded members of the line being built */
    struct line_opening opening;
    struct decision_encoder encoder;
    struct fold fold;
    struct fold *probes; /* only in a scope's log */
    struct log_writer writer;
    size_t offered_bytes; /* since the last try at writing */
    bool has_reported_error;
    struct summary summary;
    uint64_t totals[VERDICT_COUNT];
    size_t command_reserve; /* how much of each is used */
    size_t question_reserve;
    uint64_t lost;        /* events lost before they reached the logger */
    uint64_t dropped;     /* events dropped because the queue was full */
    uint64_t unannounced; /* lost and dropped events that no `lost` line counts yet */
};

static struct timespec now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time;
}

static bool has_log(const struct logger *logger)
{
    return logger->writer.fd >= 0;
}

struct logger *logger_new(const struct logger_options *options)
{
    struct logger *logger = xcalloc(1, sizeof(*logger));
    logger->log_allowed = options->log_allowed;
    logger->audit = options->audit;
    logger->probes = options->is_scope ? xcalloc(1, sizeof(struct fold)) : NULL;
    encode_member(&logger->sandbox, "sandbox", options->sandbox ? options->sandbox : "");
    encode_member(&logger->sandbox, "container", options->container);
    log_writer_attach(&logger->writer, options->fd);
    return logger;
}

static void fold_free(struct fold *fold)
{
    hash_table_free(&fold->keys);
    free(fold->repeats);
}

void logger_free(struct logger *logger)
{
    if (!logger)
        return;
    VECTOR_FOR_EACH (secret, &logger->secrets)
        explicit_bzero(*secret, strlen(*secret));
    string_list_free(&logger->secrets);
    buffer_free(&logger->sandbox);
    buffer_free(&logger->members);
    decision_encoder_free(&logger->encoder);
    fold_free(&logger->fold);
    if (logger->probes)
        fold_free(logger->probes);
    free(logger->probes);
    log_writer_free(&logger->writer);
    summary_free(&logger->summary);
    free(logger);
}

void logger_add_secret(struct logger *logger, const char *value)
{
    if (strlen(value) >= MIN_SECRET_BYTES)
        string_list_add(&logger->secrets, value);
}

/* A count of 0 is left out. */
static void queue_line(struct logger *logger, struct timespec time, const char *members,
                       size_t length, uint64_t count)
{
    struct buffer *queue = &logger->writer.queue;
    encode_raw(queue, encode_opening(&logger->opening, time), sizeof(logger->opening.text) - 1);
    encode_raw(queue, logger->sandbox.data, logger->sandbox.length);
    encode_raw(queue, members, length);
    if (count) {
        ENCODE_LITERAL(queue, ",\"count\":");
        encode_number(queue, count);
    }
    ENCODE_LITERAL(queue, "}\n");
}

static bool has_room(const struct logger *logger)
{
    return logger->writer.queue.length < MAX_QUEUE_BYTES;
}

/*
 * Whether the line in `members` may be queued. A reserve is counted by itself, so one long command
 * cannot use up that of the questions.
 */
static bool take_room(struct logger *logger, size_t *used, size_t reserve)
{
    if (has_room(logger)) {
        logger->command_reserve = logger->question_reserve = 0;
        return true;
    }
    if (*used >= reserve)
        return false;
    *used += logger->members.length;
    return true;
}

static void drop(struct logger *logger, uint64_t count)
{
    logger->dropped += count;
    logger->unannounced += count;
}

static void announce_lost(struct logger *logger)
{
    static const char members[] = ",\"event\":\"lost\"";
    if (logger->unannounced)
        queue_line(logger, now(), members, strlen(members), logger->unannounced);
    logger->unannounced = 0;
}

static void write_pending(struct logger *logger)
{
    logger->offered_bytes = 0;
    log_writer_drain(&logger->writer);
    if (logger->unannounced && has_room(logger)) {
        announce_lost(logger);
        log_writer_drain(&logger->writer);
    }
    if (logger->writer.error && !logger->has_reported_error) {
        logger->has_reported_error = true;
        report("cannot write the log: %s; no verdict changes", strerror(logger->writer.error));
    }
}

static void offer_decision(struct logger *logger, struct timespec time, const char *members,
                           size_t length, uint64_t repeats)
{
    if (has_room(logger))
        queue_line(logger, time, members, length, repeats);
    else
        drop(logger, repeats ? repeats : 1);
    logger->offered_bytes += length;
    if (logger->offered_bytes >= BATCH_BYTES)
        write_pending(logger);
}

static void end_fold(struct logger *logger, struct fold *fold)
{
    for (size_t i = 0; i < fold->keys.entries.count; i++) {
        const struct repeats *repeats = &fold->repeats[i];
        if (repeats->count)
            offer_decision(logger, repeats->last, hash_table_key(&fold->keys, i + 1),
                           fold->keys.entries.items[i].length, repeats->count);
    }
    hash_table_clear(&fold->keys);
}

/* Counts the decision that is in `members` if the fold already has it, and else adds it. */
static bool is_repeat(struct logger *logger, struct fold *fold, struct timespec time)
{
    if (fold->keys.entries.count >= MAX_FOLD_ENTRIES || fold->keys.keys.length >= MAX_FOLD_BYTES)
        end_fold(logger, fold);
    size_t known = fold->keys.entries.count;
    if (!fold->repeats)
        fold->repeats = xreallocarray(NULL, MAX_FOLD_ENTRIES, sizeof(*fold->repeats));
    if (!known)
        fold->ends_ms = clock_now_ms() + (fold == logger->probes ? PROBE_FOLD_MS : FOLD_MS);
    uint32_t number = hash_table_add(&fold->keys, logger->members.data, logger->members.length);
    struct repeats *repeats = &fold->repeats[number - 1];
    *repeats = (struct repeats){number > known ? 0 : repeats->count + 1, time};
    return repeats->count;
}

static void encode(struct logger *logger, const struct decision *decision)
{
    logger->members.length = 0;
    encode_decision(&logger->encoder, decision, &logger->members);
}

/* Each login or sudo is a new process, which probes the same things as the last. */
static bool is_repeated_probe(struct logger *logger, struct decision probe)
{
    AUTO_FREE char *directory = probe_session_directory(&probe);
    probe.pid = 0;
    if (directory)
        probe = (struct decision){.time = probe.time,
                                  .verdict = probe.verdict,
                                  .op = OP_WRITE,
                                  .target = directory,
                                  .uid = probe.uid,
                                  .is_probe = true};
    encode(logger, &probe);
    return is_repeat(logger, logger->probes, probe.time);
}

static void log_decision(struct logger *logger, const struct decision *decision)
{
    bool is_merged = logger->probes && decision->is_probe;
    if (is_merged && is_repeated_probe(logger, *decision))
        return;
    const struct buffer *members = &logger->members;
    encode(logger, decision);
    /* It closes a question, so it has no repeats to fold. */
    if (decision->ask_id && take_room(logger, &logger->question_reserve, QUESTION_RESERVE_BYTES))
        queue_line(logger, decision->time, members->data, members->length, 0);
    else if (is_merged || !is_repeat(logger, &logger->fold, decision->time))
        offer_decision(logger, decision->time, members->data, members->length, 0);
}

static void record(struct logger *logger, const struct decision *decision)
{
    if (decision->verdict != VERDICT_ALLOW && !decision->is_probe)
        summary_add(&logger->summary, decision);
    if (has_log(logger))
        log_decision(logger, decision);
}

static void record_masked(struct logger *logger, struct decision decision)
{
    const char **texts[] = {&decision.target, &decision.other, &decision.remedy,
                            &decision.reason, &decision.error, &decision.comm};
    struct buffer known[ARRAY_SIZE(texts)] = {0};
    struct buffer shaped[ARRAY_SIZE(texts)] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        *texts[i] = mask_secrets(&logger->secrets, *texts[i], &known[i]);
        /* Some services take their token in the path. */
        if (*texts[i] && decision.op == OP_HTTP)
            *texts[i] = mask_tokens(*texts[i], &shaped[i]);
    }
    record(logger, &decision);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (known[i].data)
            buffer_free(&known[i]);
        if (shaped[i].data)
            buffer_free(&shaped[i]);
    }
}

void logger_decision(struct logger *logger, const struct decision *decision)
{
    struct decision copy = *decision;
    if ((unsigned)copy.verdict < VERDICT_COUNT)
        logger->totals[copy.verdict]++;
    if (copy.verdict == VERDICT_ALLOW && !logger->log_allowed && !copy.error && !copy.ask_id)
        return;
    if (!copy.target)
        copy.target = "";
    if (copy.verdict != VERDICT_ALLOW && !copy.is_probe)
        copy.is_probe =
            is_harmless_probe(copy.op, copy.target) || (logger->probes && is_session_probe(&copy));
    if (logger->secrets.count || copy.op == OP_HTTP)
        record_masked(logger, copy);
    else
        record(logger, &copy);
}

void logger_lost(struct logger *logger, uint64_t count)
{
    logger->lost += count;
    if (has_log(logger))
        logger->unannounced += count;
}

/* Puts all that happened earlier into the queue first. Returns where the event's members go. */
static struct buffer *begin_event(struct logger *logger, const char *name)
{
    end_fold(logger, &logger->fold);
    buffer_truncate(&logger->members, 0);
    encode_member(&logger->members, "event", name);
    return &logger->members;
}

static void end_event(struct logger *logger)
{
    if (!has_log(logger))
        return;
    announce_lost(logger);
    queue_line(logger, now(), logger->members.data, logger->members.length, 0);
    write_pending(logger);
}

static void end_event_if_room(struct logger *logger, size_t *used, size_t reserve)
{
    if (take_room(logger, used, reserve))
        end_event(logger);
    else
        drop(logger, 1);
}

static void add_masked_list(struct logger *logger, const char *key, char *const *arguments)
{
    AUTO(string_list_free) string_list masked = {0};
    mask_command(&logger->secrets, arguments, &masked);
    encode_list_member(&logger->members, key, masked.items);
}

void logger_start(struct logger *logger, const struct start_event *start)
{
    if (!has_log(logger))
        return;
    struct buffer *members = begin_event(logger, "start");
    encode_member(members, "engine", start->engine);
    encode_member(members, "mode", logger->audit ? "audit" : "enforce");
    add_masked_list(logger, "command", start->command);
    encode_member(members, "workspace", start->workspace);
    encode_member(members, "home", start->home);
    buffer_printf(members, ",\"uid\":%" PRIu32, start->uid);
    encode_list_member(members, "gaps", start->gaps && *start->gaps ? start->gaps : NULL);
    end_event(logger);
}

void logger_reload(struct logger *logger, const struct reload_event *reload)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct buffer *members = begin_event(logger, "reload");
    add_masked_list(logger, "added", reload->added);
    encode_member(members, "error", mask_secrets(&logger->secrets, reload->error, &scratch));
    end_event_if_room(logger, &logger->command_reserve, COMMAND_RESERVE_BYTES);
}

void logger_ask(struct logger *logger, const struct ask_event *ask)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct buffer *members = begin_event(logger, "ask");
    buffer_printf(members, ",\"id\":%" PRIu32, ask->id);
    encode_member(members, "op", op_name(OP_CONNECT));
    encode_member(members, "target", mask_secrets(&logger->secrets, ask->target, &scratch));
    if (ask->pid)
        buffer_printf(members, ",\"pid\":%" PRIu32, ask->pid);
    buffer_printf(members, ",\"uid\":%" PRIu32, ask->uid);
    if (ask->command_id)
        buffer_printf(members, ",\"command_id\":%" PRIu32, ask->command_id);
    encode_member(members, "comm", mask_secrets(&logger->secrets, ask->comm, &scratch));
    end_event_if_room(logger, &logger->question_reserve, QUESTION_RESERVE_BYTES);
}

void logger_warning(struct logger *logger, const struct warning_event *warning)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct buffer *members = begin_event(logger, "warning");
    encode_member(members, "kind", warning->kind);
    encode_member(members, "target", mask_secrets(&logger->secrets, warning->target, &scratch));
    encode_member(members, "message", mask_secrets(&logger->secrets, warning->message, &scratch));
    end_event(logger);
}

void logger_switch(struct logger *logger, int fd)
{
    if (has_log(logger))
        log_writer_drain(&logger->writer);
    log_writer_attach(&logger->writer, fd);
    logger->has_reported_error = false;
}

int logger_flush(struct logger *logger)
{
    if (!has_log(logger))
        return -1;
    int fold_ms = logger->fold.keys.entries.count ? clock_until(logger->fold.ends_ms) : 0;
    if (!fold_ms)
        end_fold(logger, &logger->fold);
    if (logger->probes && !clock_until(logger->probes->ends_ms))
        end_fold(logger, logger->probes);
    write_pending(logger);
    if (logger->writer.queue.length && !logger->writer.error)
        return STALLED_RETRY_MS;
    if (fold_ms > 0)
        return fold_ms;
    return logger->writer.queue.length ? FAILED_RETRY_MS : -1;
}

static void report_unwritten(const struct logger *logger)
{
    uint64_t lines = 0;
    for (size_t i = 0; i < logger->writer.queue.length; i++)
        lines += logger->writer.queue.data[i] == '\n';
    const char *cause =
        logger->writer.error ? strerror(logger->writer.error) : "its reader stopped";
    if (lines)
        report("the log is incomplete: its last %" PRIu64 " line%s could not be written: %s", lines,
               plural(lines), cause);
    if (logger->dropped)
        report("the log is incomplete: %" PRIu64 " event%s came while it took no more",
               logger->dropped, plural(logger->dropped));
}

/* An error may quote an option, and so whatever the user typed there. */
static void add_masked_error(struct logger *logger, const char *error)
{
    AUTO_BUFFER struct buffer known = {0};
    AUTO_BUFFER struct buffer shaped = {0};
    if (error)
        encode_member(&logger->members, "error",
                      mask_tokens(mask_secrets(&logger->secrets, error, &known), &shaped));
}

static void add_reason(struct logger *logger, const struct exit_event *end)
{
    static const char *const reasons[] = {
        [REASON_EXITED] = "exited", [REASON_SIGNAL] = "signal", [REASON_TIMEOUT] = "timeout",
        [REASON_MEMORY] = "memory", [REASON_KILLED] = "killed", [REASON_ERROR] = "error",
    };
    encode_member(&logger->members, "reason", reasons[end->reason]);
    add_masked_error(logger, end->error);
}

void logger_command(struct logger *logger, const struct command_start_event *start)
{
    if (!has_log(logger))
        return;
    struct buffer *members = begin_event(logger, "command");
    buffer_printf(members, ",\"command_id\":%" PRIu32, start->id);
    add_masked_list(logger, "command", start->command);
    encode_member(members, "directory", start->directory);
    end_event_if_room(logger, &logger->command_reserve, COMMAND_RESERVE_BYTES);
}

void logger_command_end(struct logger *logger, uint32_t id, const struct exit_event *end)
{
    struct buffer *members = begin_event(logger, "command_exit");
    buffer_printf(members, ",\"command_id\":%" PRIu32 ",\"status\":%d", id, end->status);
    add_reason(logger, end);
    end_event_if_room(logger, &logger->command_reserve, COMMAND_RESERVE_BYTES);
}

void logger_exit(struct logger *logger, const struct exit_event *end)
{
    if (!has_log(logger))
        return;
    /*
     * The command has ended, so the logger may wait for a slow reader. Emptying the queue first
     * makes room for the folded repeats.
     */
    bool is_read = log_writer_finish(&logger->writer, EXIT_WAIT_MS);
    if (logger->probes)
        end_fold(logger, logger->probes);
    struct buffer *members = begin_event(logger, "exit");
    buffer_printf(members, ",\"status\":%d,\"totals\":{", end->status);
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        buffer_printf(members, "\"%s\":%" PRIu64 ",", verdict_name(verdict),
                      logger->totals[verdict]);
    buffer_printf(members, "\"lost\":%" PRIu64 "}", logger->lost + logger->dropped);
    add_reason(logger, end);
    logger->has_reported_error = true;
    end_event(logger);
    log_writer_finish(&logger->writer, is_read ? EXIT_WAIT_MS : 0);
    report_unwritten(logger);
}

bool logger_has_denials(const struct logger *logger)
{
    return logger->summary.total || logger->lost;
}

void logger_print_summary(const struct logger *logger)
{
    AUTO_BUFFER struct buffer text = {0};
    summary_format(&logger->summary, logger->lost, has_log(logger), palette_for(STDERR_FILENO),
                   &text);
    (void)file_write_all(STDERR_FILENO, text.data, text.length);
}

#include "cli/enter_log.h"

#include "log/protocol.h"
#include "sandbox/event_sink.h"

int enter_log_open(struct enter_log *log, const struct options *options, struct error *error)
{
    const char *path = options->request.log_path;
    bool has_account = options->caller.name;
    int result = path && has_account ? account_assume(&options->caller, error) : 0;
    /* A task may have planted a symlink, so a path through any is refused. */
    if (path && result == 0 && (result = event_sink_open_log(path, error)) >= 0)
        log->fd = result;
    if (result == -ELOOP)
        error_format(error, "the log %s is behind a symlink; give its real path", path);
    if (path && has_account)
        account_resume(&options->caller);
    return result < 0 ? result : 0;
}

void enter_log_start(struct enter_log *log, const struct enter_welcome *welcome,
                     char *const *arguments)
{
    log->logger = logger_new(&(struct logger_options){.fd = log->fd,
                                                      .sandbox = welcome->name,
                                                      .log_allowed = welcome->log_allowed,
                                                      .audit = welcome->audit});
    log->fail_on_denial = welcome->fail_on_denial;
    for (char **secret = welcome->secrets; *secret; secret++)
        logger_add_secret(log->logger, *secret);
    struct start_event start = welcome->start;
    start.command = arguments;
    logger_start(log->logger, &start);
}

void enter_log_take(struct enter_log *log, const struct message *message)
{
    struct cursor body = fields_open(&message->body);
    struct decision decision;
    if (message->type == ENTER_DECISION && decision_read(&body, &decision))
        logger_decision(log->logger, &decision);
    if (message->type == ENTER_LOST)
        logger_lost(log->logger, field_wide_number(&body));
    if (message->type != ENTER_WARNING)
        return;
    struct warning_event warning = {.kind = field_text(&body)};
    warning.target = field_text(&body);
    warning.message = field_text(&body);
    logger_warning(log->logger, &warning);
    string_list_add(&log->warnings, warning.message);
}

int enter_log_close(struct enter_log *log, const struct options *options, struct exit_event end)
{
    if (!log->logger)
        log->logger = logger_new(&(struct logger_options){.fd = log->fd, .sandbox = options->in});
    if (end.reason == REASON_TIMEOUT)
        report("the command reached its time limit and was ended");
    if (end.reason == REASON_MEMORY)
        report("the sandbox's memory limit was reached, and the command was killed");
    if (end.error)
        report("%s", end.error);
    VECTOR_FOR_EACH (warning, &log->warnings)
        report("warning: %s", *warning);
    bool fails = (options->fail_on_denial || log->fail_on_denial) && !end.status &&
                 logger_has_denials(log->logger);
    if (fails)
        end.status = EXIT_HAD_DENIALS;
    logger_exit(log->logger, &end);
    if (!options->quiet)
        logger_print_summary(log->logger);
    if (fails && !options->quiet)
        report("the command succeeded; the status is %d for --fail-on-denial", end.status);
    logger_free(TAKE_PTR(log->logger));
    string_list_free(&log->warnings);
    close_fd(&log->fd);
    return end.status;
}

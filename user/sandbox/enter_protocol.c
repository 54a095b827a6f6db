#include "sandbox/enter_protocol.h"

#include <stdlib.h>

#include "engine/spawn_protocol.h"

void enter_write_welcome(struct buffer *body, const struct enter_welcome *welcome)
{
    const struct start_event *start = &welcome->start;
    field_add_text(body, welcome->name);
    field_add_text(body, start->engine);
    field_add_text(body, start->workspace);
    field_add_text(body, start->home);
    field_add_number(body, start->uid);
    field_add_number(body, welcome->audit);
    field_add_number(body, welcome->log_allowed);
    field_add_number(body, welcome->fail_on_denial);
    spawn_write_texts(body, start->gaps ? start->gaps : (char *[]){NULL});
    spawn_write_texts(body, welcome->secrets);
}

bool enter_read_welcome(const struct buffer *body, struct enter_welcome *out)
{
    struct cursor rest = fields_open(body);
    out->name = field_text(&rest);
    out->start.engine = field_text(&rest);
    out->start.workspace = field_optional_text(&rest);
    out->start.home = field_optional_text(&rest);
    out->start.uid = field_number(&rest);
    out->audit = field_number(&rest);
    out->log_allowed = field_number(&rest);
    out->fail_on_denial = field_number(&rest);
    out->start.gaps = spawn_read_texts(&rest);
    out->secrets = spawn_read_texts(&rest);
    return !rest.overrun;
}

void enter_welcome_free(struct enter_welcome *welcome)
{
    free((void *)welcome->start.gaps);
    free(welcome->secrets);
}

void enter_write_command(struct buffer *body, const struct enter_command *command)
{
    buffer_add(body, &command->start, sizeof(command->start));
    buffer_add(body, &command->signal_mask, sizeof(command->signal_mask));
    field_add_wide_number(body, command->timeout_ms);
    buffer_add(body, &command->terminals, sizeof(command->terminals));
    field_add_text(body, command->directory);
    spawn_write_texts(body, command->arguments);
    spawn_write_texts(body, command->variables);
}

bool enter_read_command(const struct message *message, struct enter_command *out)
{
    struct cursor rest = fields_open(&message->body);
    field_bytes(&rest, &out->start, sizeof(out->start));
    field_bytes(&rest, &out->signal_mask, sizeof(out->signal_mask));
    out->timeout_ms = field_wide_number(&rest);
    field_bytes(&rest, &out->terminals, sizeof(out->terminals));
    out->directory = field_text(&rest);
    out->arguments = spawn_read_texts(&rest);
    out->variables = spawn_read_texts(&rest);
    const struct spawner_start *start = &out->start;
    return message->type == ENTER_COMMAND && !rest.overrun && out->arguments[0] &&
           start->count >= STDIO_COUNT && start->count <= MAX_INHERITED_FDS &&
           start->terminal < start->count &&
           message->fd_count == (size_t)start->count + (start->terminal >= 0);
}

void enter_command_free(struct enter_command *command)
{
    free(command->arguments);
    free(command->variables);
}

void enter_write_end(struct buffer *body, const struct exit_event *end)
{
    field_add_number(body, (uint32_t)end->status);
    field_add_number(body, end->reason);
    field_add_text(body, end->error);
}

bool enter_read_end(struct cursor *body, struct exit_event *out)
{
    out->status = (int)(field_number(body) & UINT8_MAX);
    uint32_t reason = field_number(body);
    out->reason = reason > REASON_ERROR ? REASON_ERROR : (enum exit_reason)reason;
    out->error = field_optional_text(body);
    return !body->overrun;
}

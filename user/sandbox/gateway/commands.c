#include "sandbox/gateway/commands.h"

#include <string.h>
#include <sys/epoll.h>

#include "sandbox/gateway/settings.h"

int secret_commands_check(struct secret_commands *commands, const struct policy *policy,
                          struct error *error)
{
    VECTOR_FOR_EACH (command, &commands->all) {
        int result = outside_program_check(&command->program, policy, error);
        for (size_t i = 1; i < command->arguments.count && result == 0; i++)
            result = outside_program_check_argument(&command->program, policy,
                                                    command->arguments.items[i], error);
        if (result < 0)
            return result;
    }
    return 0;
}

int secret_commands_find(struct secret_commands *commands, const struct policy *policy,
                         struct error *error)
{
    VECTOR_FOR_EACH (credential, &policy->credentials) {
        if (!credential->command.count || !gateway_uses_credential(policy, credential))
            continue;
        struct secret_command *command = VECTOR_PUSH(&commands->all);
        command->credential = xstrdup(credential->name);
        VECTOR_FOR_EACH (word, &credential->command)
            string_list_add(&command->arguments, *word);
        const char *name = credential->command.items[0];
        AUTO_FREE char *label =
            xasprintf("%s: credential \"%s\": %s", credential->origin.text, credential->name, name);
        struct outside_lookup lookup = {label, name, .variables = OUTSIDE_SAFE_VARIABLES};
        int result = outside_program_find(&lookup, policy, &command->program, error);
        if (result < 0)
            return result;
    }
    return secret_commands_check(commands, policy, error);
}

static int take_secret(const struct secret_command *command, struct buffer *text,
                       struct error *error)
{
    if (!gateway_trim_secret(text))
        return error_set(error, EINVAL, "%s printed more than one line of text",
                         command->program.label);
    return text->length ? 0
                        : error_set(error, ENOENT, "%s printed nothing", command->program.label);
}

static int watch(const struct secret_commands *commands, int fd, struct error *error)
{
    if (epoll_ctl(commands->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_errno(error, "cannot watch a credential's command");
    return 0;
}

int secret_commands_begin(struct secret_commands *commands, const struct account *caller,
                          int channel, struct settings *settings, struct error *error)
{
    commands->caller = caller;
    VECTOR_FOR_EACH (command, &commands->all) {
        AUTO_BUFFER struct buffer text = {0};
        int result =
            outside_output_read(&command->program, caller, &command->arguments, &text, error);
        if (result < 0 || (result = take_secret(command, &text, error)) < 0)
            return result;
        VECTOR_FOR_EACH (secret, &settings->secrets)
            if (!strcmp(secret->name, command->credential))
                secret->value = buffer_take(&text);
    }
    if (!commands->all.count)
        return 0;
    commands->ready = epoll_create1(EPOLL_CLOEXEC);
    return watch(commands, channel, error);
}

void secret_commands_rerun(struct secret_commands *commands, const char *credential,
                           struct buffer *messages)
{
    VECTOR_FOR_EACH (command, &commands->all) {
        struct error error;
        if (command->run.pid || strcmp(command->credential, credential) != 0)
            continue;
        if (outside_output_start(&command->program, commands->caller, &command->arguments,
                                 &command->run, &error) == 0 &&
            watch(commands, command->run.ready, &error) == 0)
            return;
        outside_output_cancel(&command->run);
        gateway_secret_write(messages, credential, NULL, error.text);
    }
}

void secret_commands_tend(struct secret_commands *commands, struct buffer *messages)
{
    VECTOR_FOR_EACH (command, &commands->all) {
        AUTO_BUFFER struct buffer text = {0};
        struct error error;
        int result = command->run.pid
                         ? outside_output_collect(&command->program, &command->run, &text, &error)
                         : -EAGAIN;
        if (result == 0 && take_secret(command, &text, &error) == 0)
            gateway_secret_write(messages, command->credential, text.data, NULL);
        else if (result != -EAGAIN)
            gateway_secret_write(messages, command->credential, NULL, error.text);
    }
}

void secret_commands_free(struct secret_commands *commands)
{
    VECTOR_FOR_EACH (command, &commands->all) {
        outside_output_cancel(&command->run);
        outside_program_free(&command->program);
        string_list_free(&command->arguments);
        free(command->credential);
    }
    if (commands->ready > 0)
        close(commands->ready);
    free(commands->all.items);
    *commands = (struct secret_commands){0};
}

#include "engine/landlock/notes.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/buffer.h"

enum {
    WAIT_LIMIT_MS = 100,
    NOTES_AT_ONCE = 256,
    TEXT_COUNT = 5,
};

enum note_kind {
    NOTE_DECISION,
    NOTE_SET_ASIDE,
    NOTE_FAILURE,
};

/* The decision's texts follow, each with its NUL. Both ends are the same program. */
struct note {
    enum note_kind kind;
    struct decision decision;
};

static const char **text_of(struct decision *decision, size_t index)
{
    const char **texts[TEXT_COUNT] = {&decision->target, &decision->rule, &decision->reason,
                                      &decision->remedy, &decision->comm};
    return texts[index];
}

static void send_note(const struct landlock *sandbox, enum note_kind kind,
                      const struct decision *decision)
{
    struct note note = {.kind = kind, .decision = *decision};
    clock_gettime(CLOCK_REALTIME, &note.decision.time);
    note.decision.uid = sandbox->options.user->uid;
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_add(&bytes, &note, sizeof(note));
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        const char *text = *text_of(&note.decision, i);
        buffer_add(&bytes, text ? text : "", text ? strnlen(text, PATH_MAX) : 0);
        buffer_add_char(&bytes, '\0');
    }
    if (send(sandbox->notes[1], bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        sandbox->shared->lost_notes++;
}

void notes_send_decision(const struct landlock *sandbox, const struct decision *decision)
{
    /* A socket counts as writable only while three quarters of its buffer are free. */
    struct pollfd room = {.fd = sandbox->notes[1], .events = POLLOUT};
    if (poll(&room, 1, sandbox->shared->lost_notes ? 0 : WAIT_LIMIT_MS) > 0)
        send_note(sandbox, NOTE_DECISION, decision);
    else
        sandbox->shared->lost_notes++;
}

void notes_send_set_aside(const struct landlock *sandbox, const struct decision *decision)
{
    send_note(sandbox, NOTE_SET_ASIDE, decision);
}

void notes_send_failure(const struct landlock *sandbox, const struct error *error)
{
    send_note(sandbox, NOTE_FAILURE, &(struct decision){.reason = error->text});
}

static int pass_on(const struct landlock_options *options, struct note *note, const char *texts,
                   struct error *error)
{
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        *text_of(&note->decision, i) = *texts ? texts : NULL;
        texts += strlen(texts) + 1;
    }
    if (note->kind == NOTE_FAILURE)
        return error_set(error, ECANCELED, "%s, so the command is ended", note->decision.reason);
    if (note->kind == NOTE_SET_ASIDE)
        report("%s is protected, and %s", note->decision.target, note->decision.reason);
    options->on_decision(options->context, &note->decision);
    return 1;
}

int notes_receive(struct landlock *sandbox, struct error *error)
{
    const struct landlock_options *options = &sandbox->options;
    struct {
        struct note note;
        char texts[TEXT_COUNT * (PATH_MAX + 1)];
    } message;
    int result = 1;
    for (int count = 0; result > 0 && count < NOTES_AT_ONCE; count++)
        result = recv(sandbox->notes[0], &message, sizeof(message), MSG_DONTWAIT) > 0
                     ? pass_on(options, &message.note, message.texts, error)
                     : 0;
    uint64_t lost = atomic_exchange(&sandbox->shared->lost_notes, 0);
    if (lost)
        options->on_lost(options->context, lost);
    return result;
}

#include "gateway/renewal.h"

#include <string.h>

#include "gateway/channel.h"
#include "gateway/connection.h"
#include "gateway/credential.h"

/* A token also ages while the machine is suspended, which CLOCK_MONOTONIC leaves out. */
static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void renewal_set_up(struct gateway *gateway)
{
    VECTOR_FOR_EACH (secret, &gateway->settings.secrets)
        secret->obtained_ms = now_ms();
}

bool renewal_is_fresh(struct secret *secret)
{
    bool is_stale = secret->is_rejected ||
                    (secret->refresh_ms && now_ms() - secret->obtained_ms >= secret->refresh_ms);
    if (is_stale && !secret->is_renewing)
        channel_send_text(GATEWAY_RENEW, secret->name);
    secret->is_renewing |= is_stale;
    return !is_stale;
}

void renewal_reject(struct secret *secret, uint32_t renewals)
{
    if (!secret->is_renewable || renewals != secret->renewals)
        return;
    secret->is_rejected = true;
    renewal_is_fresh(secret);
}

bool renewal_take(struct gateway *gateway, struct cursor *message)
{
    struct secret *secret = credential_find(&gateway->settings, field_text(message));
    const char *value = field_optional_text(message);
    const char *failure = field_optional_text(message);
    if (!secret || message->overrun || !value == !failure)
        return false;
    free(secret->failure);
    secret->failure = xstrdup_or_null(failure);
    secret->is_renewing = false;
    if (value && strcmp(value, secret->value) != 0) {
        free(secret->previous);
        secret->previous = secret->value;
        secret->value = xstrdup(value);
    }
    if (value) {
        secret->obtained_ms = now_ms();
        secret->is_rejected = false;
        secret->renewals++;
    }
    connection_wake_all(gateway);
    return true;
}

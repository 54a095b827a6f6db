#include "gateway/resolv_conf.h"

#include <resolv.h>
#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "gateway/channel.h"

#define BLANKS " \t\r"
#define NDOTS "ndots:"

static void add_domain(struct resolv_conf *conf, const char *domain)
{
    *VECTOR_PUSH(&conf->search_domains) =
        xstrndup(domain, strlen(domain) - text_ends_with(domain, "."));
}

/*
 * Asks libc, which is what appends search domains in the sandbox. Since c-ares 1.22,
 * ares_save_options omits what resolv.conf says, and overruns the struct of a program built against
 * an older version.
 */
static struct resolv_conf ask_libc(void)
{
    struct __res_state state = {0};
    if (res_ninit(&state) < 0)
        channel_fail("cannot read /etc/resolv.conf: %s", strerror(errno));
    struct resolv_conf conf = {.ndots = state.ndots};
    for (char **domain = state.dnsrch; *domain; domain++)
        add_domain(&conf, *domain);
    res_nclose(&state);
    return conf;
}

static void parse_line(char *line, struct resolv_conf *conf, struct buffer *servers)
{
    char *rest = NULL;
    const char *key = strtok_r(line, BLANKS, &rest);
    bool is_search = key && (!strcmp(key, "search") || !strcmp(key, "domain"));
    if (is_search)
        string_list_free(&conf->search_domains);
    for (const char *word; key && (word = strtok_r(NULL, BLANKS, &rest)) && !strchr("#;", *word);) {
        struct in6_addr address;
        if (is_search)
            add_domain(conf, word);
        else if (!strcmp(key, "nameserver") && address_parse(word, &address))
            buffer_printf(servers, "%s%s", servers->length ? "," : "", word);
        else if (!strcmp(key, "options") && text_starts_with(word, NDOTS))
            conf->ndots = (unsigned)strtoul(word + strlen(NDOTS), NULL, 10);
    }
}

/* libc can read no file but /etc/resolv.conf. */
static struct resolv_conf parse(const char *text)
{
    struct resolv_conf conf = {.ndots = 1};
    AUTO_BUFFER struct buffer servers = {0};
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;)
        parse_line(strsep(&rest, "\n"), &conf, &servers);
    conf.servers = xstrdup(servers.length ? servers.data : "127.0.0.1");
    conf.ndots = conf.ndots < RES_MAXNDOTS ? conf.ndots : RES_MAXNDOTS;
    return conf;
}

struct resolv_conf resolv_conf_read(const char *text)
{
    return text ? parse(text) : ask_libc();
}

#include "base/hosts.h"

#include <fcntl.h>
#include <string.h>

#include "base/address.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/host_name.h"

static void parse_hosts_line(char *line, host_list *out)
{
    static const char blanks[] = " \t\r";
    *strchrnul(line, '#') = '\0';
    char *rest = NULL;
    const char *word = strtok_r(line, blanks, &rest);
    struct in6_addr address;
    if (!word || !address_parse(word, &address))
        return;
    char name[HOST_NAME_SIZE];
    while ((word = strtok_r(NULL, blanks, &rest)))
        if (host_name_normalize(word, strlen(word), name))
            *VECTOR_PUSH(out) = (struct host_entry){.name = xstrdup(name), .address = address};
}

void hosts_parse(const char *text, host_list *out)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;)
        parse_hosts_line(strsep(&rest, "\n"), out);
}

void hosts_read(host_list *out)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read_at(AT_FDCWD, "/etc/hosts", 64 << 20, &text) == 0)
        hosts_parse(buffer_text(&text), out);
}

void host_list_free(host_list *hosts)
{
    VECTOR_FOR_EACH (host, hosts)
        free(host->name);
    free(hosts->items);
    *hosts = (host_list){0};
}

/* Writes the observations as the text of a policy. */
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "learn/observations.h"
#include "learn/yaml.h"
#include "log/describe.h"

enum {
    MAX_COMMENTED = 5
};

/* The lines under one key. The key itself is commented out if they all are. */
struct block {
    struct buffer text;
    bool has_rule;
};

static void add_block(struct block *parent, const char *key, struct block *child)
{
    if (child->text.length)
        buffer_printf(&parent->text, "%s%s:\n%s", child->has_rule ? "" : "#", key,
                      child->text.data);
    parent->has_rule |= child->has_rule;
    buffer_free(&child->text);
    child->has_rule = false;
}

static void add_item(struct block *block, const struct observations *observations,
                     const char *value, bool is_rule, const char *remark)
{
    const char *home =
        observations->has_host_scope ? NULL : places_only_home(&observations->places);
    const char *below = home ? path_below(home, value) : NULL;
    AUTO_FREE char *short_form = below ? path_join("~", below) : NULL;
    buffer_add_text(&block->text, is_rule ? "    - " : "#    - ");
    yaml_add_scalar(&block->text, short_form ? short_form : value);
    buffer_printf(&block->text, "%s%s\n", remark ? "  # " : "", remark ? remark : "");
    block->has_rule |= is_rule;
}

static void add_rules(struct block *block, const struct observations *observations,
                      const struct text_set *set, const char *remark)
{
    VECTOR_FOR_EACH (text, &set->texts)
        add_item(block, observations, *text, true, remark);
}

static void add_more(struct buffer *out, const struct text_set *set)
{
    if (set->texts.count > MAX_COMMENTED)
        buffer_printf(out, "#    and %s%zu more\n", set->refused ? "over " : "",
                      set->texts.count - MAX_COMMENTED);
}

static void add_withheld(struct block *block, const struct observations *observations,
                         const struct text_set *set, const char *warning)
{
    for (size_t i = 0; i < set->texts.count && i < MAX_COMMENTED; i++)
        add_item(block, observations, set->texts.items[i], false, warning);
    add_more(&block->text, set);
}

static void add_files(struct block *policy, const struct observations *observations)
{
    struct block files = {0};
    struct block list = {0};
    for (size_t access = 0; access < ACCESS_COUNT; access++) {
        VECTOR_FOR_EACH (grant, &observations->grants[access].entries)
            add_item(&list, observations, grant->path, true, NULL);
        add_withheld(&list, observations, &observations->credentials[access],
                     "WARNING: looks like a credential");
        if (access == ACCESS_WRITE)
            add_withheld(&list, observations, &observations->start_up_files,
                         "WARNING: what is written here runs outside the sandbox later");
        add_block(&files, access == ACCESS_READ ? "  read" : "  write", &list);
    }
    add_rules(&list, observations, &observations->denies,
              "looks like a credential, and a grant above covers it");
    add_block(&files, "  deny", &list);
    add_withheld(&list, observations, &observations->protections,
                 "WARNING: lets the work change what is used outside the sandbox");
    add_block(&files, "  unprotect", &list);
    add_block(policy, "files", &files);
}

static void add_list(struct buffer *out, const char *key, const struct text_set *set,
                     const char *remark)
{
    if (!set->texts.count)
        return;
    buffer_printf(out, "%s: [", key);
    VECTOR_FOR_EACH (text, &set->texts)
        buffer_printf(out, "%s%s", text == set->texts.items ? "" : ", ", *text);
    buffer_printf(out, "]%s\n", remark);
}

static void add_network(struct block *policy, const struct observations *observations)
{
    struct block network = {0};
    struct block list = {0};
    VECTOR_FOR_EACH (destination, &observations->destinations.texts)
        if (!text_set_has(&observations->inspected, *destination))
            add_item(&list, observations, *destination, true, NULL);
    size_t plain_length = list.text.length;
    observations_write_inspected(observations, &list.text);
    list.has_rule |= list.text.length > plain_length;
    add_rules(&list, observations, &observations->resolvers,
              "DNS, which can carry data out; host names in place of addresses need none");
    add_withheld(&list, observations, &observations->risky_destinations,
                 "WARNING: gives out credentials, or a way out of the sandbox");
    add_block(&network, "  allow", &list);
    add_list(&network.text, "  listen", &observations->ports, "  # other machines can reach these");
    network.has_rule |= observations->ports.texts.count > 0;
    add_block(policy, "network", &network);
}

static void add_notes(struct buffer *out, const char *heading, const struct text_set *notes)
{
    for (size_t i = 0; i < notes->texts.count && i < MAX_COMMENTED; i++) {
        AUTO_BUFFER struct buffer note = {0};
        text_add_printable(&note, notes->texts.items[i]);
        /* YAML refuses U+FFFE and U+FFFF even in a comment. */
        for (char *found = note.data; (found = strstr(found, "\xef\xbf")); found += 2)
            if ((unsigned char)found[2] >= 0xbe)
                found[2] = '\xbd';
        buffer_printf(out, "# %s: %s\n", heading, note.data);
    }
    add_more(out, notes);
}

static void add_caveats(struct buffer *out, const struct observations *observations)
{
    add_notes(out, "No flag helps", &observations->no_remedy);
    add_notes(out, "Not granted", &observations->left_out);
    if (observations->grants[ACCESS_READ].refused || observations->grants[ACCESS_WRITE].refused ||
        observations->destinations.refused || observations->requests.refused ||
        observations->bodies.refused || observations->git.refused ||
        observations->inspected.refused || observations->ports.refused)
        buffer_add_text(
            out, "# WARNING: the work used too many separate places to list; some are missing.\n");
    if (observations->lost)
        buffer_printf(out,
                      "# WARNING: the log lost %" PRIu64 " event%s, so the work may need more.\n",
                      observations->lost, plural(observations->lost));
    if (observations->was_enforced)
        buffer_add_text(out, "# The work may have stopped at a denial. A log made with --audit "
                             "shows all that it needs.\n");
}

static bool grants_in_home(const struct observations *observations)
{
    for (size_t access = 0; access < ACCESS_COUNT; access++)
        VECTOR_FOR_EACH (grant, &observations->grants[access].entries)
            if (places_below_home(&observations->places, grant->path))
                return true;
    return false;
}

int observations_write_policy(struct observations *observations, struct buffer *out,
                              struct error *error)
{
    int result = observations_generalize_files(observations, error);
    if (result < 0)
        return result;
    observations_generalize_network(observations);

    struct block policy = {0};
    buffer_add_text(&policy.text, "# Made by `bpfsbx learn`. Read it first: it allows what the "
                                  "work did, wanted or not.\nversion: 1\n");
    add_list(&policy.text, "extends", &observations->profiles,
             observations->used_private_cache
                 ? "  # caches are private and start empty, so the first run may have to download"
                 : "");
    if (grants_in_home(observations) && !observations->has_host_scope) {
        buffer_add_text(
            &policy.text,
            "home: real  # the work used the home; only what is granted there is open\n");
    }
    add_files(&policy, observations);
    add_network(&policy, observations);
    add_caveats(&policy.text, observations);
    *out = policy.text;
    return 0;
}

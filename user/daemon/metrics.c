/* Prometheus metrics, in a file for node_exporter's textfile collector, so that no port is open. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/containers/container.h"

static void add_family(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_printf(text, "# HELP bpfsbx_%s %s\n# TYPE bpfsbx_%s %s\n", name, help, name, type);
}

struct totals {
    const struct scope *scope;
    uint64_t verdicts[VERDICT_COUNT];
    uint64_t lost;
    uint64_t containers;
};

static void add_sink(struct totals *totals, const struct event_sink *sink)
{
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        totals->verdicts[i] += sink->verdicts[i];
    totals->lost += sink->lost;
}

static struct totals totals_of(const struct daemon *daemon, const struct scope *scope)
{
    struct totals totals = {.scope = scope};
    add_sink(&totals, &scope->sink);
    CONTAINERS_FOR_EACH (container, &daemon->containers) {
        if (container_is_in(container, scope->name)) {
            add_sink(&totals, &container->sink);
            totals.containers++;
        }
    }
    return totals;
}

/* A scope's name holds nothing that a label would need escaped. */
static void add_scopes(struct buffer *text, const struct daemon *daemon)
{
    VECTOR(struct totals) all = {0};
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            *VECTOR_PUSH(&all) = totals_of(daemon, daemon->scopes[i]);
    add_family(text, "decisions_total", "counter", "Logged decisions in host scopes.");
    VECTOR_FOR_EACH (totals, &all)
        for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
            buffer_printf(text, "bpfsbx_decisions_total{scope=\"%s\",verdict=\"%s\"} %" PRIu64 "\n",
                          totals->scope->name, verdict_name(verdict), totals->verdicts[verdict]);
    add_family(text, "lost_events_total", "counter", "Events that found the ring full.");
    VECTOR_FOR_EACH (totals, &all)
        buffer_printf(text, "bpfsbx_lost_events_total{scope=\"%s\"} %" PRIu64 "\n",
                      totals->scope->name, totals->lost);
    add_family(text, "containers", "gauge", "Containers that are bound.");
    VECTOR_FOR_EACH (totals, &all)
        if (totals->scope->config->match.kind == MATCH_CONTAINER)
            buffer_printf(text, "bpfsbx_containers{scope=\"%s\"} %" PRIu64 "\n",
                          totals->scope->name, totals->containers);
    free(all.items);
}

static void add_single(struct buffer *text, const char *name, const char *type, const char *help,
                       uint64_t value)
{
    add_family(text, name, type, help);
    buffer_printf(text, "bpfsbx_%s %" PRIu64 "\n", name, value);
}

static void describe(struct buffer *text, const struct daemon *daemon)
{
    add_scopes(text, daemon);
    add_single(text, "containers_bound_late_total", "counter",
               "Containers that ran before they were bound.", daemon->containers.bound_late);
    add_single(text, "container_failures_total", "counter", "Containers that could not be bound.",
               daemon->containers.failures);
    add_single(text, "last_good_config", "gauge",
               "1 while the last good configuration stands in for the file.",
               daemon->fallback_cause != NULL);
    add_single(text, "sandboxes", "gauge", "Running sandboxes on the daemon's engine.",
               daemon->has_programs
                   ? cgroup_count(daemon->programs.cgroup, "cgroup.stat", "nr_descendants")
                   : 0);
    add_family(text, "reloads_total", "counter", "Reloads of the host configuration.");
    buffer_printf(text, "bpfsbx_reloads_total{result=\"ok\"} %" PRIu64 "\n", daemon->reloads[true]);
    buffer_printf(text, "bpfsbx_reloads_total{result=\"failed\"} %" PRIu64 "\n",
                  daemon->reloads[false]);
}

void daemon_write_metrics(struct daemon *daemon)
{
    const char *path = daemon->config->metrics_path;
    AUTO_BUFFER struct buffer text = {0};
    if (path)
        describe(&text, daemon);
    if (!path || !strcmp(buffer_text(&text), buffer_text(&daemon->metrics)))
        return;
    AUTO_FREE char *unfinished = xasprintf("%s.new", path);
    (void)unlink(unfinished);
    AUTO_CLOSE int fd = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || file_write_all(fd, text.data, text.length) < 0 || rename(unfinished, path) < 0)
        report("cannot write the metrics to %s: %s", path, strerror(errno));
    buffer_truncate(&daemon->metrics, 0);
    buffer_add(&daemon->metrics, text.data, text.length);
}

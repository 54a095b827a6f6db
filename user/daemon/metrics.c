/* Prometheus metrics, in a file for node_exporter's textfile collector, so that no port is open. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/daemon.h"

static void add_family(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_printf(text, "# HELP bpfsbx_%s %s\n# TYPE bpfsbx_%s %s\n", name, help, name, type);
}

/* A scope's name holds nothing that a label would need escaped. */
static void add_scopes(struct buffer *text, const struct daemon *daemon)
{
    add_family(text, "decisions_total", "counter", "Logged decisions in host scopes.");
    for (size_t i = 0; i < MAX_SCOPES; i++)
        for (enum verdict verdict = 0; daemon->scopes[i] && verdict < VERDICT_COUNT; verdict++)
            buffer_printf(text, "bpfsbx_decisions_total{scope=\"%s\",verdict=\"%s\"} %" PRIu64 "\n",
                          daemon->scopes[i]->name, verdict_name(verdict),
                          daemon->scopes[i]->sink.verdicts[verdict]);
    add_family(text, "lost_events_total", "counter", "Events that found the ring full.");
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            buffer_printf(text, "bpfsbx_lost_events_total{scope=\"%s\"} %" PRIu64 "\n",
                          daemon->scopes[i]->name, daemon->scopes[i]->sink.lost);
}

static void describe(struct buffer *text, const struct daemon *daemon)
{
    add_scopes(text, daemon);
    add_family(text, "sandboxes", "gauge", "Running sandboxes on the daemon's engine.");
    buffer_printf(text, "bpfsbx_sandboxes %" PRIu64 "\n",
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

#include "sandbox/jobs.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/lineage.h"
#include "engine/privileged/cgroup.h"
#include "engine/privileged/pins.h"
#include "sandbox/job.h"

enum job_wait {
    CLIENT,
    REAPER,
    TERMINAL,
    WAITS_OF_JOB
};

enum {
    FDS_OF_JOB = 4,
    /* For the launcher's own and for a command's streams, so that `kill` always gets through. */
    SPARE_FDS = 128,
};

void jobs_prepare(struct sandbox *sandbox, pid_t inside)
{
    struct jobs *jobs = &sandbox->jobs;
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    jobs->most = files.rlim_cur > SPARE_FDS ? (files.rlim_cur - SPARE_FDS) / FDS_OF_JOB + 1 : 1;
    if (sandbox->options->policy->limits.memory_bytes)
        jobs->cgroup = cgroup_of_process(inside);
}

uint64_t jobs_count_memory_kills(const struct jobs *jobs)
{
    if (!jobs->cgroup)
        return 0;
    struct error ignored;
    AUTO_CLOSE int tree = cgroup_tree_open(&ignored);
    AUTO_FREE char *events = xasprintf(".%s/memory.events", jobs->cgroup);
    return cgroup_count(tree, events, "oom_kill");
}

void jobs_admit(struct sandbox *sandbox, int client)
{
    struct jobs *jobs = &sandbox->jobs;
    if (jobs->all.count >= jobs->most) {
        struct error error;
        error_format(&error,
                     "%zu commands still run or have background jobs, and the limit on open files "
                     "allows no more; end some",
                     jobs->all.count);
        message_reply(client, -EMFILE, &error, NULL, -1);
        close(client);
        return;
    }
    struct job *job = job_start(sandbox, ++jobs->last_id, client);
    jobs->busy_until_ms = clock_now_ms();
    if (job_is_finished(job))
        job_free(job);
    else
        *VECTOR_PUSH(&jobs->all) = job;
}

int jobs_add_waits(const struct jobs *jobs, wait_list *waits)
{
    int timeout_ms = -1;
    VECTOR_FOR_EACH (entry, &jobs->all) {
        const struct job *job = *entry;
        *VECTOR_PUSH(waits) = (struct pollfd){
            .fd = job->client, .events = job->to_send.length ? POLLIN | POLLOUT : POLLIN};
        *VECTOR_PUSH(waits) = (struct pollfd){.fd = job->reaper, .events = POLLIN};
        *VECTOR_PUSH(waits) =
            (struct pollfd){.fd = job->client < 0 ? job->terminal : -1, .events = POLLIN};
        if (job->deadline_ms)
            timeout_ms = clock_sooner(timeout_ms, clock_until(job->deadline_ms));
        /* Its end was read while a decision was put down to it. */
        if (job->is_running && (job->reaper < 0 || (job->has_status && !job->is_being_killed)))
            timeout_ms = 0;
    }
    return timeout_ms;
}

void jobs_serve(struct jobs *jobs, const struct pollfd *waits)
{
    VECTOR_FOR_EACH (entry, &jobs->all) {
        struct job *job = *entry;
        if (job->is_running)
            jobs->busy_until_ms = clock_now_ms();
        if (waits[REAPER].revents)
            job_serve_reaper(job);
        if (waits[CLIENT].revents)
            job_serve_client(job);
        if (waits[TERMINAL].revents)
            job_serve_terminal(job);
        job_tend(job);
        waits += WAITS_OF_JOB;
    }
    for (size_t i = jobs->all.count; i--;) {
        struct job *job = jobs->all.items[i];
        if (!job_is_finished(job))
            continue;
        jobs->all.items[i] = jobs->all.items[--jobs->all.count];
        job_free(job);
    }
}

/* A reaper names itself before its command starts, but on another socket than decisions take. */
static struct job *introduced(struct job *job)
{
    if (!job->reaper_pid)
        job_serve_reaper(job);
    return job;
}

uint32_t jobs_find_reaper(struct jobs *jobs, pid_t process)
{
    VECTOR_FOR_EACH (job, &jobs->all)
        if (introduced(*job)->reaper >= 0 && lineage_find_below((*job)->reaper_pid, process))
            return (uint32_t)(*job)->reaper_own_pid;
    return 0;
}

static struct job *find_job(const struct jobs *jobs, uint32_t reaper)
{
    if (!reaper)
        return jobs->all.count == 1 ? jobs->all.items[0] : NULL;
    VECTOR_FOR_EACH (job, &jobs->all)
        if ((uint32_t)introduced(*job)->reaper_own_pid == reaper)
            return *job;
    return NULL;
}

static void on_decision(void *context, struct decision *decision)
{
    struct job *job = find_job(context, decision->reaper);
    if (!job)
        return;
    decision->command_id = job->id;
    if (job->is_running)
        job_tell_decision(job, decision);
}

/* Whose they were is not known, so each command must reckon with them. */
static void on_lost(void *context, uint64_t count)
{
    const struct jobs *jobs = context;
    VECTOR_FOR_EACH (job, &jobs->all)
        if ((*job)->is_running)
            (*job)->unsent += count;
}

static void on_warning(void *context, const struct warning_event *warning)
{
    const struct jobs *jobs = context;
    VECTOR_FOR_EACH (job, &jobs->all)
        if ((*job)->is_running)
            job_tell_warning(*job, warning);
}

struct sink_observer jobs_observer(struct jobs *jobs)
{
    return (struct sink_observer){on_decision, on_lost, on_warning, jobs};
}

bool jobs_share_terminal(const struct jobs *jobs, unsigned long device)
{
    VECTOR_FOR_EACH (job, &jobs->all)
        if ((*job)->is_running && shared_terminals_have(&(*job)->shared_terminals, device))
            return true;
    return false;
}

unsigned jobs_count_running(const struct jobs *jobs)
{
    unsigned count = 0;
    VECTOR_FOR_EACH (job, &jobs->all)
        count += (*job)->is_running;
    return count;
}

void jobs_close(struct jobs *jobs, const struct exit_event *end)
{
    struct exit_event theirs = *end;
    if (end->reason != REASON_TIMEOUT)
        theirs.status = exit_status_of(W_EXITCODE(0, SIGKILL));
    if (end->reason == REASON_SIGNAL || end->reason == REASON_EXITED)
        theirs.reason = REASON_KILLED;
    VECTOR_FOR_EACH (job, &jobs->all) {
        if ((*job)->is_running)
            job_end(*job, &theirs);
        job_free(*job);
    }
    free(jobs->all.items);
    free(jobs->cgroup);
    *jobs = (struct jobs){0};
}

/* What `doctor` finds out, by trying wherever it can. */
#pragma once

#include "cli/finding.h"
#include "engine/kind.h"
#include "engine/landlock/probe.h"

struct examination {
    finding_list findings;
    enum engine_kind engine; /* the one that confined the trial's command, or KIND_AUTO for none */
    struct landlock_support landlock;
    string_list gaps;
};

struct examination examine_machine(void);
void examination_free(struct examination *found);

/* Its parts, each of which adds its findings. */

/* Runs a command as `exec` would, and gives the engine that confined it, or KIND_AUTO. */
enum engine_kind examine_exec(finding_list *findings);
void examine_landlock(finding_list *findings, struct landlock_support *out);
/* For the landlock engine. */
void examine_limits(finding_list *findings);

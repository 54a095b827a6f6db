/*
 * Saying why this kernel cannot run the BPF engine, and what to do about it. The
 * checks that need libbpf run in bpfsbx-helper: see helper/lsm.c.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum lsm_state {
    LSM_WORKS,
    LSM_INACTIVE,
    LSM_REFUSED,
    LSM_NOT_BUILT,
    LSM_UNTRIED, /* nothing speaks against it, and trying takes root */
};

/* As root, attaches a program of five instructions and sees whether it refuses anything. */
enum lsm_state support_try_lsm(void);
/* What shows without privilege. LSM_WORKS only while this build's programs are loaded. */
enum lsm_state support_foresee_lsm(void);
/*
 * For `check`: fails if the bpf engine is known not to work. Root learns more by loading a program,
 * which is never attached. Reports on stderr where that leaves it open.
 */
int support_require_lsm(struct error *error);
#define SUPPORT_PORTABLE_ADVICE "To check for another machine, add --portable"
/* The lsm= argument that would make the bpf module active. */
char *support_lsm_argument(void);

/* Whether the programs are known not to work on this boot. It costs only a few system calls. */
bool support_is_ruled_out(void);
/* For root: records that they did not load, so that `--engine auto` does not try at each start. */
void support_note_failure(void);
void support_forget_failure(void);

/* The kernel's list of security modules, or NULL where securityfs is not mounted. */
char *support_active_modules(void);
bool support_is_known_inactive(void);
int support_explain_inactive(struct error *error);
/* For when the programs loaded, and yet let the canary through. */
int support_explain_inert(struct error *error);

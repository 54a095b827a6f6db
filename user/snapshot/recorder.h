/* --snapshot, in the launcher. Call these with the rights of the user who runs the commands. */
#pragma once

#include "base/error.h"
#include "log/decision.h"
#include "policy/model.h"

struct recorder;

/*
 * Records the workspace, and shows its progress if that descriptor is a terminal. Gives NULL on
 * failure, and the run must then not start.
 */
struct recorder *recorder_begin(const struct policy *policy, const char *name, int progress,
                                struct error *error);
/* Records it again, and frees the recorder. Unless `is_quiet`, says what the task changed. */
void recorder_end(struct recorder *recorder, bool is_quiet);
/* For a run that never started, which must not become the latest. It frees the recorder too. */
void recorder_discard(struct recorder *recorder);
/* After a reload, which may deny more files. */
void recorder_update(struct recorder *recorder, const struct policy *policy);

/* For each of the engine's decisions, and for those that it lost. */
void recorder_note(struct recorder *recorder, const struct decision *decision);
void recorder_note_lost(struct recorder *recorder);
/* Readable when recorder_drain has work. */
int recorder_fd(const struct recorder *recorder);
void recorder_drain(struct recorder *recorder);
/* Call it before each wait. Gives the longest that the wait may take, or -1. */
int recorder_tend(struct recorder *recorder);

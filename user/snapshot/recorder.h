/* --snapshot, in the launcher. Call these with the rights of the user who runs the commands. */
#pragma once

#include "base/error.h"
#include "log/decision.h"
#include "policy/model.h"

struct recorder;

/* Records the workspace. Gives NULL on failure, and the run must then not start. */
struct recorder *recorder_begin(const struct policy *policy, const char *name, struct error *error);
/* Records it again, and frees the recorder. With `summarizes`, says what the task changed. */
void recorder_end(struct recorder *recorder, bool summarizes);

/* For each of the engine's decisions, and for those that it lost. */
void recorder_note(struct recorder *recorder, const struct decision *decision);
void recorder_note_lost(struct recorder *recorder);
/* Readable when recorder_tend has work. Call that before each wait too. */
int recorder_fd(const struct recorder *recorder);
void recorder_tend(struct recorder *recorder, bool is_readable);

/*
 * A command's parent and subreaper. It lasts as long as any descendant of the command, so those are
 * exactly the processes below it: for a time limit to end, and for a denial to be put down to.
 */
#pragma once

#include "engine/spawner_protocol.h"

/* `signals` is a signalfd for SIGCHLD. */
_Noreturn void reaper_run(struct message *start, int signals);
/* Tells the launcher that the command has no process. */
void reaper_refuse(int socket, const struct error *error);

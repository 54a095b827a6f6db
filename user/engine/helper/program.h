/* Running bpfsbx-helper as a child. helper/main.c carries out these commands. */
#pragma once

#include "base/error.h"

#define HELPER_PROGRAM "bpfsbx-helper"
#define HELPER_MISMATCH "is another version than the program that started it; install bpfsbx again"

#define HELPER_COMMAND_DAEMON "serve-daemon"
#define HELPER_COMMAND_SUDO "serve-sudo"
#define HELPER_COMMAND_LOAD "load"
#define HELPER_COMMAND_LOAD_WITH_SCOPES "load-with-scopes"
#define HELPER_COMMAND_ATTACH "attach-to-host"
#define HELPER_COMMAND_FIND_LSM "find-lsm"
#define HELPER_COMMAND_TRY_LSM "try-lsm"
#define HELPER_COMMAND_REQUIRE_LSM "require-lsm"

/*
 * Finds the program and keeps it open, so that an upgrade cannot give a running daemon a helper of
 * another version. The descriptor is borrowed. -errno on failure.
 */
int helper_program_open(struct error *error);
/*
 * Runs a command with a socket as its standard input, and gives the result or the error that it
 * sends there. With `kept`, the caller gets the socket and reaps the child. `argument` may be NULL.
 */
int helper_program_run(const char *command, const char *argument, int *kept, struct error *error);

/* The gateway holds secrets and parses hostile bytes, so it restricts itself. */
#pragma once

/* Forbids ptrace(2) and core files. Call it before any secret is read. */
void confine_memory(void);
/*
 * Installs the seccomp filter, after which the gateway cannot open files, start programs or
 * processes, or make sockets other than TCP and UDP.
 */
void confine_system_calls(void);

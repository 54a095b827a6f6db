/* The gateway holds secrets and parses hostile bytes, so it gives up all that it can. */
#pragma once

/* Before any secret is read: no tracing, no core file. */
void confine_memory(void);
/* Once set up: no files, no new programs or processes, no sockets but TCP and UDP. */
void confine_system_calls(void);

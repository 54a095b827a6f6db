/* The tasks that the launcher inherits, as their subreaper, when init dies without a pid namespace. */
#pragma once

/* Kills and reaps them all. It spares the children that the launcher had before it was started. */
void orphans_kill(void);

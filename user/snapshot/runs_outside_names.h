/* The files that tools run, or that tell tools what to run, by name. */
#pragma once

/* Says what kind of file a path in the workspace is, or gives NULL. */
const char *runs_outside_kind_of(const char *path);

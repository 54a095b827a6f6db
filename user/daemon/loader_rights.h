/* What a loader may do: read any file, compute for a limited time, and write to one socket. */
#pragma once

#include "base/error.h"

enum {
    LOADER_ID = 65533, /* its uid and gid. Not nobody's, whose other processes could signal it */
    LOADER_SOCKET = 3,
    LOADER_SECONDS = 30,
    LOADER_MEBIBYTES = 1024,
};

/* For a new child of the daemon. Moves the socket to LOADER_SOCKET. `root` may be -1. */
int loader_drop_rights(int socket, int root, struct error *error);

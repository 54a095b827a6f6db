/* Mounting by descriptor, so that no symlink can lead a mount astray. -1 and errno on failure. */
#pragma once

#include <stdbool.h>

/* Attaches a mount that fsmount(2) or open_tree(2) has made. */
int bind_mount_attach(int mount, int target);
/* Shows the tree at path, or with "" at the descriptor, at the target too. */
int bind_mount(int directory, const char *path, int target, bool is_read_only);

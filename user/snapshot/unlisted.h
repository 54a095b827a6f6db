/* Changes in directories that no scan looks into, such as denied ones. Only the journal has them.
 */
#pragma once

#include "snapshot/authors.h"

/* Adds each such directory in which a task worked, as modified. Gives 0 or -errno. */
int unlisted_add_changes(struct packs *packs, const struct authors *authors,
                         const struct entry *before, const struct entry *after,
                         change_list *changes);

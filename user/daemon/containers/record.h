/* A file for each bound container, from which the next daemon, of any release, finds it again. */
#pragma once

#include "daemon/containers/place.h"

typedef VECTOR(struct container_place) place_list;

int record_write(const struct container_place *place, struct error *error);
void record_remove(const struct container_place *place);
/* Reports those that it cannot read. */
place_list record_read_all(void);

/* bpfsbx check --config FILE */
#pragma once

#include <stdbool.h>

bool check_host_is_wanted(char **argv);
/* Returns the exit status. */
int check_host(int argc, char **argv);

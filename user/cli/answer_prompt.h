/* `bpfsbx answer NAME` at a terminal. */
#pragma once

#include "base/error.h"

/* Puts each question to the user, until the sandbox or the input ends. */
int answer_prompt(const char *sandbox, struct error *error);

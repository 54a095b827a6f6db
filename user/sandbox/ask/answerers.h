/* Who may answer a sandbox's questions: the program of --ask-with, and `bpfsbx answer`. */
#pragma once

#include "sandbox/state.h"

/* Checks the program, or says how to answer without one. Call it before any command starts. */
int answerers_prepare(struct sandbox *sandbox, struct error *error);
/* These two take the words of MESSAGE_ANSWER and of MESSAGE_AWAIT_QUESTIONS. */
int answerers_take_answer(struct sandbox *sandbox, const string_list *words, struct error *error);
int answerers_admit(const struct sandbox *sandbox, const string_list *words, struct error *error);

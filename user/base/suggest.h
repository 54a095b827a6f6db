/* Suggests a replacement for a misspelled word. */
#pragma once

/* 'did you mean "X"?' if a choice is close, else 'use one of: X, Y'. The choices end with NULL. */
char *suggest_choice(const char *word, const char *const *choices);
/* Only the close choice, or NULL. Points into choices. */
const char *suggest_nearest(const char *word, const char *const *choices);

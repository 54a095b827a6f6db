/* The part of `check` that shows what becomes of the user's own settings. */
#pragma once

#include "log/json.h"
#include "policy/model.h"

void check_settings_print(const struct policy *policy);
/* Adds the fields "settings" and "registries". */
void check_settings_add_json(const struct policy *policy, json_t *object);

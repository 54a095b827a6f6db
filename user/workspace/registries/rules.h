/* Turns `network.registries` into inspected rules that allow only downloads. */
#pragma once

#include "policy/builder.h"

/* Call it after carry_settings, which finds the user's settings. */
int registries_allow(struct policy_builder *builder, struct error *error);

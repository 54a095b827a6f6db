/* The broker's decisions about TCP and UDP, which lack what only the launcher knows. */
#pragma once

#include "engine/bpf/decode.h"

/*
 * Adds the host name, the rule and the remedy, as for the other engine's events. Any other decision
 * stays as it is. The new texts are valid until the decoder's next use.
 */
void broker_decision_complete(struct decoder *decoder, struct decision *decision);

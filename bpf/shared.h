/*
 * The types that the BPF programs and user space share, and the hashes that both must compute
 * alike. An "address" of a kernel object is its pointer, kept as a number to compare.
 */
#pragma once

#include "bpf/shared/control.h"
#include "bpf/shared/event.h"
#include "bpf/shared/files.h"
#include "bpf/shared/globals.h"
#include "bpf/shared/hashes.h"
#include "bpf/shared/key.h"
#include "bpf/shared/limits.h"
#include "bpf/shared/network.h"
#include "bpf/shared/owned.h"
#include "bpf/shared/plan.h"
#include "bpf/shared/principal.h"
#include "bpf/shared/scopes.h"
#include "bpf/shared/slot.h"

# Tests that run in QEMU guests, and the targets that work from a fresh clone.

KERNELS ?= 6.1 6.12
JOBS ?= $(shell nproc)
export BUILD

KERNEL_HELPERS := $(patsubst tests/kernel/%.c,$(BUILD)/tests/%,$(wildcard tests/kernel/*.c))
TEST_KERNEL = tools/test-kernel --kernels='$(KERNELS)' --vm-flags='$(VM_FLAGS)'

# Packages must be there before anything compiles, so the build is a second make.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: test test-full test-kernel test-kernel-full test-programs

# Static, so that a helper runs under any policy and starts quickly.
$(KERNEL_HELPERS): $(BUILD)/tests/%: $(BUILD)/obj/tests/kernel/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -static -pthread -o $@ $^

test-programs: all $(KERNEL_HELPERS)

test-kernel: all $(KERNEL_HELPERS)
	$(TEST_KERNEL) $(TESTS)

test-kernel-full: all $(KERNEL_HELPERS)
	$(TEST_KERNEL) --full $(TESTS)

test test-full:
	tools/deps $@
	$(MAKE) $(SUBMAKE_FLAGS) test-programs
	$(MAKE) $(SUBMAKE_FLAGS) --output-sync test-unit test-cli test-gateway
	$(MAKE) $(SUBMAKE_FLAGS) $(@:test%=test-kernel%)

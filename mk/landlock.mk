# The Landlock engine.

BPFSBX_SOURCES += $(call sources_in,landlock)

# The same guests without the bpf LSM. tests/kernel/landlock_differences.py chooses the tests.
LANDLOCK_GUEST := --lsm landlock,yama --env BPFSBX_TEST_ENGINE=landlock
TEST_LANDLOCK = tools/test-kernel --kernels='$(KERNELS)' --vm-flags='$(LANDLOCK_GUEST) $(VM_FLAGS)'

.PHONY: test-landlock test-landlock-full

test-landlock: all $(KERNEL_HELPERS)
	$(TEST_LANDLOCK) $(TESTS)

test-landlock-full: all $(KERNEL_HELPERS)
	$(TEST_LANDLOCK) --full $(TESTS)

# Named tests run on one engine: the one that the target says.
ifeq ($(TESTS),)
test-kernel: test-landlock
test-kernel-full: test-landlock-full
endif

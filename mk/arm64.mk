# tests/kernel in emulated arm64 guests. It is outside CI.

# Emulation is slow, so unless TESTS names others, an engine runs its @sampled tests and these.
ARM64_TESTS_bpf := test_files.BoundaryTest test_files.RestrictionTest test_network. test_host. \
	test_egress_names. test_scopes.MatchTest test_scopes.RuleTest
ARM64_TESTS_landlock := test_32_bit test_the_secret_is_attached_only test_cases_that_chance_seldom_finds

.PHONY: arm64-programs test-arm64 test-arm64-bpf test-arm64-landlock

arm64-programs:
	$(Q)tools/deps arm64
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) CROSS=arm64 BUILD=$(BUILD)/arm64 guest-programs

test-arm64: test-arm64-bpf test-arm64-landlock

test-arm64-bpf test-arm64-landlock: TALLY_FLAGS = --live
test-arm64-bpf test-arm64-landlock: test-arm64-%: arm64-programs
	$(TALLY) tools/test-kernel --kernels=6.12-arm64 --engine=$* --jobs=$(JOBS) \
		--vm-flags='--build=$(BUILD)/arm64 --timeout=7200 $(VM_FLAGS)' \
		$(if $(filter landlock,$*),--settings='$(SETTING)') $(or $(TESTS),--brief $(ARM64_TESTS_$*))

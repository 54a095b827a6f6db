# The tests that need no guest, with Debian 13's compilers and libraries. It is outside CI.

.PHONY: test-debian13

# The last step runs this machine's build there, as a user does after upgrading the system.
test-debian13: $(BUILD)/bpfsbx-gateway $(BUILD)/gateway-driver
	$(Q)tools/debian13 tools/deps native
	$(Q)tools/debian13 make -j$(JOBS) --keep-going WERROR=1 test-unit test-cli test-gateway
	$(TALLY) tools/debian13 $(call run_gateway_tests,test_*.py)

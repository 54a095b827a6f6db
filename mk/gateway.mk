# bpfsbx-gateway, and its tests and benchmark, which need no guest.

GATEWAY_SOURCES := $(call sources_in,base gateway) $(patsubst %,user/policy/%.c,model net_verdict request_path) \
	$(patsubst %,user/sandbox/gateway/%.c,protocol wire)
GATEWAY_LIBS := -levent_core -lssl -lcrypto -lcares

PROGRAMS += $(BUILD)/bpfsbx-gateway
GENERATED += $(BUILD)/generated/gateway_filter.inc

$(BUILD)/bpfsbx-gateway: $(call objects_of,$(filter-out %/account.c,$(GATEWAY_SOURCES)))
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) -o $@ $^ $(GATEWAY_LIBS)

$(BUILD)/generated/gateway_filter.inc: user/gateway/filter/main.c
	@mkdir -p $(@D)
	$(call say,GEN,$@)$(CC) $(PROJECT_FLAGS) $(WARNINGS) -o $(basename $@) $< -lseccomp
	$(Q)$(basename $@) >$@

.PHONY: test-gateway test-gateway-slow bench-gateway

# It plays the launcher, and like bpfsbx finds the gateway beside itself.
$(BUILD)/gateway-driver: $(call objects_of,tests/gateway/driver.c user/cli/options.c \
		$(wildcard user/sandbox/gateway/*.c) $(COMMON_SOURCES))
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) -o $@ $^ $(BPFSBX_LIBS)

run_gateway_tests = tests/gateway/isolate $(abspath $(BUILD)) $(PYTHON) -B tests/gateway/run.py \
	$(wildcard $(addprefix tests/gateway/,$(1))) $(TESTS:%=-k %)

test-gateway test-gateway-slow: $(BUILD)/bpfsbx-gateway $(BUILD)/gateway-driver
	$(TALLY) $(call run_gateway_tests,$(if $(filter %-slow,$@),slow_*.py,test_*.py))

bench-gateway: $(BUILD)/bpfsbx-gateway $(BUILD)/gateway-driver
	@tests/gateway/isolate $(abspath $(BUILD)) tools/bench/gateway

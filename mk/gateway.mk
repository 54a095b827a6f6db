# bpfsbx-gateway, and its tests and benchmark, which need no guest.

GATEWAY_LIBS := -levent_core -lssl -lcrypto -lcares -lnghttp2 -ljansson -lz

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-gateway
GENERATED += $(BUILD)/generated/gateway_filter.inc

$(BUILD)/bpfsbx-gateway: $(call objects_of,$(call sources_in,gateway)) $(LIBRARY)
	$(LINK) $(GATEWAY_LIBS)

$(BUILD)/generated/gateway_filter.inc: user/gateway/filter/main.c
	@mkdir -p $(@D)
	$(call say,GEN,$@)$(CC) $(PROJECT_FLAGS) $(WARNINGS) -o $(basename $@) $< -lseccomp
	$(Q)$(RUN_BUILT) $(basename $@) >$@

.PHONY: test-gateway test-gateway-slow bench-gateway

# It plays the launcher, and like bpfsbx finds the gateway beside itself.
$(BUILD)/gateway-driver: $(call objects_of,tests/gateway/driver.c user/cli/options.c) $(LIBRARY)
	$(LINK) $(BPFSBX_LIBS)

run_gateway_tests = tests/gateway/isolate $(abspath $(BUILD)) $(PYTHON) -B tests/gateway/run.py \
	$(wildcard $(addprefix tests/gateway/,$(1))) $(TESTS:%=-k %)

test-gateway test-gateway-slow: $(BUILD)/bpfsbx-gateway $(BUILD)/gateway-driver
	$(TALLY) $(call run_gateway_tests,$(if $(filter %-slow,$@),slow_*.py,test_*.py))

# The clients and servers of slow_protocols.py, and both Yarns for slow_registries.py.
GATEWAY_NPM_PACKAGES := @modelcontextprotocol/sdk@1.32.3 graphql@16.16.0 graphql-http@1.23.1 \
	@grpc/grpc-js@1.14.7 yarn@1.22.22 berry@npm:@yarnpkg/cli-dist@4.18.1
test-gateway-slow: all | $(BUILD)/gateway-npm/node_modules/graphql-http $(BUILD)/gateway-uv
$(BUILD)/gateway-uv:
	micromamba create -y -p $(abspath $@) -c conda-forge uv
$(BUILD)/gateway-npm/node_modules/graphql-http:
	npm install --prefix $(BUILD)/gateway-npm --no-package-lock --no-bin-links --ignore-scripts --no-audit --no-fund \
		$(GATEWAY_NPM_PACKAGES)

bench-gateway: $(BUILD)/bpfsbx-gateway $(BUILD)/gateway-driver
	@tests/gateway/isolate $(abspath $(BUILD)) tools/bench/gateway

# bpfsbx-gateway, and its tests that need no guest.

# The few files that the launcher shares with the gateway. None needs OpenSSL, libevent or c-ares.
BPFSBX_SOURCES += $(patsubst %,user/gateway/%.c,address config host_name request_path wire)

GATEWAY_SOURCES := $(call sources_in,base gateway) $(patsubst %,user/policy/%.c,model net_verdict pattern)
GATEWAY_LIBS := -levent_core -lssl -lcrypto -lcares

PROGRAMS += $(BUILD)/bpfsbx-gateway
GENERATED += $(BUILD)/generated/gateway_filter.inc

$(BUILD)/bpfsbx-gateway: $(call objects_of,$(filter-out %/account.c,$(GATEWAY_SOURCES)))
	$(CC) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) -o $@ $^ $(GATEWAY_LIBS)

$(BUILD)/generated/gateway_filter.inc: user/gateway/filter/main.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) -o $(basename $@) $< -lseccomp
	$(basename $@) >$@

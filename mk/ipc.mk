# The version in each message's header: a hash of the files that define what messages hold. It is
# never 0, which the first release has there.

PROTOCOL_FILES := $(sort $(wildcard user/ipc/* user/*/*protocol.[ch] user/*/*/*protocol.[ch]) \
	user/log/decision.h user/policy/model.h user/engine/kind.h user/engine/bpf/tables.h \
	user/engine/bpf/tables.c user/engine/helper/program.h)
GENERATED += $(BUILD)/generated/ipc_version.h

$(BUILD)/generated/ipc_version.h: $(PROTOCOL_FILES)
	@mkdir -p $(@D)
	$(call say,GEN,$@)echo "#define IPC_VERSION (0x$$(cat $^ | sha256sum | cut -c1-4) | 0x8000)" >$@

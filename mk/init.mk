# bpfsbx-init needs only the C library. It is linked statically, because every start on the
# landlock engine would otherwise pay for the dynamic loader.

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-init

$(BUILD)/bpfsbx-init: private LINK_FLAGS := \
	$(if $(filter yes,$(STATIC_LIBS)),$(patsubst -pie,-static-pie,$(LINK_FLAGS)),$(LINK_FLAGS))
$(BUILD)/bpfsbx-init: $(call objects_of,$(call sources_in,init)) $(LIBRARY)
	$(LINK)

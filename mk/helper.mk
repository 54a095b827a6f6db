# bpfsbx-helper: all the code that a user without root can reach as root. It is linked from this
# list and not from the archive, so a call into any other file fails the build.

HELPER_SOURCES := $(call sources_in,helper) $(addprefix user/, \
	$(addprefix engine/privileged/,bpf_call.c cgroup.c clean_up.c install.c loader.c pins.c \
		programs.c resources.c ring.c) \
	engine/bpf/support.c engine/bpf/tables.c engine/helper/program.c \
	engine/limits/cgroup.c engine/limits/place.c \
	ipc/fields.c ipc/message.c \
	$(addprefix base/,account.c alloc.c buffer.c error.c file.c mounts.c path.c sibling.c text.c \
		tree.c))

# As with bpfsbx, archives spare each start through sudo the binding of shared libraries.
HELPER_ARCHIVES := -Wl,-Bstatic -lcap \
	$(filter-out -lpthread,$(shell $(PKG_CONFIG) --static --libs-only-l libbpf 2>/dev/null)) -Wl,-Bdynamic

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-helper

$(BUILD)/bpfsbx-helper: $(call objects_of,$(HELPER_SOURCES))
	$(LINK) $(if $(filter yes,$(STATIC_LIBS)),$(HELPER_ARCHIVES),-lbpf -lcap)

# For tests/kernel/test_helper.py. Like bpfsbx, it finds the helper beside itself.
$(BUILD)/run-each: $(call objects_of,tests/engine/run_each.c user/cli/options.c) $(LIBRARY)
	$(LINK) $(BPFSBX_LIBS)

guest-programs: $(BUILD)/run-each

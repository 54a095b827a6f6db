# `make` builds the programs into build/. Each file in mk/ adds one group of targets.

VERSION := 0.1.0
BUILD ?= build$(CROSS:%=/%)
JOBS ?= $(shell nproc)
PKG_CONFIG ?= pkg-config
include mk/cross.mk

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes $(if $(WERROR),-Werror)
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DBPFSBX_VERSION='"$(VERSION)"' -Iuser -I. \
	-isystem $(BUILD)/generated
HARDENING := -fstack-protector-strong -fPIE -ffunction-sections -fdata-sections
LINK_FLAGS := -pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections
LINK = $(call say,LINK,$@)$(CC) $(CFLAGS) $(LINK_FLAGS) -Wl,-Map=$(BUILD)/obj/$(@F).map $(LDFLAGS) -o $@ $^

# A recipe line that starts with $(call say,VERB,FILE) prints those two words, and one that starts
# with $(Q) prints nothing. With V=1 both print the command.
ifneq ($(V),1)
Q := @
say = @$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,printf '  %-6s %s\n' $(1) '$(2)';)
endif
TALLY = $(Q)tools/tally run $(TALLY_FLAGS) $(BUILD)/tally/$(@:test-%=%)
# Work that can wait takes the time that the guests leave, so that both processors end together.
BEHIND_GUESTS := nice
# Packages must be there before anything compiles, so a target that installs them runs a second make.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

sources_in = $(filter-out %/filter/main.c,$(foreach folder,$(1),$(wildcard user/$(folder)/*.c user/$(folder)/*/*.c)))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# The folders that are no program's own. A program takes from their archive only what it calls.
LIBRARY := $(BUILD)/libbpfsbx.a
LIBRARY_SOURCES := $(call sources_in,base ipc log policy workspace engine host learn snapshot sandbox)
BPFSBX_SOURCES := $(call sources_in,cli)
# Finding and binding shared libraries is a sixth of a short run, so they are linked in where their
# archives are installed. STATIC_LIBS=no is for packages that must follow the system's updates.
# libcap is first so that it lies among the pages that every run maps.
SHARED_LIBS := -lcap -lyaml -ljansson -lz
ARCHIVES := -Wl,-Bstatic $(SHARED_LIBS) -Wl,-Bdynamic
STATIC_LIBS ?= $(shell echo 'int main(void) { return 0; }' | $(CC) -xc -fPIE -pie -o /dev/null - \
	-Wl,-u,bpf_object__open_mem $(ARCHIVES) $(HELPER_ARCHIVES) 2>/dev/null && echo yes)
BPFSBX_LIBS = $(if $(filter yes,$(STATIC_LIBS)),$(ARCHIVES),$(SHARED_LIBS))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean sizes

# A file in mk/ adds to these: programs for bpfsbx to start, and headers that the build writes.
LIBEXEC_PROGRAMS :=
GENERATED :=
include $(filter-out mk/cross.mk,$(sort $(wildcard mk/*.mk)))

all: $(BUILD)/bpfsbx $(LIBEXEC_PROGRAMS)

$(BUILD)/bpfsbx $(LIBEXEC_PROGRAMS): $(call objects_of,$(ALSO_LINKED))

# `ar q` keeps objects of one name from different folders; `ar r` would keep only the last. A thin
# archive has the linker name each by its path.
$(LIBRARY): $(call objects_of,$(LIBRARY_SOURCES))
	@$(RM) $@
	$(call say,AR,$@)$(AR) qcsTP $@ $^

$(BUILD)/bpfsbx: $(call objects_of,$(BPFSBX_SOURCES)) $(LIBRARY)
	$(LINK) $(BPFSBX_LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) \
		-MD -MP -c -o $@ $<

sizes: all
	$(Q)tools/sizes $(BUILD)

clean:
	$(call say,CLEAN,$(BUILD))rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)

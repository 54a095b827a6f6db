# The BPF programs: compiled one file at a time, linked into one object, and embedded.

CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -I. $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch) \
	$(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,-DREORDERS_LOADS)
BPF_WARNINGS := -Wall -Wextra -Wconversion -Wno-unused-parameter $(if $(WERROR),-Werror)
# The file that defines MARKS_KERNEL_FUNCTIONS comes first; bpf/read.h says why.
BPF_OBJECTS := $(patsubst bpf/%.c,$(BUILD)/bpf/%.o,bpf/locate.bpf.c $(sort $(wildcard bpf/*.bpf.c)))

# The same again for Linux 6.1; bpf/read.h says why.
CASTLESS_OBJECTS := $(patsubst $(BUILD)/bpf/%,$(BUILD)/bpf/castless/%,$(BPF_OBJECTS))

GENERATED += $(addprefix $(BUILD)/generated/,programs.skel.h castless.skel.h programs_id.h)

COMPILE_BPF = $(CLANG) $(BPF_FLAGS) $(BPF_WARNINGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.o: bpf/%.c
	@mkdir -p $(@D)
	$(call say,BPF,$<)$(COMPILE_BPF)

$(BUILD)/bpf/castless/%.o: bpf/%.c | $(BUILD)/requirements-met
	@mkdir -p $(@D)
	$(call say,BPF,$< for Linux 6.1)$(COMPILE_BPF) -DLACKS_CAST

$(BUILD)/bpf/programs.o: $(BPF_OBJECTS)
$(BUILD)/bpf/castless.o: $(CASTLESS_OBJECTS)
$(BUILD)/bpf/programs.o $(BUILD)/bpf/castless.o:
	$(call say,LINK,$@)$(BPFTOOL) gen object $@ $^

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(call say,GEN,$@)$(BPFTOOL) gen skeleton $< name $* > $@

# Pins carry this, so that a new build never takes an old one's maps for its own.
$(BUILD)/generated/programs_id.h: $(BUILD)/bpf/programs.o $(BUILD)/bpf/castless.o
	@mkdir -p $(@D)
	$(call say,GEN,$@)echo "#define PROGRAMS_ID \"$$(cat $^ | sha256sum | cut -c1-12)\"" > $@

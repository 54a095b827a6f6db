# `make lint` and `make format`, over every source file or only FILES.

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))

scripts_for = $(shell awk 'FNR == 1 && /^\#!.*$(1)/ {print FILENAME} {nextfile}' /dev/null $(FILES))
LINT_C = $(filter %.c %.h,$(FILES))
LINT_BPF = $(filter bpf/%.c,$(FILES))
LINT_USER = $(filter-out bpf/%,$(filter %.c,$(FILES)))
LINT_SHELL = $(sort $(filter %.sh,$(FILES)) $(call scripts_for,sh$$))
LINT_PYTHON = $(filter-out tests/% sdk/%,$(sort $(filter %.py,$(FILES)) $(call scripts_for,python)))
LINT_BPF_FLAGS := -target bpf -mcpu=v3 -O2 -I. -Ibpf -Ivmlinux \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

# A folder at a time, since scripts in different folders share names.
mypy_in = MYPYPATH=$(1) mypy --strict --scripts-are-modules --no-error-summary \
	--cache-dir $(BUILD)/mypy $(foreach file,$(LINT_PYTHON),$(if $(filter $(1),$(dir $(file))),$(file)))
# How many states the analyzer explores in one function. Nearly all of lint's time goes there.
TIDY_NODES ?= 225000
TIDY_TARGETS := $(addprefix tidy/,$(LINT_USER) $(LINT_BPF))
WARNING_TARGETS := $(addprefix warnings/,$(LINT_USER))

.PHONY: lint lint-format lint-includes lint-warnings lint-tidy lint-shell lint-python format
.PHONY: $(TIDY_TARGETS) $(WARNING_TARGETS)

lint: lint-format lint-includes lint-warnings lint-shell lint-python lint-tidy

lint-format:
	$(if $(LINT_C),$(call say,LINT,clang-format)clang-format --dry-run -Werror $(LINT_C))

lint-includes:
	$(call say,LINT,includes)tools/check-includes $(filter user/%,$(LINT_C))

# With WERROR the build itself is the check, and no file is compiled twice.
lint-warnings: $(if $(WERROR),$(call objects_of,$(LINT_USER)),$(WARNING_TARGETS))

$(WARNING_TARGETS): warnings/%: | $(GENERATED)
	$(Q)$(CC) $(PROJECT_FLAGS) $(WARNINGS) -Werror -fsyntax-only $*

lint-tidy: $(TIDY_TARGETS)

$(TIDY_TARGETS): tidy/%: | $(GENERATED)
	$(call say,TIDY,$*)$(BEHIND_GUESTS) clang-tidy --quiet $* -- -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) \
		$(if $(filter bpf/%,$*),$(LINT_BPF_FLAGS),$(PROJECT_FLAGS))

lint-shell:
	$(if $(LINT_SHELL),$(call say,LINT,shellcheck)shellcheck -x $(LINT_SHELL))

lint-python:
	$(call say,LINT,mypy)$(foreach folder,$(sort $(dir $(LINT_PYTHON))),$(call mypy_in,$(folder)) &&) true

format:
	$(if $(LINT_C),$(Q)clang-format -i $(LINT_C))

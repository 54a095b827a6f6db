# `make lint` and `make format`, over every source file or only FILES.

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
JOBS ?= $(shell nproc)

scripts_for = $(shell awk 'FNR == 1 && /^\#!.*$(1)/ {print FILENAME} {nextfile}' /dev/null $(FILES))
LINT_C = $(filter %.c %.h,$(FILES))
LINT_BPF = $(filter bpf/%.c,$(FILES))
LINT_USER = $(filter-out bpf/%,$(filter %.c,$(FILES)))
LINT_SHELL = $(sort $(filter %.sh,$(FILES)) $(call scripts_for,sh$$))
LINT_PYTHON = $(filter-out tests/%,$(sort $(filter %.py,$(FILES)) $(call scripts_for,python)))
LINT_BPF_FLAGS := -target bpf -mcpu=v3 -O2 -I. -Ibpf -Ivmlinux \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

# $(call for_each,FILES,COMMAND with {}): in parallel, and on past a failure.
for_each = $(if $(1),printf '%s\n' $(1) | xargs -P $(JOBS) -I {} $(2))
# A folder at a time, since scripts in different folders share names.
mypy_in = MYPYPATH=$(1) mypy --strict --scripts-are-modules --no-error-summary \
	--cache-dir $(BUILD)/mypy $(foreach file,$(LINT_PYTHON),$(if $(filter $(1),$(dir $(file))),$(file)))
TIDY := clang-tidy --quiet {} -- -fno-caret-diagnostics

.PHONY: lint lint-format lint-warnings lint-tidy lint-shell lint-python format

lint: lint-format lint-warnings lint-shell lint-python lint-tidy

lint-format:
	@$(if $(LINT_C),clang-format --dry-run -Werror $(LINT_C))

lint-warnings: | $(GENERATED)
	@$(call for_each,$(LINT_USER),$(CC) $(PROJECT_FLAGS) $(WARNINGS) -Werror -fsyntax-only {})

lint-tidy: | $(GENERATED)
	@$(call for_each,$(LINT_USER),$(TIDY) $(PROJECT_FLAGS))
	@$(call for_each,$(LINT_BPF),$(TIDY) $(LINT_BPF_FLAGS))

lint-shell:
	@$(if $(LINT_SHELL),shellcheck -x $(LINT_SHELL))

lint-python:
	@$(foreach folder,$(sort $(dir $(LINT_PYTHON))),$(call mypy_in,$(folder)) &&) true

format:
	$(if $(LINT_C),clang-format -i $(LINT_C))

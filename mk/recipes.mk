# docs/recipes.md, tried with the real tools. They are about 1 GB from npm. uv and mise
# come from conda-forge; Chromium, Maven, Go, pip and pre-commit are Debian's.

RECIPE_TOOLS ?= $(BUILD)/recipe-tools
CLAUDE_PACKAGE := @anthropic-ai/claude-code@2.1.358
RECIPE_PACKAGES := $(CLAUDE_PACKAGE) @openai/codex@0.177.3 playwright-core@1.66.1 \
	@modelcontextprotocol/server-filesystem@2026.8.31 pnpm@12.30.1 yarn@1.22.22

run_recipes = tests/gateway/isolate $(abspath $(BUILD)) RECIPE_TOOLS=$(abspath $(1)) \
	PYTHONPATH=$(CURDIR)/tests/gateway $(PYTHON) -B -m unittest discover -s tests/recipes

.PHONY: test-recipes test-claude-shell test-registries

# Both Yarns call their program yarn, so the second gets no link.
$(RECIPE_TOOLS)/node_modules/berry:
	npm install --prefix $(RECIPE_TOOLS) --no-package-lock $(RECIPE_PACKAGES)
	npm install --prefix $(RECIPE_TOOLS) --no-package-lock --no-bin-links berry@npm:@yarnpkg/cli-dist@4.18.1

$(RECIPE_TOOLS)/conda:
	micromamba create -y -p $(abspath $@) -c conda-forge uv mise

test-recipes: all | $(RECIPE_TOOLS)/node_modules/berry $(RECIPE_TOOLS)/conda
	$(call run_recipes,$(RECIPE_TOOLS)) $(TESTS:%=-k %)

$(BUILD)/claude-only/node_modules/.bin/claude:
	npm install --prefix $(BUILD)/claude-only --no-package-lock $(CLAUDE_PACKAGE)

# The part that needs only Claude Code.
test-claude-shell: all | $(BUILD)/claude-only/node_modules/.bin/claude
	@mkdir -p $(BUILD)/claude-only/conda
	$(call run_recipes,$(BUILD)/claude-only) -k ClaudeShell

# The part that needs no download: npm against a registry that only ~/.npmrc names.
test-registries: all
	@mkdir -p $(BUILD)/no-tools/conda $(BUILD)/no-tools/node_modules/.bin
	$(TALLY) $(call run_recipes,$(BUILD)/no-tools) -k Node.test_npm_

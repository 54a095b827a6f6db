# `make bench`, or some of it: BENCH=open KERNELS=6.12 BENCH_FLAGS='--live=100 --runs=100'.

BENCH_HELPERS := $(patsubst tools/bench/%.c,$(BUILD)/bench/%,$(wildcard tools/bench/*.c))

.PHONY: bench bench-programs

$(BENCH_HELPERS): $(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) -static -o $@ $^

bench-programs: all $(BENCH_HELPERS)

bench:
	@tools/deps bench
	@$(MAKE) $(SUBMAKE_FLAGS) --silent bench-programs
	@tools/bench/run --kernels='$(KERNELS)' --build=$(BUILD) $(BENCH_FLAGS) $(BENCH)
	@$(if $(BENCH)$(filter native,$(KERNELS)),,tools/bench/run --kernels=native --build=$(BUILD) $(BENCH_FLAGS) \
		rootless snapshot hour)
	@tools/bench/chart $(BUILD) >$(BUILD)/performance.svg
	@$(if $(BENCH),,tools/bench/chart $(BUILD) hour >$(BUILD)/hour.svg)
	@$(if $(BENCH),,$(MAKE) $(SUBMAKE_FLAGS) --silent bench-gateway)

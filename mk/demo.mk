.PHONY: demo demo-guest

demo demo-guest:
	@tools/deps demo $(if $(filter demo-guest,$@),vm)
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(if $(filter demo-guest,$@),tools/vm --) tools/demo/run

# The clients in sdk/. Their tests run once, natively, and not in each guest and setting.

.PHONY: test-clients lint-clients lint-clients-python lint-clients-typescript

test-clients: all
	$(TALLY) tools/native --env=BPFSBX_TEST_SETTING=userns --env=PYTHONPATH=tests/kernel -- \
		$(PYTHON) -B -m unittest discover -s tests/clients $(TESTS:%=-k %)

lint: lint-clients
lint-clients: $(if $(filter sdk/python/%,$(FILES)),lint-clients-python) \
	$(if $(filter sdk/typescript/%,$(FILES)),lint-clients-typescript)

lint-clients-python:
	$(call say,LINT,sdk/python)cd sdk/python && flake8 bpfsbx examples && \
		mypy --strict --no-error-summary --cache-dir $(abspath $(BUILD))/mypy-sdk bpfsbx examples

lint-clients-typescript:
	$(call say,LINT,sdk/typescript)cd sdk/typescript && $(BEHIND_GUESTS) npm run --silent lint

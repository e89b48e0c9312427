BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint format install

demo: $(INSTALLED)
	$(BIN)/graphgpt demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	scripts/setup.sh
	touch $@

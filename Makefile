PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
DEV = .venv-dev/bin
export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo fleet test lint demo-model bench

demo: .venv/installed
	@.venv/bin/edgenir demo

# A broker, a hub and three simulated stations, until Ctrl-C. It needs Mosquitto.
fleet: .venv-fleet/installed
	@.venv-fleet/bin/python -m edgenir.hub.demo

test: .venv-dev/installed
	$(DEV)/python -m pytest -q --numprocesses 2 --dist loadfile

lint: .venv-dev/installed
	$(DEV)/ruff check
	$(DEV)/ruff format --check
	$(DEV)/mypy
	$(DEV)/lint-imports

demo-model: .venv-dev/installed
	$(DEV)/python -m edgenir_models.demo

# Rewrites the figures in docs/. `make bench ONLY=kiosk` runs the benchmarks named so.
bench: .venv-dev/installed
	$(DEV)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable .
	@touch $@

.venv-fleet/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-fleet
	.venv-fleet/bin/python $(PIP) --editable '.[hub,kiosk,train]'
	@touch $@

.venv-dev/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-dev
	$(DEV)/python $(PIP) --editable '.[test,lint]'
	@touch $@

PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: demo test lint test-servers dev bench bench-models study-selective study-static study-trajectories study-open study-freeform

demo: .venv/local.done
	$(BIN)/cusp run selective --watch --set gate.file=scenarios/demo/gate.json --out runs/first

test: lint
	$(BIN)/pytest

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-servers: .venv/dev.done
	$(BIN)/pytest -m servers

dev: .venv/dev.done
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev

bench: .venv/bench.done bench-models
	$(BIN)/python -m benchmarks.pooling
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.refusals
	$(BIN)/python -m benchmarks.cache

bench-models: .venv/bench.done
	$(BIN)/python -m benchmarks.speed $(DATA)/scienceqa
	$(BIN)/python -m benchmarks.protocols $(DATA)/scienceqa
	$(BIN)/python -m benchmarks.kernels $(DATA)/scienceqa
	$(BIN)/cusp run demo --data $(DATA)/scienceqa --limit 10 --set last_round=open --out runs/bench
	$(BIN)/python -m benchmarks.clustering runs/bench

study-selective: .venv/local.done
	$(BIN)/python -m benchmarks.study selective $(DATA)/scienceqa_fresh

study-static study-trajectories study-open: study-%: .venv/local.done
	$(BIN)/python -m benchmarks.study $* $(DATA)/scienceqa

study-freeform: .venv/local.done
	$(PIP) --no-deps uqlm
	for name in mathvista receipts tabmwp; do $(BIN)/python -m benchmarks.freeform $$name $(DATA) || exit; done

# The usual build of torch brings gigabytes of CUDA. Without a GPU, take a CPU build: from pip's own
# sources if they have one, and otherwise through uv, which knows where each build is kept.
.venv/torch.done: constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	{ ! command -v nvidia-smi && $(PIP) '$(TORCH)+cpu'; } >/dev/null 2>&1 || \
	{ $(PIP) uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend auto -c constraints.txt torch; }
	@touch $@

.venv/local.done: .venv/torch.done pyproject.toml
	$(PIP) --editable '.[local]'
	@touch $@

.venv/dev.done: .venv/local.done
	$(PIP) --editable '.[dev]'
	@touch $@

.venv/bench.done: .venv/dev.done
	$(PIP) --no-deps uqlm
	@touch $@

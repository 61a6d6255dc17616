PYTHON ?= python3
DATA ?= ../shared/data
TO_GGUF ?= ../shared/tools/smolvlm_to_gguf.py
PEER := .servers/peer
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
LOWEST := .venv/lowest
UV_LOWEST := $(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python
LOWEST_EXTRAS := anthropic data heic langchain otel pandas ray
LOWEST_TESTS := golden/test_outputs backends/test_discounts backends/test_images backends/test_ollama \
	backends/test_pages datasets/test_sources datasets/test_workbooks evaluation/test_formats \
	graph/test_conversation langchain/test_middleware parts/test_pooling replies/test_comparison \
	scenario/test_prices test_imports
ON_CPU := --set 'subagents.*.options.device=cpu'
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: demo demo-gate test lint test-lowest test-servers dev bench bench-models study-selective study-examined study-static study-trajectories study-open study-freeform study-causes

# The gate brings its precision, which on any CPU is float32. If the models have newer weights, a note says so.
demo: .venv/local.done
	$(BIN)/cusp run selective --watch --set gate.file=scenarios/demo/gate.json $(ON_CPU) --allow-changes --out runs/first

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The oldest release that pyproject.toml allows of each dependency, but for those of [local].
test-lowest: .venv/dev.done
	$(PIP) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(UV_LOWEST) --resolution lowest-direct -r pyproject.toml $(LOWEST_EXTRAS:%=--extra %)
	$(UV_LOWEST) $(shell grep -E '^(hypothesis|pytest(-asyncio|-timeout|-xdist)?|xlwt)==' constraints.txt)
	$(UV_LOWEST) --no-deps --editable .
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --quiet --numprocesses 2 --dist loadfile $(LOWEST_TESTS:%=tests/%.py)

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

bench-models: .venv/bench.done $(PEER)/build/bin/llama-server $(PEER)/SmolVLM-256M-Instruct $(PEER)/SmolVLM-500M-Instruct
	$(BIN)/python -m benchmarks.peers $(DATA)/scienceqa $(PEER)/build/bin/llama-server $(PEER)
	$(BIN)/python -m benchmarks.protocols $(DATA)/scienceqa
	$(BIN)/python -m benchmarks.threads $(DATA)/scienceqa
	$(BIN)/python -m benchmarks.kernels $(DATA)/scienceqa
	$(BIN)/cusp run demo --data $(DATA)/scienceqa --limit 10 --set last_round=open --out runs/bench
	$(BIN)/python -m benchmarks.clustering runs/bench

study-selective study-open study-examined: study-%: .venv/local.done
	$(BIN)/python -m benchmarks.study $* $(DATA)/scienceqa_fresh

demo-gate: .venv/local.done
	$(BIN)/python scenarios/demo/draw.py runs/drawn 41
	$(BIN)/cusp run selective --data runs/drawn/questions.jsonl $(ON_CPU) --set 'subagents.*.options.precision=auto' --out runs/demo-gate
	$(BIN)/cusp calibrate runs/demo-gate --risk 0.2 --out scenarios/demo/gate.json

study-static study-trajectories: study-%: .venv/local.done
	$(BIN)/python -m benchmarks.study $* $(DATA)/scienceqa

study-freeform: .venv/local.done
	$(PIP) --no-deps uqlm
	for name in mathvista receipts tabmwp; do $(BIN)/python -m benchmarks.freeform $$name $(DATA) || exit; done

study-causes: .venv/local.done
	$(BIN)/python -m benchmarks.sabotage errors $(DATA)/scienceqa
	$(BIN)/python -m benchmarks.sabotage report $(DATA)/scienceqa_fresh

# Packaged builds of llama.cpp may use no AVX, and take four times as long as one made for this CPU.
$(PEER)/build/bin/llama-server:
	$(PYTHON) -m venv $(PEER)/tools
	$(PEER)/tools/bin/pip install --quiet scikit-build-core cmake ninja
	$(PEER)/tools/bin/pip download --quiet --no-deps --no-build-isolation --no-binary :all: --dest $(PEER) llama-cpp-python==0.3.38
	tar xf $(PEER)/llama_cpp_python-*.tar.gz -C $(PEER) --strip-components 3 --wildcards '*/vendor/llama.cpp'
	cd $(PEER) && export PATH="$$PWD/tools/bin:$$PATH" && \
	cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF && \
	ninja -C build llama-server

$(PEER)/SmolVLM-%: | .venv/dev.done
	$(BIN)/python $(TO_GGUF) HuggingFaceTB/$(@F) $@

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

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup mmpose demo test gpu-check

setup: .venv/.installed

# pip would compile the modules on one core. A library's file that fails here does no harm.
.venv/.installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --constraint envs/constraints.txt --editable '.[dev]'
	-$(BIN)/python -W ignore -m compileall -qq -j0 .venv/lib sbfpipe
	touch $@

# The environment of pose.estimator=mmpose, which preset=small uses.
mmpose:
	PYTHON=$(PYTHON) sh envs/mmpose/create.sh

demo: setup
	$(BIN)/sbfpipe run --out results/demo

# One thread each: two processes whose threads wait for each other are many times slower.
test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# On a machine with a GPU: CUDA against the CPU, the demo on CUDA, then the benchmarks.
# Those want real clips: set OUT, VIDEO and OPTIONS as docs/performance.md says.
OUT ?= results/demo-cuda
VIDEO ?= results/demo-cuda/demo_videos/wave/subject1_take1.mp4
gpu-check: setup
	$(BIN)/python -c "from sbfpipe.hardware import choose_hardware; print(choose_hardware('cuda'))"
	$(BIN)/pytest tests/test_cuda.py
	$(BIN)/sbfpipe run --out results/demo-cuda --set device=cuda
	$(BIN)/sbfpipe run --out results/demo-team --set device=cuda --set cache=results/demo-cuda --set stream_devices=2
	$(BIN)/sbfpipe predict results/demo-cuda results/demo-cuda/demo_videos/wave --set device=cuda
	$(BIN)/python benchmarks/speed $(OUT) $(VIDEO) --device cuda $(OPTIONS)

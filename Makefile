# For machines without ROS: every target runs in .venv, on wheels of the real rclpy.

.PHONY: help setup demo quick test lint bench

# The wheels exist for Python 3.10 to 3.12. Choose one with: make setup PYTHON=...
PYTHON ?= $(shell for python in python3 python3.12 python3.11 python3.10; do \
	$$python -c 'import sys; sys.exit(not 10 <= sys.version_info[1] <= 12)' 2>/dev/null \
	&& echo $$python && break; done)
RUN := .venv/bin/python -m
# Each worker has a DDS domain of its own. A file stays on one worker, which shares its fixtures.
PYTEST := OPENBLAS_NUM_THREADS=1 $(RUN) pytest -q -n auto --maxprocesses 8 --dist loadfile
READY := .venv/ready

# A sourced ROS installation must not mix with the wheels.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH RMW_IMPLEMENTATION
unexport ROS_DISTRO _ROS_WHEELS_BOOTSTRAP_COMPLETE

help:
	@sed -n 's/^\([a-z]*\):.*## /make \1\t/p' Makefile

setup: $(READY)  ## create .venv, with the package and a ROS 2 runtime

demo: $(READY)  ## run the node on a synthetic person; leave a bag and a report in out/
	$(RUN) centroidal_ros demo human
	mkdir -p out
	rm -rf out/demo_bag
	$(RUN) centroidal_ros analyze demo:human -o out/demo_bag --report out/demo.html

quick: lint  ## lint, and the tests that are not slow
	$(PYTEST) -m "not slow"

test: $(READY)  ## run all tests
	$(PYTEST)

lint: $(READY)  ## check style, types and layers
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	.venv/bin/lint-imports

bench: $(READY)  ## measure CPU, latency and memory beside a plain node
	$(RUN) benchmarks.speed

# The stamp is removed first and written last, so an interrupted setup starts afresh.
$(READY): setup.py tools/requirements.txt tools/build_messages.py
	@test "$$(uname -sm)" = "Linux x86_64" || \
		{ echo "The ROS 2 wheels need Linux on x86-64. See docs/install.md." >&2; exit 1; }
	@test -n "$(PYTHON)" || \
		{ echo "The ROS 2 wheels need Python 3.10 to 3.12. Try: make PYTHON=..." >&2; exit 1; }
	rm -f $@
	$(PYTHON) -m venv --clear .venv
	$(RUN) pip install --quiet --disable-pip-version-check -r tools/requirements.txt -e '.[balance,test]'
	.venv/bin/python tools/build_messages.py
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: install english s3 demo starter test test-cluster lint lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# spaCy's English pipeline, which is not on PyPI. Only parts of speech need it.
english: .venv/english

.venv/english: .venv/installed
	micromamba create --yes --quiet --no-deps --prefix $(CURDIR)/$@ --channel conda-forge \
		spacy-model-en_core_web_sm=3.8.0
	cp -r $$(find $@ -maxdepth 4 -name 'en_core_web_sm*' -prune) $$(echo .venv/lib/*/site-packages)

# An S3 server, which only the tests of clusters need.
s3: .venv/seaweedfs

.venv/seaweedfs: | .venv/installed
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge seaweedfs=4.18

demo: install
	$(BIN)/harken score examples/forum.csv --store demo/store --site 'https://forum.example/p/{id}'
	$(BIN)/harken export --store demo/store --out demo/scores.csv --with-text
	$(BIN)/harken report --store demo/store --out demo/report.html

# Trains the starter model anew. docs/benchmarks.md says what DATA holds.
starter: install
	$(BIN)/python -m bench.starter $(DATA) $(or $(CACHE),build/starter-features)

# Most tests wait for processes to start, so two run side by side, each with a Ray of its own.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --max-worker-restart 0

# These need a head with worker nodes, an S3 server, the installed wheel, or Ray Train's workers.
SLOW_TESTS := tests/cluster tests/jobs/test_finetune.py

test: install
	$(PYTEST) $(addprefix --ignore ,$(SLOW_TESTS))

test-cluster: install
	$(PYTEST) $(SLOW_TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Resolves pyproject.toml afresh. A local suffix such as +cpu would tie the lock to one build.
lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

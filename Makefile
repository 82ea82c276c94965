# docs/development.md explains these targets.

PYTHON  ?= python3
STORE   ?= data
DATASET ?= forecast
DIST    ?= dist
# What `make dist` builds for, besides this machine.
CROSS   ?= linux/arm64 darwin/arm64 darwin/amd64

LINT_VERSION  := v2.12.2
GOLANGCI_LINT ?= .tools/golangci-lint-$(LINT_VERSION)
VERSION       := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

JAR     := python/src/isotach/spark/isotach-spark.jar
SPARK_3 := .tools/pyspark-3.5.10

# The tests of store/bucket start these.
BUCKET_SERVERS := .tools/versitygw-v1.8.0/versitygw .tools/fake-gcs-server-v1.56.1/fake-gcs-server

KERNEL_PACKAGES     := ./tiling/... ./query/stats/... ./query/expr/... ./ingest/grib/ccsds
CONCURRENT_PACKAGES := . ./internal/admission ./internal/inflight ./store/... ./ingest/... ./query ./export ./flight/... ./sql ./web ./bench/soak
PORTABLE_PACKAGES   := ./tiling/... ./query/... ./store/local ./ingest/...
CASSANDRA_SUITES    := python/tests/test_client_read.py python/tests/test_client_write.py tests/test_query_cases.py tests/test_micaps_cassandra.py

# Ingest looks here for ecCodes.
export VIRTUAL_ENV := $(CURDIR)/.venv
BIN := .venv/bin
PYTEST := ISOTACH_BIN=bin/isotach $(BIN)/python -m pytest

.PHONY: help build jar dist run test quick lint lint-python lint-deploy test-go test-python test-spark-3 test-cassandra test-arm64 generate bench soak scale clean
.DELETE_ON_ERROR:

help:
	@echo 'make run [GRIB="files or folders"] [DATASET=name]   load the files, or the demo, into ./$(STORE) and serve it'
	@echo 'make test                                           every check and every test'
	@echo 'make quick                                          the daily subset'
	@echo 'make bench [ARGS="--jobs map,point"]                the benchmark against other stores'
	@echo 'make soak | scale                                   ten minutes of mixed load; a million fields against a thousand'
	@echo 'make dist                                           the release archives and the Python wheels, in ./$(DIST)'
	@echo 'make build | jar | lint | generate | clean'

# The tag leaves out Google Cloud Storage's gRPC transport, which is not used, and costs 20 MB and 3 ms at every start.
build:
	@scripts/check-tools.sh go
	go build -tags disable_grpc_modules -ldflags '-X main.version=$(VERSION)' -o bin/isotach ./cmd/isotach

jar: $(JAR)

dist: jar | $(BIN)/pip
	@scripts/check-tools.sh go
	scripts/package.sh "$(DIST)" "$(VERSION)" $(BIN)/python $(CROSS)

run: build .venv/run.installed
ifeq ($(strip $(GRIB)),)
	bin/isotach demo --store "$(STORE)"
else
	bin/isotach ingest --store "$(STORE)" --dataset "$(DATASET)" $(GRIB)
endif
	exec bin/isotach serve --store "$(STORE)"

# The Python tests leave a core idle, which the linters use.
test: build .venv/test.installed
	nice $(MAKE) lint & lint=$$!; $(MAKE) test-python; python=$$?; wait $$lint && exit $$python
	$(MAKE) test-go test-spark-3 test-cassandra

quick: build lint-python
	go test -short ./...
	$(PYTEST) -q -m 'not slow'

# The linter's cache holds absolute paths, so two checkouts cannot share one.
lint: lint-python lint-deploy $(GOLANGCI_LINT)
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" $(GOLANGCI_LINT) run
	scripts/check-generated.sh

lint-python: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lint-deploy: .tools/deploy-linters/installed
	scripts/lint-deploy.sh .tools/deploy-linters/bin

test-go: .venv/test.installed $(BUCKET_SERVERS)
	@scripts/check-tools.sh go
	go test $$(go list ./... | grep -vx isotach/store/cassandra)
	go test -tags purego -short $(KERNEL_PACKAGES)
	GOARCH=arm64 go build $(PORTABLE_PACKAGES)
ifeq ($(CI)$(shell go env CGO_ENABLED 2>/dev/null),0)
	@echo 'Skipped the race detector, which needs a C compiler such as gcc.'
else
	go test -race -short $(CONCURRENT_PACKAGES)
endif

test-python: build .venv/test.installed
	@scripts/install-package.sh 'chromium chromium-browser google-chrome' chromium fonts-dejavu-core
	$(PYTEST)

test-spark-3: build .venv/test.installed $(SPARK_3)
	PYTHONPATH="$(CURDIR)/$(SPARK_3)" $(PYTEST) tests/test_spark.py tests/test_spark_random.py tests/test_spark_write.py

# On its own, as three nodes need the whole machine.
test-cassandra: build .venv/test.installed
	go test -timeout 30m ./store/cassandra
	ISOTACH_TEST_CASSANDRA=$${ISOTACH_TEST_CASSANDRA:-new} $(PYTEST) -m 'not slow' $(CASSANDRA_SUITES)

# The compiler fuses multiply-adds there, which must change no result. The skipped tests are slow under emulation.
test-arm64:
	@scripts/install-package.sh qemu-aarch64 qemu-user
	GOARCH=arm64 CGO_ENABLED=0 go test -short -vet=off -exec qemu-aarch64 \
		-skip 'RoundTripWithTheSameBytes|TestRandomPackings|TestPackedFields' ./tiling ./query/stats ./query/expr ./query

generate:
	cd internal/asmgen && go generate ./...

bench: .venv/bench.installed
	@scripts/check-tools.sh go
	$(BIN)/python -m bench $(ARGS)

soak scale: build .venv/run.installed
	go run ./bench/$@ -binary bin/isotach $(ARGS)

clean:
	rm -rf bin dist .tools .venv bench/work spark/target $(JAR)

$(BIN)/pip:
	@scripts/check-tools.sh python $(PYTHON)
	$(PYTHON) -m venv .venv

.venv/%.installed: $(wildcard scripts/requirements/*.txt) python/pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement scripts/requirements/$*.txt --editable ./python
	@touch $@

$(JAR): spark/pom.xml $(shell find spark/src spark/resources -type f)
	rm -rf spark/target
	mvn --batch-mode --quiet --file spark/pom.xml package
	cp spark/target/isotach-spark.jar $@

.tools/pyspark-%: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --target $@.new pyspark==$*
	mv $@.new $@

.tools/deploy-linters/installed: scripts/requirements/deploy.txt
	@scripts/check-tools.sh python $(PYTHON)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

.tools/versitygw-%/versitygw:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/versity/versitygw/cmd/versitygw@$*

.tools/fake-gcs-server-%/fake-gcs-server:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/fsouza/fake-gcs-server@$*

.tools/golangci-lint-%:
	@scripts/check-tools.sh go
	GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv .tools/golangci-lint $@

# The work is done in build/. docs/building.md lists the variables.

NODE := build/node
# Two builds at once would share _out/ and node_modules/.
LOCKED := mkdir -p _out && flock _out/.lock
STEP := $(LOCKED) $(NODE) build/main.ts
# These limits end a run whose process is stuck or will not exit.
TEST_MINUTES ?= 20
E2E_MINUTES ?= 60
TESTS = timeout --foreground --verbose --kill-after=30s $(1)m $(NODE)
RUNS ?= 1000
SEED ?= 1
export PATH := $(PATH):$(CURDIR)/_out/peers/conda/bin

.PHONY: help packages proto addons binary extension image push catalog cli release lint format types test e2e demo
.PHONY: accept simulate bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

packages:
	@build/require node npm flock
	@$(LOCKED) build/install-packages

demo: binary ## Show the agent at work against stand-ins, without root
	@build/require setpriv
	@$(NODE) test/demo/demo.ts

proto: packages ## Generate the protobuf code
	@$(STEP) proto

addons: packages ## Build only the two addons
	@$(STEP) addons

binary: packages ## Build _out/talos-guest-agent and its two addons for this machine
	@$(STEP) binary

extension: packages ## Build the extension: _out/extension-oci/ and _out/extension-ARCH.tar [ARCHES="amd64 arm64"]
	@$(STEP) extension

image: packages ## Make a Talos image or installer with the agent, in Docker: PROFILE= TALOS_VERSION= IMAGER= [EXTENSION=]
	@$(STEP) image

push: packages ## Push the extension to a registry, and sign it: IMAGE= [COSIGN_KEY=]
	@$(STEP) push

catalog: packages ## Push a catalogue for a self-hosted Image Factory: IMAGE= TALOS_VERSION= OFFICIAL_CATALOG= CATALOG=
	@$(STEP) catalog

cli: proto ## Pack the CLI for npm into _out/
	@npm pack --loglevel=error --pack-destination _out

release: cli ## Gather the files of a release in _out/release/
	@$(STEP) release

lint: packages ## Check format, lint rules and the imports between folders
	@$(NODE) node_modules/.bin/biome ci --colors=off --error-on-warnings

format: packages ## Mend what `make lint` can mend by itself
	@$(NODE) node_modules/.bin/biome check --write

types: proto ## Check types
	@$(NODE) node_modules/.bin/tsc --project .

# Each file is a process, which without the cache would strip and compile the stand-ins' TypeScript again.
test: export NODE_COMPILE_CACHE := $(CURDIR)/_out/compile-cache
test: binary ## Run the tests that need only npm and a C compiler
	@build/require setpriv
	@$(call TESTS,$(TEST_MINUTES)) test/main.ts

e2e: extension ## Run the lives on the binary, and the tests that need root and the peers of test/peers/
	@LIVES_ON_BINARY=1 $(call TESTS,$(TEST_MINUTES)) test/main.ts lives
	@$(call TESTS,$(E2E_MINUTES)) --test --test-reporter=spec --test-timeout=900000 --test-concurrency=1 \
		'test/e2e/*.test.ts'

accept: packages ## Take nodes through their lives on a real Talos in QEMU: KERNEL= INITRAMFS=, or IMAGE= [KUBERNETES=] [ONLY=]
	@$(NODE) test/accept/main.ts --check
	@$(MAKE) --no-print-directory $(if $(EXTENSION)$(IMAGE),binary,extension ARCHES=amd64)
	@$(NODE) test/accept/main.ts

simulate: proto ## Run the agent through random lives of a node [RUNS=1000] [SEED=1]
	@RUNS=$(RUNS) SEED=$(SEED) $(NODE) test/simulation/main.ts

bench: binary ## Measure the binary beside qemu-ga and open-vm-tools (needs the peers)
	@$(NODE) test/bench/bench.ts

clean: ## Remove everything that was built or fetched
	rm -rf _out dist node_modules agent/src/talos/gen

# shellcheck shell=bash
# What every script needs: the checkout, the cache, messages and the build of devstack.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${DEVSTACK_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/devstack-build}
mkdir -p "$cache"

# Builds run inside $(...), where a failure must end the script too. macOS's bash 3 lacks the option.
shopt -s inherit_errexit 2>/dev/null || true

# The same flags everywhere, so that builds, tests and linters share compiled packages.
# scripts/lint runs go vet, so go test need not analyse every dependency again.
go_flags="-trimpath -vet=off${GOFLAGS:+ $GOFLAGS}"
with_go_flags() { CGO_ENABLED=0 GOFLAGS=$go_flags "$@"; }

# The compiler and vet are quicker with fewer garbage collections. Not for commands that start devstack or an engine.
go_gc=${GOGC:-300}
run_go() { GOGC=$go_gc with_go_flags go "$@"; }

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$*"
  exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

require_go() {
  has go || die "Go is not installed. Get Go 1.26 or later from https://go.dev/dl/ and run this again."
}

# build_devstack FILE
build_devstack() {
  require_go
  run_go -C "$repo" build -o "$1" ./cmd/devstack
}

# published_images_available DEVSTACK: is there an engine that has, or can pull, the node image that DEVSTACK would use?
published_images_available() {
  local image
  has docker && docker version >/dev/null 2>&1 || return 1
  image=${DEVSTACK_NODE_IMAGE:-$("$1" version | sed -n 's/^default node image //p')}
  docker image inspect "$image" >/dev/null 2>&1 || docker pull "$image" >&2
}

announce_testbed() {
  say "no container engine here can get the published images, so this uses the test bed.
  What is missing of this will be installed, which at first takes about 20 minutes:
    - the Debian packages runc, iptables, iproute2 and mmdebstrap
    - in $cache: a Docker engine, Kubernetes, and images built from source
  See docs/testing.md."
}

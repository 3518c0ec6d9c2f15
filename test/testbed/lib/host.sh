# shellcheck shell=bash disable=SC2154 # scripts/testbed sets repo, cache and testbed.
# What the test bed needs of the machine, and the cache of what it builds.

require_supported_host() {
  if [[ $(uname -sm) != 'Linux x86_64' ]] || ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
    die "the test bed runs on Debian 12 for amd64 only. Elsewhere, install Docker and use the published images."
  fi
  [[ $EUID == 0 ]] || die "the test bed starts a container engine, which needs root. Run this as root."
}

install_host_packages() {
  local need missing=()
  for need in runc:runc iptables:iptables ip:iproute2 mmdebstrap:mmdebstrap; do
    has "${need%:*}" || missing+=("${need#*:}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
  say "installing Debian packages: $*"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# The machine's own Debian mirror, so that none is named here.
debian_mirror() {
  local uri
  # shellcheck disable=SC2016 # apt expands it
  uri=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
  [[ -n $uri ]] || die "apt has no source for Debian 12 (bookworm). Add one and run this again."
  echo "$uri"
}

# key_of INPUT...: a short hash of the inputs. An input is a file or folder of the test bed (its content counts),
# a shell function (its text counts) or a plain word.
key_of() {
  local input
  for input; do
    if [[ $input == "$testbed"/* ]]; then
      (cd "$testbed" && find "${input#"$testbed"/}" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum)
    else
      declare -f -- "$input" || echo "$input"
    fi
  done | sha256sum | cut -c1-12
}

# cached NAME KEY BUILDER ARG...: prints the folder that `BUILDER FOLDER ARG...` filled, building it if need be.
# The folder appears only once it is whole, so an interrupted build is never taken for a finished one.
cached() {
  local name=$1 dir=$cache/$1-$2 builder=$3 started=$SECONDS
  shift 3
  if [[ ! -d $dir ]]; then
    say "building $name"
    rm -rf --one-file-system "$dir.partial"
    mkdir "$dir.partial"
    "$builder" "$dir.partial" "$@" >&2
    mv "$dir.partial" "$dir"
    say "built $name in $((SECONDS - started)) s"
  fi
  echo "$dir"
}

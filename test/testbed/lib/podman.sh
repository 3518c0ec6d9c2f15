# shellcheck shell=bash disable=SC2154 # scripts/testbed sets cache, and engine.sh run.
# Debian 12's Podman, with no images, in a network namespace of its own.

unpack_podman() {
  local deb
  apt-get update -qq
  (cd "$1" && apt-get -qq -o APT::Sandbox::User=root download podman conmon netavark aardvark-dns)
  for deb in "$1"/*.deb; do dpkg -x "$deb" "$1" && rm "$deb"; done
}

# Prints the folder that has the command.
start_podman() {
  local programs home=$run/podman
  if ! dpkg -s libgpgme11 libsubid4 libglib2.0-0 libdevmapper1.02.1 >/dev/null 2>&1; then
    install_packages libgpgme11 libsubid4 libglib2.0-0 libdevmapper1.02.1
  fi
  programs=$(cached podman "$(key_of unpack_podman)" unpack_podman)
  if [[ ! -x $home/bin/podman ]]; then
    new_namespace "$run/net-podman"
    mkdir -p "$home"/{bin,networks,.config/containers}
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$home/.config/containers/policy.json"
    printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$home/registries.conf"
    printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "%s"\n' "$cache/spare/podman" "$home/run" >"$home/storage.conf"
    cat >"$home/containers.conf" <<EOF
[containers]
# Raising a limit takes a capability that sandboxed machines lack.
default_ulimits = ["nofile=20000:20000", "nproc=32768:32768"]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "$home/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "$home/tmp"
conmon_path = ["$programs/usr/bin/conmon"]
helper_binaries_dir = ["$programs/usr/lib/podman"]
EOF
    cat >"$home/bin/podman" <<EOF
#!/bin/sh
HOME=$home CONTAINERS_CONF=$home/containers.conf CONTAINERS_STORAGE_CONF=$home/storage.conf \\
  CONTAINERS_REGISTRIES_CONF=$home/registries.conf exec "$programs/usr/bin/podman" "\$@"
EOF
    chmod +x "$home/bin/podman"
  fi
  echo "$home/bin"
}

stop_podman() {
  [[ -x $run/podman/bin/podman ]] || return 0
  nsenter --net="$run/net-podman" "$run/podman/bin/podman" rm --all --force --time 0 >/dev/null || true
  # Podman makes these whatever it is told. Only empty ones go, so another Podman on the machine loses nothing.
  find /sys/fs/cgroup/{,*/}libpod_parent /run/containers -depth -type d -delete 2>/dev/null || true
}

# shellcheck shell=bash disable=SC2154 # scripts/testbed sets cache.
# A Docker engine in a network namespace that has loopback and no route out.

# Short, because a socket's path is limited to about 100 bytes. One per cache, because each has its own data root.
run=/run/devstack-testbed/$(key_of "$cache" | cut -c1-6)
netns=$run/net
cgroup_parent=devstack-testbed-${run##*/}

# use_engine NAME
use_engine() {
  export DOCKER_HOST=unix://$run/$1.sock
  unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
}

# Debian 12's own Docker asks for every capability, which sandboxed machines cannot give. Debian 13's asks for those
# it has, and runs on Debian 12. It is unpacked, not installed, through an apt state of its own.
unpack_engine() {
  local out=$1 apt=$1/apt mirror deb
  mirror=$(debian_mirror)
  mkdir -p "$apt"/{lists/partial,cache,parts}
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/parts"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o Dir::State::status=/dev/null
    -o APT::Sandbox::User=root)
  apt-get "${options[@]}" update
  (cd "$apt" && apt-get "${options[@]}" download docker.io docker-cli containerd)
  for deb in "$apt"/*.deb; do dpkg -x "$deb" "$out"; done
  rm -r "$apt"
  mkdir "$out/client"
  mv "$out/usr/bin/docker" "$out/client/"
}

# engine_pid [NAME]: prints the process ID if that engine runs. A pid file can outlive its process, and the number be used again.
engine_pid() {
  local pid name=${1:-docker}
  pid=$(cat "$run/$name.pid" 2>/dev/null) && grep -qsF "$run/$name.json" "/proc/$pid/cmdline" && echo "$pid"
}

new_namespace() {
  mountpoint -q "$1" && return
  touch "$1"
  unshare --net="$1" ip link set lo up
}

start_engine() {
  engine_programs=$(cached engine "$(key_of unpack_engine)" unpack_engine)
  has docker || PATH=$PATH:$engine_programs/client
  use_engine docker
  engine_pid >/dev/null && return
  stop_engine
  mkdir -p "$run"
  start_dockerd docker "$netns" "$cache/docker" false
}

# A second Docker, with no images, that keeps them in containerd's store.
start_containerd_store() {
  use_engine store
  engine_pid store >/dev/null || start_dockerd store "$run/net-store" "$cache/spare/store" true
}

# start_dockerd NAME NAMESPACE DATA_ROOT CONTAINERD_STORE
start_dockerd() {
  local name=$1 log=$cache/$1.log
  say "starting the engine $name"
  new_namespace "$2"
  cat >"$run/$name.json" <<EOF
{
  "hosts": ["$DOCKER_HOST"],
  "data-root": "$3",
  "exec-root": "$run/$name",
  "pidfile": "$run/$name.pid",
  "cgroup-parent": "/$cgroup_parent",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "features": {"containerd-snapshotter": $4},
  "dns": ["127.0.0.1"]
}
EOF
  PATH=$engine_programs/usr/sbin:$engine_programs/usr/bin:$PATH setsid --fork nsenter --net="$2" \
    dockerd --config-file "$run/$name.json" </dev/null >"$log" 2>&1 9>&-

  local deadline=$((SECONDS + 90))
  until timeout 10 docker version >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "the engine did not start. The end of $log:"$'\n'"$(tail -n 20 "$log")"
    sleep 0.2
  done
}

# Also clears what a killed engine left: its processes are those in the test bed's own namespace and cgroup.
stop_engine() {
  local pid name
  stop_podman
  for name in store docker; do
    pid=$(engine_pid "$name") || continue
    kill "$pid"
    timeout 60 tail --sleep-interval=0.1 --pid="$pid" -f /dev/null || say "the engine $name ignored the request to stop"
  done
  for pid in $(leftover_pids); do kill -KILL "$pid" 2>/dev/null || true; done
  findmnt --raw --noheadings --output TARGET | { grep -F -e "$run/" -e "$cache/docker" -e "$cache/spare/" || true; } | sort -r |
    xargs --no-run-if-empty --delimiter='\n' umount --lazy
  rm -rf --one-file-system "$run" "$cache/spare"
  rmdir "${run%/*}" 2>/dev/null || true
  find /sys/fs/cgroup/{,*/}"$cgroup_parent" -depth -type d -delete 2>/dev/null || true
}

leftover_pids() {
  find /sys/fs/cgroup/{,*/}"$cgroup_parent" -name cgroup.procs -exec cat {} + 2>/dev/null || true
  local process namespace
  for namespace in "$run"/net*; do
    mountpoint -q "$namespace" || continue
    for process in /proc/[0-9]*; do
      # Commands that users run in the namespace are theirs to end.
      if [[ $process/ns/net -ef $namespace && $(readlink "$process/exe") =~ ^"$cache"/(engine|podman)- ]]; then
        echo "${process#/proc/}"
      fi
    done
  done
}

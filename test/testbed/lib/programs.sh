# shellcheck shell=bash disable=SC2154 # scripts/testbed sets repo, cache and testbed.
# The programs that go into the images. Each function prints the folder that holds them.

# go_build OUT MODULE FLAG...: builds the tools of a module under programs/.
go_build() {
  local out=$1 module=$2
  shift 2
  require_go
  run_go -C "$testbed/programs/$module" build -ldflags '-s -w' "$@" -o "$out/" tool
}

# programs MODULE
programs() {
  local flags=()
  [[ $1 != containerd ]] || flags=(-tags 'no_btrfs no_devmapper no_zfs no_aufs')
  cached "$1" "$(key_of go_build "$testbed/programs/$1" "${flags[*]}")" go_build "$1" "${flags[@]}"
}

flannel_programs() { cached flannel "$(key_of build_flannel "$testbed/programs/flannel")" build_flannel; }

# One of flannel's backends is written in C. The image's shell brings the C library.
build_flannel() {
  require_go
  CGO_ENABLED=1 GOFLAGS=$go_flags go -C "$testbed/programs/flannel" build -ldflags '-s -w' -o "$1/" tool
}

cert_manager_version() { module_version certmanager github.com/cert-manager/cert-manager; }

cert_manager_chart() { cached cert-manager-chart "$(key_of build_cert_manager_chart "$(cert_manager_version)")" build_cert_manager_chart; }

# The module has the chart, without the version that a release gives it.
build_cert_manager_chart() {
  local module
  module=$(go -C "$testbed/programs/certmanager" list -m -f '{{.Dir}}' github.com/cert-manager/cert-manager)
  cp -r --no-preserve=mode "$module/deploy/charts/cert-manager/." "$1"
  sed -i "s/v0\.0\.0/$(cert_manager_version)/" "$1/Chart.yaml"
}

# module_version MODULE PATH: the version of PATH that the module's go.mod requires.
module_version() {
  awk -v path="$2" '$1 == path && $2 ~ /^v/ { print $2 }' "$testbed/programs/$1/go.mod"
}

# kubernetes_programs MINOR: also holds the file `version`, and kubectl alone under client/.
kubernetes_programs() {
  local -A packaged=([1.31]=1.31.4 [1.32]=1.32.3 [1.34]=1.34.3)
  case $1 in
    1.37) cached kubernetes-1.37 "$(key_of build_kubernetes go_build "$testbed/programs/kubernetes")" build_kubernetes ;;
    *) cached "kubernetes-$1" "$(key_of install_kubernetes "${packaged[$1]}")" install_kubernetes "${packaged[$1]}" ;;
  esac
}

# A packaged Kubernetes takes seconds, where building one takes minutes.
install_kubernetes() {
  local out=$1 version=$2
  has micromamba || die "micromamba is not installed, and Kubernetes $version comes from conda-forge through it." \
    "Install it, or set TESTBED_KUBERNETES=1.37 to build Kubernetes from source."
  micromamba create --quiet --yes --prefix "$out/env" --override-channels --channel conda-forge \
    "kubernetes-server=$version" "kubernetes-client=$version"
  cp -L "$out"/env/bin/{kube-apiserver,kube-controller-manager,kube-scheduler,kube-proxy,kubelet,kubeadm,kubectl} "$out/"
  rm -r "$out/env"
  echo "v$version" >"$out/version"
  mkdir "$out/client" && ln "$out/kubectl" "$out/client/"
}

build_kubernetes() {
  local out=$1 version major minor package=k8s.io/component-base/version
  version=$(module_version kubernetes k8s.io/kubernetes)
  IFS=. read -r major minor _ <<<"${version#v}"
  go_build "$out" kubernetes \
    -ldflags "-s -w -X $package.gitVersion=$version -X $package.gitMajor=$major -X $package.gitMinor=$minor"
  echo "$version" >"$out/version"
  mkdir "$out/client" && ln "$out/kubectl" "$out/client/"
}

# The build of this checkout. Go's own cache makes it quick when nothing changed.
checkout_build() {
  local dir
  dir=$cache/checkout-$(key_of "$repo")
  build_devstack "$dir/devstack" >&2
  echo "$dir"
}

bootstrap_debian() {
  local mirror
  mirror=$(debian_mirror)
  mmdebstrap --quiet --variant=minbase --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --include=systemd,iptables,nftables,iproute2,conntrack,ethtool,kmod,procps,libseccomp2,runc \
    --include=busybox,curl,bind9-dnsutils,jq,pigz \
    bookworm "$1/root" "deb $mirror bookworm main"
}

# A minimal Debian under root/: the node's system, and the source of other images' shells and libraries.
debian_system() { cached debian "$(key_of bootstrap_debian)" bootstrap_debian; }

# shellcheck shell=bash
# How scripts/demo and scripts/test find gRPC on any system. macOS has Bash 3.2.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

oldest_grpc=1.51
arguments=("$@")

# has_version TOOL OLDEST
has_version() {
  has "$1" && printf '%s\n' "$2" "$("$1" --version | grep -Eom1 '[0-9][0-9.]+')" | sort -CV
}

# Prints what the build needs and this system lacks.
missing() {
  local tool
  for tool in "${CXX:-c++}" pkg-config protoc grpc_cpp_plugin openssl; do
    has "$tool" || printf '%s, ' "$tool"
  done
  has_version cmake 3.21 || printf 'CMake 3.21 or later, '
  has_version ninja 1.11 || printf 'Ninja 1.11 or later, '
  pkg-config --atleast-version=$oldest_grpc grpc++ 2>/dev/null ||
    printf 'gRPC %s or later, ' $oldest_grpc
  pkg-config --exists gmock 2>/dev/null || printf 'GoogleMock, '
}

# Debian 12 and Ubuntu 24.04 have a gRPC that is new enough. Ubuntu 22.04 has not.
apt_has_grpc() {
  has apt-get && { ((EUID == 0)) || has sudo; } && apt_get update || return 1
  local offer
  offer=$(LC_ALL=C apt-cache policy libgrpc++-dev | sed -n 's/^ *Candidate: \([0-9]\)/\1/p')
  [[ -n $offer ]] && dpkg --compare-versions "$offer" ge $oldest_grpc
}

# Runs this script again, in the environment that environment.yml describes.
run_in_conda() {
  local prefix run=(run)
  prefix=$cache/environment-$(cksum <environment.yml | cut -d' ' -f1)
  if [[ ! -e $prefix/.complete ]]; then
    step "Installing gRPC and a compiler from conda-forge, in $prefix"
    rm -rf "$prefix"
    "$1" env create -q -y -p "$prefix" -f environment.yml >&2
    touch "$prefix/.complete"
  fi
  [[ $1 != conda ]] || run+=(--no-capture-output)
  GRPC_RETRY_IN_CONDA=1 exec "$1" "${run[@]}" -p "$prefix" "$script" ${arguments[@]+"${arguments[@]}"}
}

install_what_is_missing() {
  local lacks conda
  lacks=$(missing)
  [[ -n $lacks ]] || return 0
  [[ -z ${GRPC_RETRY_IN_CONDA:-} ]] || die "the environment in $CONDA_PREFIX lacks ${lacks%, }"
  if apt_has_grpc; then
    need "${debian_grpc[@]}" ccache cmake ninja-build
    lacks=$(missing)
    [[ -n $lacks ]] || return 0
  fi
  for conda in micromamba mamba conda; do
    if has $conda; then run_in_conda $conda; fi
  done
  die "this system lacks ${lacks%, }.
Install those with your package manager, with their development files. Or install
micromamba (https://mamba.readthedocs.io), and this script will fetch them all from
conda-forge, without root."
}

# Configures the build that the demo and the tests share, and sets `folder` to it.
configure_default() {
  install_what_is_missing
  folder=build/default
  toolchain=(-G Ninja)
  if [[ -n ${CONDA_PREFIX:-} && $(command -v grpc_cpp_plugin) == "$CONDA_PREFIX"/* ]]; then
    folder=build/conda-${CONDA_PREFIX##*/}
    toolchain+=("-DCMAKE_PREFIX_PATH=$CONDA_PREFIX")
    # On Linux, conda-forge's compiler has these only under other names.
    has ar || toolchain+=("-DCMAKE_AR=$(command -v gcc-ar)" "-DCMAKE_RANLIB=$(command -v gcc-ranlib)")
  fi
  local flags=
  # A newer Abseil that was built without assertions links only with code that has none.
  if pkg-config --max-version=20220623.9 absl_base; then flags=-UNDEBUG; fi
  # A compiler that we have not tried may have a warning that we have not met.
  [[ -n ${GRPC_RETRY_STRICT:-} ]] || flags+=" -Wno-error"
  configure "$folder" "$flags" "${joined[@]}"
}

# Tells the tests of the servers that can be had. They skip what needs any other.
use_any_servers() {
  if [[ $folder == build/default ]] && grep -qsx VERSION_CODENAME=bookworm /etc/os-release &&
    has apt-get && { ((EUID == 0)) || sudo -n true 2>/dev/null; }; then
    use_servers
    return
  fi
  local pair
  for pair in ETCD:etcd NGINX:nginx HAPROXY:haproxy; do
    if has "${pair#*:}"; then
      export "GRPC_RETRY_${pair%:*}=$(command -v "${pair#*:}")"
    else
      echo "${pair#*:} is not installed, so the tests that use it are skipped." >&2
    fi
  done
}

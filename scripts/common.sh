# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root.
set -euo pipefail
unset CDPATH
script=$(cd "$(dirname "$0")" && pwd)/${0##*/}
cores=$(nproc 2>/dev/null || sysctl -n hw.ncpu)
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads and builds go here. It is always safe to delete.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/grpc-retry
mkdir -p "$cache"

# What ccache needs to accept a precompiled header, and to serve every checkout.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros

debian_grpc=(g++ pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc
  libgmock-dev libbenchmark-dev openssl)

die() {
  echo "$0: $*" >&2
  exit 1
}

# Prints the script's opening comment, and exits.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$script" >&2
  exit "${1:-2}"
}
[[ ${1:-} != --help ]] || usage 0

has() { command -v "$1" >/dev/null; }

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS" >&2; }

apt_get() {
  has apt-get || die "this script needs Debian 12; scripts/demo and scripts/test do not"
  local as_root=(env)
  ((EUID == 0)) || as_root=(sudo env)
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}

# Installs those of the named Debian packages that are missing.
need() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  step "Installing ${missing[*]}"
  apt_get update
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# unpack PACKAGE FILE: prints the path of a file of a Debian package. Installing
# a server's package would start a service, so this only unpacks it.
unpack() {
  local home=$cache/$1 folder
  if [[ ! -e $home/$2 ]]; then
    apt_get update
    folder=$(mktemp -d "$home.XXXXXX")
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1" >&2)
    dpkg -x "$folder/$1"_*.deb "$folder"
    mv -T "$folder" "$home"
  fi
  echo "$home/$2"
}

# download FOLDER TYPE ARGUMENT...: runs apt-get in FOLDER, on Debian's sources or
# on another architecture's packages, and leaves this system's lists alone. TYPE
# starts a line of sources.list.
download() {
  local options=(-qq -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o "APT::Sandbox::User=$(id -un)"
    -o APT::Architectures::=arm64)
  mkdir -p "$1/lists/partial"
  apt_get update
  apt-get indextargets --format "$2 \$(REPO_URI) bookworm main" \
    'Label: Debian' 'Codename: bookworm' | sort -u >"$1/sources.list"
  apt-get "${options[@]}" update >&2
  (cd "$1" && apt-get "${options[@]}" "${@:3}" >&2)
}

# unpack_source PACKAGE: prints the folder of a Debian source package, as its
# authors released it.
unpack_source() {
  local home=$cache/sources/$1 folder
  if [[ ! -d $home ]]; then
    mkdir -p "$cache/sources"
    folder=$(mktemp -d "$home.XXXXXX")
    download "$folder" deb-src source --download-only "$1"
    mkdir "$folder/tree"
    tar -xf "$folder"/*.orig.tar.?z -C "$folder/tree" --strip-components=1
    mv "$folder/tree" "$home"
    rm -r "$folder"
  fi
  echo "$home"
}

# Sets `grpc_source` to gRPC's source folder, and `from_source` to the CMake flags
# with which it builds its own Abseil and Protobuf.
# shellcheck disable=SC2034
use_grpc_source() {
  need cmake ninja-build g++ libssl-dev libc-ares-dev libre2-dev zlib1g-dev
  grpc_source=$(unpack_source grpc)
  # gRPC downloads this unless the folder exists. It does not build from it.
  mkdir -p "$grpc_source/third_party/opencensus-proto/src"
  local abseil protobuf
  abseil=$(unpack_source abseil)
  protobuf=$(unpack_source protobuf)
  from_source=("-DABSL_ROOT_DIR=$abseil" "-DPROTOBUF_ROOT_DIR=$protobuf"
    -DgRPC_{CARES,RE2,SSL,ZLIB}_PROVIDER=package
    -DgRPC_BUILD_GRPC_{CSHARP,NODE,OBJECTIVE_C,PHP,PYTHON,RUBY}_PLUGIN=OFF
    -DCMAKE_CXX_STANDARD=17 -DABSL_PROPAGATE_CXX_STD=ON)
}

# Tells the tests and benchmarks where etcd, nginx and HAProxy are.
use_servers() {
  GRPC_RETRY_ETCD=$(scripts/etcd)
  GRPC_RETRY_NGINX=$(unpack nginx usr/sbin/nginx)
  need liblua5.3-0 libopentracing-c-wrapper0 # HAProxy links these.
  GRPC_RETRY_HAPROXY=$(unpack haproxy usr/sbin/haproxy)
  export GRPC_RETRY_ETCD GRPC_RETRY_NGINX GRPC_RETRY_HAPROXY
}

# conda_env NAME PACKAGE...: installs conda-forge packages in $cache/NAME.
conda_env() {
  local prefix=$cache/$1
  shift
  [[ -e $prefix/.complete ]] && return
  has micromamba ||
    die "this needs micromamba, to install from conda-forge: $*"
  step "Installing $*"
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2
  touch "$prefix/.complete"
}

# Debian's Bazel, on Debian's gRPC.
debian_bazel() {
  need "${debian_grpc[@]}" bazel-bootstrap
  /usr/bin/bazel "$@"
}

# use_grpc VERSION: installs "debian" or a conda-forge version of
# gRPC, and sets `toolchain` to the CMake flags that select it.
use_grpc() {
  need ccache cmake ninja-build openssl
  toolchain=(-G Ninja)
  if [[ $1 == debian ]]; then
    need "${debian_grpc[@]}"
    return
  fi
  local packages=("libgrpc=$1" zlib pkg-config gxx_linux-64 gtest gmock benchmark)
  # OpenTelemetry's SDK was built with this gRPC.
  [[ $1 != 1.82 ]] || packages+=(libopentelemetry-cpp)
  conda_env "grpc-$1" "${packages[@]}"
  local prefix=$cache/grpc-$1
  toolchain+=("-DCMAKE_PREFIX_PATH=$prefix"
    "-DCMAKE_CXX_COMPILER=$prefix/bin/x86_64-conda-linux-gnu-g++"
    "-DPKG_CONFIG_EXECUTABLE=$prefix/bin/pkg-config")
}

# configure FOLDER "COMPILER FLAGS" [CMAKE FLAG...], after use_grpc. Abseil from
# conda-forge links only with NDEBUG.
configure() {
  cmake -S . -B "$1" "${toolchain[@]}" --log-level=WARNING \
    "-DCMAKE_CXX_COMPILER_LAUNCHER=$(command -v ccache || true)" \
    -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=-DNDEBUG -Werror $2" "${@:3}" >&2
}

# build FOLDER [TARGET...]. It prints only warnings and errors.
build() { ninja -C "$1" -j "$cores" --quiet "${@:2}" >&2; }

# run_tests FOLDER [PROGRAM...]. It prints only failures and a summary. Many
# tests only wait, so twice as many jobs as cores keep the cores busy.
run_tests() {
  local names=("${@:2}")
  ctest --test-dir "$1" -R "$(IFS='|' && echo "${names[*]:-.}")" -j "$((2 * cores))" \
    --output-on-failure --no-tests=error |
    grep -Ev '^ +Start +[0-9]+:| Passed +[0-9.]+ sec$'
}

# Compiles several files as one, which halves a cold build.
# shellcheck disable=SC2034
joined=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=32)

# The installed gRPC has no sanitizer, so Abseil's inline code must not think
# that it has. GCC's null checks break Abseil's constant expressions, and
# AddressSanitizer catches the same faults.
# shellcheck disable=SC2034
sanitizers="-g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute \
-U__SANITIZE_ADDRESS__ -DNDEBUG_SANITIZER"
# An installed Protobuf fills its containers without telling the sanitizer.
export ASAN_OPTIONS=detect_container_overflow=0

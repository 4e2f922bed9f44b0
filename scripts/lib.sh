# shellcheck shell=bash
# Shared by the scripts in this folder and by CI. Leaves the caller at the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

say() { echo "sandlot: $*" >&2; }

die() {
  say "$*"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  command -v dpkg-query >/dev/null || die "these scripts need Debian 12 or 13; install by hand: $*"
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  local apt=(apt-get -qq -y -o DPkg::Lock::Timeout=600 -o Acquire::Retries=3)
  # Lint, the tests and their rigs may all install at once, and an update does not wait its turn.
  {
    flock 8
    as_root "${apt[@]}" update || say "apt-get update failed; trying the package lists at hand"
    as_root env DEBIAN_FRONTEND=noninteractive "${apt[@]}" install --no-install-recommends \
      "${missing[@]}" >/dev/null
  } 8</etc/os-release
}

install_build_packages() {
  local boost=libboost-dev
  # Debian 12's default Boost, 1.74, has no JSON library.
  if grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=libboost1.81-dev; fi
  install_packages g++ cmake ninja-build ccache pkgconf "$boost" libcli11-dev libfmt-dev \
    libpython3-dev libseccomp-dev libspdlog-dev libssl-dev libtomlplusplus-dev libutfcpp-dev \
    libarchive-dev libsqlite3-dev libpcre2-dev libcurl4-openssl-dev libwslay-dev libzstd-dev \
    libpq-dev libpugixml-dev libyaml-cpp-dev libgtest-dev libgmock-dev \
    mmdebstrap debian-archive-keyring ca-certificates uidmap e2fsprogs
  install_npm # For the console.
}

install_npm() { command -v npm >/dev/null || install_packages nodejs npm; }

# Real clients of the APIs that we stand in for, and the Node that they need.
install_sdks() {
  if [[ ! -x build/node24/bin/node ]] && command -v micromamba >/dev/null; then
    say "installing Node 24 into build/node24"
    micromamba create --quiet --yes --prefix "$PWD/build/node24" --channel conda-forge nodejs=24 >&2
  fi
  [[ tests/sdk/node_modules/.package-lock.json -nt tests/sdk/package-lock.json ]] || (
    install_npm
    cd tests/sdk && npm ci --silent --ignore-scripts
  )
}

configure() { [[ -f build/build.ninja ]] || cmake -S . -B build -G Ninja >/dev/null; }

# build TARGET...
build() {
  configure
  # A compiler can need 1 GiB, so Ninja's default of two more than the cores is too many.
  cmake --build build --parallel "$(nproc)" --target "$@" >&2
}

# Under systemd, a login session may not make cgroups, but a scope with Delegate=yes may.
exec_delegated() {
  local scope=(systemd-run --quiet --scope -p Delegate=yes)
  ((EUID == 0)) || scope+=(--user)
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]] && "${scope[@]}" true 2>/dev/null; then
    exec "${scope[@]}" "$@"
  fi
  exec "$@"
}

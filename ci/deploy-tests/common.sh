# shellcheck shell=bash
# Sourced first by each test, which then runs in the checkout and has $scratch to itself.
set -euo pipefail
self=$(realpath "$0")
cd "$(dirname "$self")/../.."
# shellcheck source=ci/installers.sh
. ci/installers.sh
selftest=$(realpath --canonicalize-missing "${SELFTEST:-${CARGO_TARGET_DIR:-target}/debug/selftest}")
export policy=$PWD/ci/deploy-tests/policy.toml

if [ -z "${ISOLATED_IN:-}" ]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir "$scratch/bin" && ln -s "$selftest" "$scratch/bin/selftest"
else
  scratch=$ISOLATED_IN
fi
PATH=$scratch/bin:$PATH

ok() { echo "ok      ${self##*/}: $*"; }

fail() {
  tail --lines 15 "$scratch"/*.log "$scratch"/results/*.log >&2 2>/dev/null || true
  echo "FAILED  ${self##*/}: $*" >&2
  exit 1
}

skip() {
  [ "${CI:-}" != true ] || fail "$*"
  echo "skipped ${self##*/}: $*"
  exit 0
}

# tool NAME INSTALLER PACKAGE...: installs it, and puts it on the path.
tool() {
  provide "$@"
  [ -d "$tools/$1" ] || skip "$1 is not installed"
  PATH=$PATH:$tools/$1/bin
}

# exits STATUS COMMAND...: what it prints is kept for `said`.
exits() {
  local expected=$1 status=0
  shift
  "$@" >"$scratch/last.log" 2>&1 || status=$?
  [ "$status" = "$expected" ] || fail "$* ended with $status, not $expected"
}

said() { grep --quiet --extended-regexp -- "$1" "$scratch/last.log" || fail "expected to see: $1"; }

# main_job EXECUTABLE: the simulated node lets any user sample, so this needs no root.
main_job() {
  local sampling
  for sampling in off on; do
    exits 0 env SELFTEST_SIM=counters-open "$1" gpu --simulate --kernels-per-sec 10000 --pc-sampling "$sampling"
    said '^PASS \(simulated\)'
  done
  said 'pass +gpu.pc-sampling'
}

# prints TEXT COMMAND...
prints() { [ "$("${@:2}")" = "$1" ]; }

eventually() {
  local deadline=$((SECONDS + 120))
  until "$@" >"$scratch/last.log" 2>&1; do
    ((SECONDS < deadline)) || fail "it never held that: $*"
    sleep 0.3
  done
}

# Starts the test again with only loopback, mounts and a hostname of its own, and servers that die with it.
# With --with-the-nodes-pids it keeps the node's processes and cgroups in view, and must end its servers itself.
# shellcheck disable=SC2120
isolate() {
  local own_pids=(--pid --kill-child --mount-proc)
  (($# == 0)) || own_pids=()
  if [ -z "${ISOLATED_IN:-}" ]; then
    unshare --mount --net true 2>/dev/null || skip "private namespaces need root"
    has ip || skip "ip is not installed"
    ISOLATED_IN=$scratch SELFTEST=$selftest unshare --mount --net --uts --ipc "${own_pids[@]}" "$self"
    exit
  fi
  ip link set lo up
  (($#)) || mount -t tmpfs -o ro none /sys/fs/cgroup
}

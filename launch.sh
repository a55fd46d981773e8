#!/usr/bin/env bash
# ./launch.sh            set up for this machine's CPU, GPU or TPU, and run the demo
# ./launch.sh ARGS       set up, and run `slotjax ARGS`
# ./launch.sh test       set up, and run the tests
# ./launch.sh tpu NAME --zone=ZONE [--project=PROJECT] [--dry-run] -- ARGS
#                        copy this checkout to every worker of a TPU VM or slice, and train there
#
# PYTHON chooses the interpreter, SLOTJAX_VENV the environment's folder, and SLOTJAX_ACCELERATOR
# (cpu, cuda12, cuda13 or tpu) the build of JAX.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=${SLOTJAX_VENV:-$root/.venv}

fail() { echo "$*" >&2; exit 1; }

find_python() {
  local python
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then echo "$python"; return; fi
  done
  fail "slotjax needs Python 3.11 or newer. Install it, or name it in PYTHON."
}

find_accelerator() {
  local chips device driver
  [[ ${JAX_PLATFORMS:-} == cpu ]] && { echo cpu; return; }
  chips=$(grep '^_TPU_CHIPS' "$root/slotjax/runtime.py" | grep -oE '0x[0-9a-f]+')
  for device in /sys/bus/pci/devices/*; do
    if grep -qsx 0x1ae0 "$device/vendor" && grep -qsxF "$chips" "$device/device"; then
      echo tpu; return
    fi
  done
  if driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) && [[ $driver =~ ^[0-9]+ ]]; then
    if ((BASH_REMATCH[0] >= 580)); then echo cuda13; else echo cuda12; fi
  else
    echo cpu
  fi
}

set_up() {
  local accelerator wanted python
  accelerator=${SLOTJAX_ACCELERATOR:-$(find_accelerator)}
  wanted="$root $accelerator $(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)"
  [[ $(cat "$venv/.installed" 2>/dev/null) == "$wanted" ]] && return
  echo "Installing slotjax for $accelerator into $venv ..." >&2
  if [[ ! -x $venv/bin/uv ]]; then
    python=$(find_python)
    "$python" -m venv "$venv" >&2 || fail "$python cannot make an environment. On Debian or Ubuntu, install python3-venv."
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check uv >&2 ||
      fail "Could not install from PyPI. Check the network."
  fi
  local install=("$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --compile-bytecode)
  local packages=(--requirement "$root/requirements.lock" --editable "$root")
  # The lock fixes the version of JAX, and JAX that of its plug-in.
  [[ $accelerator == cpu ]] || packages+=("jax[$accelerator]")
  "${install[@]}" "${packages[@]}" >&2 || fail "The installation failed. Check the network, and run this again."
  echo "$wanted" >"$venv/.installed"
}

# Each word in single quotes, which any remote shell reads back whole.
quoted() {
  local word quote="'\\''"
  for word in "$@"; do printf "'%s' " "${word//\'/$quote}"; done
}

on_tpu() {
  local name=${1:-} dry_run='' place=() usage="Usage: ./launch.sh tpu NAME --zone=ZONE [--project=PROJECT] [--dry-run] -- ARGS"
  [[ -n $name && $name != -* ]] || fail "$usage"
  shift
  while [[ $# -gt 0 && $1 != -- ]]; do
    case $1 in
      --zone=* | --project=*) place+=("$1") ;;
      --dry-run) dry_run=1 ;;
      *) fail "Unknown option $1. $usage" ;;
    esac
    shift
  done
  [[ $# -gt 1 && ${place[*]:-} == *--zone=* ]] || fail "$usage"
  shift
  [[ -n $dry_run ]] || command -v gcloud >/dev/null || fail "gcloud is not installed. See https://cloud.google.com/sdk."

  run() { if [[ -n $dry_run ]]; then quoted "$@"; echo; else "$@"; fi; }
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  local archive=$scratch/slotjax.tar.gz
  [[ -z $dry_run ]] || archive=slotjax.tar.gz
  run tar -czf "$archive" -C "$root" --exclude=__pycache__ \
    README.md pyproject.toml requirements.lock launch.sh slotjax configs tfds_builders
  run gcloud compute tpus tpu-vm scp "$archive" "$name:slotjax.tar.gz" "${place[@]}" --worker=all
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" --worker=all \
    --command="mkdir -p slotjax && tar -xzf slotjax.tar.gz -C slotjax && cd slotjax && ./launch.sh $(quoted "$@")--distributed"
}

case ${1:-} in
  tpu) shift; on_tpu "$@" ;;
  test) shift; set_up; cd "$root"; exec "$venv/bin/python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@" ;;
  *) set_up; exec "$venv/bin/python" -m slotjax.main "${@:-demo}" ;;
esac

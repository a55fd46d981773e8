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

# The system's Python only fetches uv, which finds the Python that slotjax needs, or downloads it.
make_environment() (
  local tools python=${PYTHON:-$(<"$root/.python-version")}
  tools=$(mktemp -d)
  trap 'rm -rf "$tools"' EXIT
  python3 -m venv "$tools" || fail "python3 cannot make an environment. On Debian or Ubuntu, install python3-venv."
  "$tools/bin/python" -m pip install --quiet --disable-pip-version-check uv ||
    fail "Could not install from PyPI. Check the network."
  [[ -x $venv/bin/python ]] || "$tools/bin/uv" venv --quiet --no-project --allow-existing --python "$python" "$venv" ||
    fail "Could not find or download Python $python. Install it, or name it in PYTHON."
  "$tools/bin/uv" pip install --quiet --python "$venv/bin/python" uv
)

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
  local accelerator wanted
  accelerator=${SLOTJAX_ACCELERATOR:-$(find_accelerator)}
  wanted="$root $accelerator $(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)"
  [[ $(cat "$venv/.installed" 2>/dev/null) == "$wanted" ]] && return
  echo "Installing slotjax for $accelerator into $venv ..." >&2
  [[ -x $venv/bin/uv ]] || make_environment >&2 || exit
  local install=("$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --compile-bytecode)
  local packages=(--requirement "$root/requirements.lock" --editable "$root")
  # The lock fixes the version of JAX, and JAX that of its plug-in.
  [[ $accelerator == cpu ]] || packages+=("jax[$accelerator]")
  "${install[@]}" "${packages[@]}" >&2 ||
    fail "The installation failed. Check the network, or remove $venv if its Python is not $(<"$root/.python-version")."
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
    .python-version README.md pyproject.toml requirements.lock launch.sh slotjax configs tfds_builders
  run gcloud compute tpus tpu-vm scp "$archive" "$name:slotjax.tar.gz" "${place[@]}" --worker=all
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" --worker=all \
    --command="mkdir -p slotjax && tar -xzf slotjax.tar.gz -C slotjax && cd slotjax && ./launch.sh $(quoted "$@")--distributed"
}

case ${1:-} in
  tpu) shift; on_tpu "$@" ;;
  test) shift; set_up; cd "$root"; exec "$venv/bin/python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder "$@" ;;
  *) set_up; exec "$venv/bin/python" -m slotjax.main "${@:-demo}" ;;
esac

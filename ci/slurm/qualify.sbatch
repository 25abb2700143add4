#!/usr/bin/env bash
#SBATCH --job-name=selftest
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=20
#SBATCH --no-kill
#SBATCH --no-requeue
# Qualifies each node of the allocation, and ends as `selftest fleet` does for them.
# Usage: sbatch --nodelist NODES qualify.sbatch RESULTS [OPTIONS OF QUALIFY]
# RESULTS is a folder that the nodes share. Each node also keeps its verdict in $SELFTEST_STATE, for health-check.
set -euo pipefail
(($#)) || { echo "Usage: sbatch qualify.sbatch RESULTS [OPTIONS OF QUALIFY]" >&2 && exit 2; }
results=$1
shift
mkdir -p "$results"

nodes=$(scontrol show hostnames)
reports=()
for node in $nodes; do
  reports+=("$results/$node.jsonl")
  : >"$results/$node.jsonl" # An earlier pass must not answer for a node that says nothing now.
done

# A file for each node, because srun cuts long lines and would mix the pieces. Slurm's name for a node need not be its
# hostname. One node's failure must not stop the others, so the verdict is left to fleet.
# shellcheck disable=SC2016
srun --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=0 --wait=0 \
  --output="$results/%N.jsonl" --error="$results/%N.log" \
  sh -c 'SELFTEST_NODE_NAME=$SLURMD_NODENAME exec selftest qualify "$@"' sh \
  --json-line --out "${SELFTEST_STATE:-/var/lib/selftest}" "$@" || true

selftest fleet "${reports[@]}" --expect <(echo "$nodes")

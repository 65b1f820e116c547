#!/bin/bash
# A sweep as a Slurm array. The array must count from 0, and --out must be on shared storage:
#   sbatch --array=0-7 examples/sweep.slurm backfed-robust --out runs/robust
# Each task asks for one GPU and uses all that it gets. On CPUs, give sbatch --gpus=0.
# Add --exclusive if the sweep has timed cells. Submitting it again continues the sweep.
#SBATCH --job-name=fedsiege
#SBATCH --cpus-per-task=4
#SBATCH --gpus=1
#SBATCH --mem=16G
#SBATCH --time=12:00:00
#SBATCH --requeue

set -eu
if [ "$SLURM_ARRAY_TASK_MIN" != 0 ] || [ $((SLURM_ARRAY_TASK_MAX + 1)) != "$SLURM_ARRAY_TASK_COUNT" ]; then
  echo "error: give the whole array, as in --array=0-7. Finished cells are skipped." >&2
  exit 2
fi
if [ "${SLURM_GPUS_ON_NODE:-0}" -gt 0 ]; then
  set -- --gpus "$(seq -s , 0 $((SLURM_GPUS_ON_NODE - 1)))" "$@"
fi
exec fedsiege sweep "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"

#!/usr/bin/env bash
# From the project's folder: sbatch examples/slurm.sbatch examples/edge_lvl/ppa_pretrain.sh --strategy zero2
# Slurm's SIGTERM makes the run save a checkpoint, and submitting the same command again resumes it.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@300
set -euo pipefail
export PATH="$PWD/.venv/bin:$PATH" NNODES="$SLURM_NNODES"
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export MASTER_ADDR
srun --kill-on-bad-exit=1 bash -c 'NODE_RANK=$SLURM_NODEID exec "$@"' node "$@"

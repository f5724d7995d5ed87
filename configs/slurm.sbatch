#!/usr/bin/env bash
# Trains under Slurm, and goes back into the queue when it is preempted or runs out of time:
#
#     sbatch configs/slurm.sbatch [run.toml [--set KEY=VALUE]...]
#
# Each start resumes from the newest checkpoint. `cairn` must be on the PATH. See docs/clusters.md.
# With no config it runs configs/local_disks.toml, which saves to the nodes' own disks between its durable checkpoints.
#
#SBATCH --job-name=cairn
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Warns the ranks, not this script, 300 s before the time limit. Allow for a step and a save.
#SBATCH --signal=USR1@300
set -u
(($# > 0)) || set -- configs/local_disks.toml

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=${MASTER_PORT:-$((20000 + SLURM_JOB_ID % 10000))}

# This script gets SIGTERM only when Slurm is ending the job, to cancel it or to requeue it by itself.
slurm_decides=false
trap 'slurm_decides=true' TERM

# Not every cluster binds a task to its cores, and each rank would then take all of the node's.
cpus=${SLURM_CPUS_PER_TASK:-1}
set -- --set train.threads="$cpus" "$@"

# Each rank is a task, with no torchrun between: it would hide status 75, and cut a long save short.
# Ranks end each other after a failure, so srun kills only those that are left a minute after the first.
srun --cpus-per-task="$cpus" --kill-on-bad-exit=0 --wait=60 bash -c \
  'RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS exec cairn train "$@"' rank "$@"
status=$?

# 75: a signal stopped the run, and its last step is saved. After a failure, a requeue might only fail again.
if ((status == 75)) && ! $slurm_decides; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

#!/bin/bash
# One fold for each task of a SLURM array, in a container. Data and runs go to the current folder.
#
#   sbatch scripts/folds.sbatch mnorm.sif model=manifoldnet-bn data=mnist-10-15
#   sbatch --array=0-2 scripts/folds.sbatch mnorm:latest
#
# An image named *.sif runs under Apptainer, and any other under Docker. A task that is
# pre-empted or runs out of time is requeued, and continues from its checkpoint.
#
#SBATCH --job-name=mnorm
#SBATCH --array=0-9
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -euo pipefail

image=${1:?usage: sbatch folds.sbatch IMAGE [key=value ...]}
shift
threads="OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}"

if [[ $image == *.sif ]]; then
    container=(apptainer run --nv --bind "$PWD:/work" --pwd /work --env "$threads")
else
    container=(docker run --rm --user "$(id -u):$(id -g)" --read-only --tmpfs /tmp
        --volume "$PWD:/work" --env "$threads" --env WANDB_API_KEY)
    # Docker's daemon is outside the job, so it is told which of the node's GPUs are the job's.
    if [[ -n ${SLURM_JOB_GPUS:-} ]]; then
        container+=(--gpus "\"device=$SLURM_JOB_GPUS\"")
    fi
fi

# In the background, because the shell runs no trap while it waits for a foreground command.
"${container[@]}" "$image" train "$@" "fold=$SLURM_ARRAY_TASK_ID" &
training=$!
trap 'kill "$training"; wait "$training" || scontrol requeue "$SLURM_JOB_ID"; exit' USR1
wait "$training"

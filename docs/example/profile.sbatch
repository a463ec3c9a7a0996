#!/bin/bash
#SBATCH --job-name=profile
#SBATCH --ntasks=4
#SBATCH --time=00:30:00
# usage: sbatch profile.sbatch ./a.out ARGUMENTS...
# Load your MPI's module, and mpiprof's, before you submit: sbatch passes the environment on.

# srun needs --mpi=pmix for Open MPI, and --mpi=pmi2 for MPICH. The summary goes to slurm-<job>.out.
mpiprof -o "mpiprof.job-$SLURM_JOB_ID" srun --mpi=pmix "$@"

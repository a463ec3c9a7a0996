#!/bin/bash
# Slurm on the hosts of cluster.sh: the controller on head, and four CPUs on each of node1 and node2.
# Needs slurmctld, slurmd, slurm-client and munge. `cluster.sh down` ends it.
#
#   slurm.sh DIR
#   SLURM_CONF=DIR/slurm/slurm.conf cluster.sh run DIR head root srun --mpi=pmix -N 2 -n 4 ./a.out
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
dir=$(realpath "$1")
state=$dir/slurm
export SLURM_CONF=$state/slurm.conf

on() { "$(dirname "$0")/cluster.sh" run "$dir" "$1" root "${@:2}"; }

mkdir -p "$state/controller"
(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$state/controller
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
SlurmdSpoolDir=/run/slurmd
TmpFS=/run/scratch
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP OverSubscribe=FORCE
END

for host in head node1 node2; do
    on "$host" mkdir -p /run/munge /run/slurmd
    on "$host" munged --force --key-file "$state/munge.key" --log-file /run/munged.log --seed-file /run/munge.seed
done
on head slurmctld
on node1 slurmd
on node2 slurmd

for _ in {1..300}; do
    [ "$(on head sinfo --noheader --format=%t 2>/dev/null)" = idle ] && exit
    sleep 0.2
done
echo "slurm.sh: the nodes did not come up: $(tail -n 5 "$dir"/*/run/slurm*.log)" >&2
exit 1

#!/usr/bin/env bash
# Run the demo through a one-node Slurm of its own: tests/drills/slurm.sh FOLDER [SETTING=VALUE...]
#
# It needs root, the `slurm` extra, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# The daemons get their own network (loopback alone), mounts and processes, so they touch no Slurm
# that the machine has, end with this script, and show that jobs need no network.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
bin=$root/.venv/bin
mkdir -p "$1"
folder=$(cd "$1" && pwd)
shift

if [[ $$ != 1 ]]; then
    "$bin/snakemake" weights --snakefile "$root/Snakefile" --cores 1 --config out="$folder/demo" "$@"
    exec unshare --net --mount --pid --fork --mount-proc --kill-child bash "$0" "$folder" "$@"
fi

ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # without a second address, Slurm resolves no name
mount -t tmpfs tmpfs /etc/slurm  # the plugin drops SLURM_CONF, so only this place will do
mount -t tmpfs -o mode=755 tmpfs /run
host=$(hostname -s)
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=drill
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=/run/munge.sock
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$folder/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
[[ -e /sys/fs/cgroup/cgroup.controllers ]] && version=v2 || version=v1
printf 'CgroupPlugin=cgroup/%s\nIgnoreSystemd=yes\n' $version >/etc/slurm/cgroup.conf
mkdir /run/state /run/spool
mungekey --create --keyfile=/run/munge.key
munged --key-file=/run/munge.key --socket=/run/munge.sock --pid-file=/run/munge.pid \
    --log-file=/run/munge.log --seed-file=/run/munge.seed
slurmctld
slurmd
timeout 60 sh -c 'until sinfo --noheader --format=%T | grep -qx idle; do sleep 1; done'

cd "$root"
"$bin/snakemake" --profile workflow/profiles/slurm --slurm-no-account \
    --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 \
    --config out="$folder/demo" "$@"
test -s "$folder/demo/report.html"
echo "Slurm completed $(grep -c JobState=COMPLETED "$folder/jobs.txt") jobs. Report: $folder/demo/report.html"

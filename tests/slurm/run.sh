#!/usr/bin/env bash
# Runs the Slurm tests on a private one-node cluster. Usage, as root: tests/slurm/run.sh PYTHON [PYTEST OPTION...]
#
# The cluster has network and process namespaces of its own. Loopback is the only interface there, so it can neither
# reach nor be reached by anything else, and the kernel ends all its processes when this script ends, however it does.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    if [ "$(id -u)" != 0 ]; then
        echo "slurmd needs root. Run this with sudo." >&2
        exit 2
    fi
    PATH=$PATH:/usr/sbin
    if ! hash slurmctld slurmd sbatch munged ip 2>/dev/null; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
            slurmctld slurmd slurm-client munge iproute2
    fi
    cluster=$(mktemp -d)
    trap 'rm -rf "$cluster"' EXIT
    unshare --net --uts --pid --fork --kill-child --mount-proc "$0" --inside "$cluster" "$@"
    exit
fi

cluster=$2 python=$3
shift 3
hostname localhost
ip link set lo up
# Slurm resolves no name on a machine whose only IPv4 address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

chmod 755 "$cluster"
mkdir "$cluster/state" "$cluster/spool"
(umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
munged --force --key-file "$cluster/munge.key" --socket "$cluster/munge.socket" --pid-file "$cluster/munge.pid" \
    --seed-file "$cluster/munge.seed" --log-file "$cluster/munge.log"

export SLURM_CONF=$cluster/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=q2bench-test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# A requeued job waits for its old credential to expire.
AuthInfo=socket=$cluster/munge.socket,cred_expire=5
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
SlurmctldLogFile=$cluster/slurmctld.log
SlurmdLogFile=$cluster/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize=3
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=100000
PartitionName=DEFAULT Nodes=localhost
PartitionName=main Default=YES PriorityTier=1
PartitionName=harsh PriorityTier=1 PreemptMode=CANCEL
PartitionName=urgent PriorityTier=2 PreemptMode=OFF
PartitionName=closed State=DOWN
END
slurmctld
slurmd -N localhost
for _ in $(seq 60); do
    [ "$(sinfo --noheader --partition=main --format=%T)" = idle ] && break
    sleep 0.5
done

cd "$(dirname "$0")/../.."
"$python" -m pytest -m slurm tests/slurm "$@" || {
    tail -n 30 "$cluster"/slurmctld.log "$cluster"/slurmd.log
    exit 1
}

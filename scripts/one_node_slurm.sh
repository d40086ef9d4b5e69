#!/usr/bin/env bash
# A one-node SLURM for the tests, as root: scripts/one_node_slurm.sh start | stop
# It needs Debian's slurmctld, slurmd, slurm-client and munge, and no systemd or database.
set -euo pipefail

MARK="# Written by rubricate's scripts/one_node_slurm.sh, which removes it again."
# SLURM_CONF does not reach the srun inside a job, so the files must be in their usual place.
CONFIGS=(/etc/slurm/slurm.conf /etc/slurm/gres.conf)
STATE=/run/rubricate-slurm
HOST=$(hostname -s)
PATH=$PATH:/usr/sbin

for file in "${CONFIGS[@]}"; do
    if [[ -e $file || -L $file ]] && [[ $(head -n 1 "$file") != "$MARK" ]]; then
        echo "$file belongs to another SLURM. Nothing was changed." >&2
        exit 1
    fi
done

is_up() {
    [[ -e ${CONFIGS[0]} && $(sinfo --noheader --format=%T 2>/dev/null) =~ ^(idle|mixed|allocated)$ ]]
}

stop() {
    if is_up; then
        scancel --partition=main
        for _ in {1..100}; do [[ $(squeue --noheader) ]] && sleep 0.2 || break; done
    fi
    for daemon in slurmd slurmctld munged; do
        pid=$(cat "$STATE/$daemon.pid" 2>/dev/null) || continue
        if [[ $(cat "/proc/$pid/comm" 2>/dev/null) == "$daemon" ]]; then
            kill "$pid"
            for _ in {1..50}; do [[ -e /proc/$pid/exe ]] && sleep 0.1 || break; done
        fi
    done
    rm -rf "${CONFIGS[@]}" "$STATE"
}

start() {
    is_up && return
    stop
    install -d -m 755 "$STATE" "$STATE/controller" "$STATE/node" /etc/slurm
    (umask 077 && head -c 1024 /dev/urandom >"$STATE/munge.key")
    # The node claims more than it may have, and two devices pass for GPUs.
    cat >"${CONFIGS[0]}" <<EOF
$MARK
ClusterName=test
SlurmctldHost=$HOST(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$STATE/munge.socket
SlurmUser=root
StateSaveLocation=$STATE/controller
SlurmdSpoolDir=$STATE/node
SlurmctldPidFile=$STATE/slurmctld.pid
SlurmdPidFile=$STATE/slurmd.pid
SlurmctldLogFile=$STATE/slurmctld.log
SlurmdLogFile=$STATE/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=3600
KillWait=10
GresTypes=gpu
NodeName=$HOST NodeAddr=127.0.0.1 CPUs=8 RealMemory=128000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=1-00:00:00 State=UP
EOF
    printf '%s\nName=gpu File=/dev/null\nName=gpu File=/dev/zero\n' "$MARK" >"${CONFIGS[1]}"
    munged --force --key-file="$STATE/munge.key" --socket="$STATE/munge.socket" \
        --pid-file="$STATE/munged.pid" --log-file="$STATE/munged.log" --seed-file="$STATE/seed"
    slurmctld
    slurmd
    for _ in {1..60}; do is_up && return || sleep 0.5; done
    tail "$STATE"/slurm*.log >&2
    stop
    exit 1
}

case ${1:-} in
start | stop) "$1" ;;
*) echo "Usage: $0 start | stop" >&2 && exit 2 ;;
esac

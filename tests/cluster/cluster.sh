#!/bin/bash
# A throwaway ssh cluster of Linux namespaces: the hosts head, node1 and node2, on a bridge of their own.
# Needs root, overlayfs, util-linux, iproute2 and OpenSSH.
#
#   cluster.sh up DIR [PRIVATE_FOLDER...]   start the hosts; each sees its own copy of a private folder
#   cluster.sh run DIR HOST USER COMMAND... run there as root or mpiuser, in this directory and environment
#   cluster.sh down DIR                     end every process of every host; the files stay
#
# Each host has its own /run (with the homes, whose .bashrc resets LD_LIBRARY_PATH, and /run/scratch, its
# TMPDIR) and /dev/shm. From outside, these and the private folders lie under DIR/HOST. All else is shared.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
readonly hosts=(head node1 node2) network=10.77.0 user_id=47700
self=$(readlink -f "$0")

die() {
    echo "cluster.sh: $*" >&2
    exit 1
}

await() {
    for _ in {1..1500}; do
        "$@" && return
        sleep 0.02
    done
    return 1
}

start_time() {
    local stat fields
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    read -ra fields <<<"${stat##*) }"
    [ "${fields[0]}" != Z ] && echo "${fields[19]}"
}

# The pid of a host's first process, as long as it is the one that was started: pids are reused.
pid_of() {
    local pid started
    { read -r pid started <"$dir/$1/pid"; } 2>/dev/null && [ "$(start_time "$pid")" = "$started" ] && echo "$pid"
}

is_down() { ! pid_of "$1" >/dev/null; }
ip_on() { nsenter -t "$(pid_of "$1")" -n ip "${@:2}"; }

# Process 1 of a host. Killing it ends everything that runs there.
boot() {
    local host=$1 pid folder
    read -r pid _ </proc/self/stat # still the machine's /proc, so this is the pid as seen from outside
    echo "$pid $(start_time "$pid")" >"$dir/$host/pid"
    mount -n -t proc proc /proc
    echo "$host" >/proc/sys/kernel/hostname
    mount -n --bind "$dir/$host/run" /run
    mount -n -t tmpfs -o mode=1777 shm /dev/shm
    if mount -n -t sysfs sysfs /run/sys; then
        mount -n --bind /run/sys/class/net /sys/class/net
        mount -n --bind /run/sys/devices/virtual/net /sys/devices/virtual/net
    fi
    # Binding single files would not last: they drop off when /etc/passwd is replaced outside.
    mount -n -t overlay -o ro,lowerdir=/run/etc:/etc etc /etc
    for folder in "${@:2}"; do mount -n --bind "$dir/$host$folder" "$folder"; done
    ip link set lo up
    "$(command -v sshd)" -D -e -f "$dir/etc/sshd_config" &
    while :; do
        sleep 86400 &
        wait $! || : # reaps orphans meanwhile
    done
}

write_common_files() (
    mkdir -p "$dir/etc"
    cd "$dir/etc"
    ssh-keygen -q -t ed25519 -N '' -f host_key
    ssh-keygen -q -t ed25519 -N '' -f user_key
    echo "127.0.0.1 localhost" >hosts
    for i in "${!hosts[@]}"; do echo "$network.$((10 + i)) ${hosts[i]}"; done >>hosts
    : >resolv.conf
    {
        echo "root:*:0:0::/run/home/root:/bin/bash"
        grep -v '^root:' /etc/passwd
        echo "mpiuser:*:$user_id:$user_id::/run/home/mpiuser:/bin/bash"
    } >passwd
    cat /etc/group - <<<"mpiuser:x:$user_id:" >group
    printf '%s\n' 'BatchMode yes' 'StrictHostKeyChecking yes' 'ConnectTimeout 60' 'LogLevel ERROR' \
        'KexAlgorithms curve25519-sha256' >ssh_config
    printf '%s\n' "HostKey \"$PWD/host_key\"" 'AddressFamily inet' 'PidFile /run/sshd.pid' 'UsePAM no' \
        'StrictModes no' 'AuthenticationMethods publickey' 'PermitRootLogin prohibit-password' \
        'MaxStartups 100' >sshd_config
)

write_host_files() {
    local run=$dir/$1/run folder home
    mkdir -p "$run"/{sshd,sys,etc/ssh}
    for folder in /run/scratch "${@:2}"; do install -d -m 1777 "$dir/$1$folder"; done
    cp "$dir"/etc/{hosts,passwd,group,resolv.conf} "$run/etc"
    cp "$dir/etc/ssh_config" "$run/etc/ssh"
    for home in "$run"/home/{root,mpiuser}; do
        mkdir -p "$home/.ssh"
        cp "$dir/etc/user_key" "$home/.ssh/id_ed25519"
        cp "$dir/etc/user_key.pub" "$home/.ssh/authorized_keys"
        echo "* $(cat "$dir/etc/host_key.pub")" >"$home/.ssh/known_hosts"
        printf 'export %s\n' LD_LIBRARY_PATH=/opt/site/lib TMPDIR=/run/scratch >"$home/.bashrc"
    done
    chown -R "$user_id:$user_id" "$run/home/mpiuser"
}

connect_hosts() {
    local i
    ip_on head link add name br0 type bridge
    ip_on head addr add "$network.10/24" dev br0
    ip_on head link set br0 up
    for ((i = 1; i < ${#hosts[@]}; i++)); do
        ip_on head link add name "veth$i" type veth peer name eth0 netns "$(pid_of "${hosts[i]}")"
        ip_on head link set "veth$i" master br0 up
        ip_on "${hosts[i]}" addr add "$network.$((10 + i))/24" dev eth0
        ip_on "${hosts[i]}" link set eth0 up
    done
}

up() {
    local name host
    for name in unshare nsenter setpriv ip sshd ssh ssh-keygen; do
        command -v "$name" >/dev/null || die "$name is not installed"
    done
    [[ $dir/ != /run/* && $dir/ != /dev/shm/* ]] || die "DIR cannot lie under /run or /dev/shm"
    mkdir -p "$dir"
    [ -z "$(ls -A "$dir")" ] || die "$dir is not empty"
    for name in "$@"; do
        [[ $name == /* && -d $name && $dir/ != "${name%/}"/* ]] ||
            die "$name must be an absolute folder that does not hold $dir"
    done
    trap down EXIT
    umask 022
    write_common_files
    for host in "${hosts[@]}"; do
        write_host_files "$host" "$@"
        env -i PATH="$PATH" setsid -f unshare --net --uts --ipc --mount --pid --fork \
            bash "$self" boot "$dir" "$host" "$@" </dev/null >"$dir/$host/log" 2>&1
    done
    for host in "${hosts[@]}"; do
        await test -s "$dir/$host/run/sshd.pid" || die "$host did not start: $(cat "$dir/$host/log")"
    done
    connect_hosts
    for host in "${hosts[@]}"; do
        (run head root ssh -n "$host" true) || die "ssh to $host failed: $(cat "$dir/$host/log")"
    done
    trap - EXIT
}

run() {
    local host=$1 user=$2 pid become=()
    pid=$(pid_of "$host") || die "$host is not up in $dir"
    [ "$user" = root ] || become=(setpriv --reuid "$user" --regid "$user" --clear-groups)
    exec nsenter -t "$pid" -n -u -i -m -p -- "${become[@]}" env -C "$PWD" \
        HOME="/run/home/$user" USER="$user" LOGNAME="$user" TMPDIR=/run/scratch "${@:3}"
}

down() {
    local host pid
    for host in "${hosts[@]}"; do
        pid=$(pid_of "$host") || continue
        kill -KILL "$pid"
        await is_down "$host" || die "$host (pid $pid) did not end"
    done
}

[ $# -ge 2 ] || die "usage: cluster.sh up|run|down DIR ..."
[ "$(id -u)" = 0 ] || die "needs root"
dir=$(realpath -m "$2")
case $1 in
    up) up "${@:3}" ;;
    run) run "${@:3}" ;;
    down) down ;;
    boot) [ $$ = 1 ] || die "boot is internal" && boot "${@:3}" ;;
    *) die "unknown command: $1" ;;
esac

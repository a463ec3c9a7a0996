#!/bin/bash
# Runs a command on another Linux, with a compiler, Open MPI, perf, valgrind and pytest, and no network but loopback.
#   other-linux.sh SYSTEM COMMAND...
# glibc-2.28 and glibc-2.34 are the real C libraries of RHEL 8 and 9, and no other library is where the loader
# looks. None has gperftools. Making debian-13 needs root.
# The command sees the project's folder. The system is made on first use, in $MPIPROF_PEERS.
set -euo pipefail

system=$1
project=$(realpath "$(dirname "$0")/../..")
# shellcheck source=scripts/environment.sh
source "$project/scripts/environment.sh"
make_peers_folder
root=$peers/$system

make_glibc() {
    "$project/scripts/install-conda" "$root" gcc=14 gxx=14 "sysroot_linux-64=${system#glibc-}" binutils openmpi valgrind \
        linux-perf bash coreutils patchelf grep sed util-linux openssl pytest pytest-timeout
    local sysroot=("$root"/*-conda-linux-gnu/sysroot)
    # Under valgrind, the $ORIGIN of a script's shell is the folder of the script.
    [ -e "$root/bin/sh" ] || "$root/bin/patchelf" --set-rpath "$root/lib" --output "$root/bin/sh" "$root/bin/bash"
    chmod +x "$root/bin/sh"
    ln -sf "${sysroot[0]}/usr/bin/ldd" "$root/bin"
    # This loader looks in /lib64, and not in /usr/lib.
    layout=(--ro-bind "$root" "$root" --ro-bind "$root" /usr --ro-bind "${sysroot[0]}/lib64" /lib64
        --ro-bind /etc/passwd /etc/passwd --setenv OMPI_CC gcc --setenv OMPI_CXX g++
        --setenv PMIX_MCA_gds hash) # its shared memory finds no address here, also without mpiprof
}

make_debian() {
    if [ ! -e "$root/installed" ]; then
        rm -rf "$root"
        debootstrap --variant=minbase trixie "$root" "$(debian_mirror)" >&2
        DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y -q --no-install-recommends \
            g++ openmpi-bin libopenmpi-dev valgrind linux-perf openssl python3-pytest python3-pytest-timeout >&2
        touch "$root/installed"
    fi
    layout=(--ro-bind "$root/usr" /usr --ro-bind "$root/etc" /etc --symlink usr/lib64 /lib64)
}

case $system in
    glibc-2.28 | glibc-2.34) make_glibc ;;
    debian-13) make_debian ;;
    *) echo "other-linux.sh: choose glibc-2.28, glibc-2.34 or debian-13, not $system" >&2; exit 2 ;;
esac

exec bwrap --unshare-net --unshare-uts --hostname localhost --die-with-parent \
    --proc /proc --dev /dev --ro-bind /sys /sys --perms 1777 --tmpfs /tmp --perms 1777 --tmpfs /dev/shm \
    --dir "$root" --dir "$project" "${layout[@]}" --symlink usr/bin /bin --symlink usr/lib /lib \
    --bind "$project" "$project" --setenv PATH /usr/bin --setenv HOME /tmp --unsetenv CONDA_PREFIX "${@:2}"

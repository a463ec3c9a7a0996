#!/bin/bash
# Where the packages are. The other scripts source this in the project's folder.
# shellcheck disable=SC2034 # they read the variables

peers=${MPIPROF_PEERS:-/var/tmp/mpiprof-peers-$(id -u)}

# scripts/install-packages makes this folder where it cannot use Debian's packages.
conda_env=$(realpath -m "${MPIPROF_ENV:-build-env}")
uses_conda=false
python=/usr/bin/python3
if [ -e "$conda_env/installed" ]; then
    uses_conda=true
    python=$conda_env/bin/python
    export PATH=$conda_env/bin:$PATH CONDA_PREFIX=$conda_env CC=cc CXX=c++ OMPI_CC=gcc OMPI_CXX=g++ OMPI_FC=gfortran
fi

# Anyone could have made the default folder, and the tests run the programs in it.
make_peers_folder() {
    mkdir -p "$peers"
    [ -n "${MPIPROF_PEERS:-}" ] || { [ -O "$peers" ] && [ ! -L "$peers" ]; } ||
        { echo "$peers is not a folder of your own: name another one in MPIPROF_PEERS" >&2; return 1; }
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt fills this in
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
        { echo "this needs Debian and its package lists: run apt-get update" >&2; return 1; }
}

"""The hosts head, node1 and node2, with real sshd and Slurm, and the launchers that reach them.

    from cluster import cluster  # noqa: F401

    @pytest.mark.cluster
    def test_something(cluster, work):
        cluster.mpiprof(*cluster.line("mpich"), build("x.c", compiler=LAUNCHERS["mpich"].compiler))
"""

import atexit
import functools
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import MPIPROF, SOURCE, build, need, run
from peers import PEERS, peer

SCRIPTS = SOURCE / "tests" / "cluster"
OPEN_MPI_5 = PEERS / "openmpi5"
NODES = ("node1", "node2")


@dataclass(frozen=True)
class Launcher:
    program: str
    compiler: str

    def need(self):
        need(self.program, self.compiler)
        return self


LAUNCHERS = {
    "openmpi4": Launcher("mpirun.openmpi", "mpicc.openmpi"),
    "openmpi5": Launcher(f"{OPEN_MPI_5}/bin/mpirun", f"{OPEN_MPI_5}/bin/mpicc"),
    "mpich": Launcher("mpiexec.mpich", "mpicc.mpich"),
    "srun": Launcher("srun", "mpicc.mpich"),
}

# conda-forge's MPIs of the MPICH family, with the variables that their modules would set.
HYDRA_PEERS = {
    "intelmpi": {"I_MPI_ROOT": PEERS / "intelmpi", "FI_PROVIDER_PATH": PEERS / "intelmpi" / "lib",
                 "FI_PROVIDER": "tcp"},
    "mvapich": {"FI_PROVIDER": "tcp", "UCX_TLS": "self,sm,tcp"},
    # Where it is offered both PMI and PMIx, MPICH 5 refuses to choose, also without mpiprof.
    "mpich5": {"FI_PROVIDER": "tcp", "UCX_TLS": "self,sm,tcp", "MPIR_CVAR_PMI_VERSION": "1"},
}


def peer_variables(name):
    """Those with which `mpirun` is that of one of HYDRA_PEERS."""
    return {**HYDRA_PEERS[name], "PATH": f"{peer(name)}/bin:{os.environ['PATH']}"}


def build_for_peer(name, source):
    """They share MPICH's ABI, so its header serves: Intel's package has none."""
    need("mpicc.mpich")
    includes = [word for word in run("mpicc.mpich", "-show").stdout.split() if word.startswith("-I")]
    folder = peer(name) / "lib"
    return build(source, *includes, str(folder / "libmpi.so"), f"-Wl,-rpath,{folder}", compiler="gcc")


# conda-forge's mpicc would look for conda's own compiler.
os.environ.setdefault("OMPI_CC", "gcc")


class Cluster:
    """Every host sees the machine's files, except under `private` and /run, where each has its own.

    A remote shell sets LD_LIBRARY_PATH=/opt/site/lib and TMPDIR=/run/scratch.
    """

    def __init__(self, folder):
        self.state = folder / "hosts"
        self.private = folder / "private"
        self._slurm_started = False

    def path_on(self, host, path):
        """Where the test finds what `host` sees at `path`, which lies under `private` or /run."""
        return self.state / host / Path(path).relative_to("/")

    def words(self, *command, host="head", user="root", env=None):
        """The command line that runs `command` on a host. The user may be "mpiuser"."""
        variables = {"SLURM_CONF": self.state / "slurm" / "slurm.conf", **(env or {})}
        settings = [f"{name}={value}" for name, value in variables.items()]
        words = (SCRIPTS / "cluster.sh", "run", self.state, host, user, *settings, *command)
        return [str(word) for word in words]

    def run(self, *command, host="head", user="root", env=None, **options):
        """As harness.run, on a host."""
        return run(*self.words(*command, host=host, user=user, env=env), **options)

    def mpiprof(self, *arguments, **options):
        return self.run(MPIPROF, *arguments, **options)

    def line(self, launcher, hosts=NODES):
        """The start of a launcher's line, for one rank on each of `hosts`. srun reaches only the nodes."""
        program = LAUNCHERS[launcher].need().program
        names, count = ",".join(hosts), str(len(hosts))
        if launcher == "srun":
            self.start_slurm()
            return [program, "--mpi=pmi2", "-w", names, "-n", count]
        if launcher == "mpich":
            return [program, "-hosts", names, "-np", count]
        return [program, "--map-by", "slot:oversubscribe", "-H", names, "-np", count]

    def slurm_with_default(self, mpi):
        """The variables under which Slurm's commands see MpiDefault=`mpi`."""
        self.start_slurm()
        usual = self.state / "slurm" / "slurm.conf"
        changed = usual.with_suffix(f".{mpi}.conf")
        changed.write_text(f"{usual.read_text()}MpiDefault={mpi}\n")
        return {"SLURM_CONF": changed}

    def start_slurm(self):
        need("srun", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged")
        if not self._slurm_started:
            run(SCRIPTS / "slurm.sh", self.state)
            self._slurm_started = True


@functools.cache
def _started_cluster():
    """The one cluster of this session, however many modules import the fixture; or why there is none."""
    if os.environ.get("MPIPROF_CLUSTER") != "1":
        return "the cluster tests run with scripts/test --cluster, or MPIPROF_CLUSTER=1"
    folder = Path(tempfile.mkdtemp(prefix="mpiprof-cluster.")).resolve()
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    hosts = Cluster(folder)
    hosts.private.mkdir()
    started = run(SCRIPTS / "cluster.sh", "up", hosts.state, hosts.private, status=None)
    if started.returncode != 0:
        return f"the cluster cannot run here: {started.stderr.strip()}"
    atexit.register(run, SCRIPTS / "cluster.sh", "down", hosts.state, cwd="/")
    return hosts


@pytest.fixture(scope="session")
def cluster():
    hosts = _started_cluster()
    if isinstance(hosts, str):
        pytest.skip(hosts)
    return hosts

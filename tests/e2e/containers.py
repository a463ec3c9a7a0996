"""Real Apptainer for an ordinary user, and images to run with it."""

import os
import platform
import shutil
from pathlib import Path

from harness import BUILD, ORDINARY_UID, as_ordinary_user, build, need, run
from peers import peer

INCLUDE = f"-I{BUILD / 'include'}"

# Where Debian keeps its libraries, on the host as in its images.
LIBRARIES = Path("usr/lib") / f"{platform.machine()}-linux-gnu"


def user_with_apptainer():
    """The words in front of a command, to run it without root and with Apptainer on PATH.

    Apptainer wants its user in /etc/passwd, so root adds one in a private mount namespace.
    """
    path = f"PATH={peer('apptainer') / 'bin'}:{os.environ['PATH']}"
    if os.getuid() != 0:
        return ["env", path]
    entries = {"passwd": f"{ORDINARY_UID}:{ORDINARY_UID}::{os.getcwd()}:/bin/sh", "group": f"{ORDINARY_UID}:"}
    for name, entry in entries.items():
        Path(name).write_text(Path("/etc", name).read_text() + f"ordinary:x:{entry}\n")
    script = "ip link set lo up && mount --bind passwd /etc/passwd && mount --bind group /etc/group"
    return ["unshare", "--mount", "--net", "sh", "-c", f'{script} && exec "$@"', "sh",
            *as_ordinary_user(), path]


def build_for_debian11(source, *flags, name=None):
    """Compiles a file of tests/fixtures against the glibc of that image. -l:libmpich.so.12 links its MPI."""
    root = peer("debian11")
    # The image's link to its loader is absolute, so the linker gets the C library by its own name.
    return build(source, f"--sysroot={root}", f"-B{root / LIBRARIES}", f"-Wl,-rpath-link,{root / LIBRARIES}",
                 "-nodefaultlibs", *flags, "-l:libc.so.6", "-l:libc_nonshared.a", compiler="gcc", name=name)


def add_file(image, source, path):
    target = Path(image) / path
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # it may be a link to the peer's file
    shutil.copy(source, target)


def debian11_image(folder):
    """A copy of Debian 11 that files can be added to."""
    root = peer("debian11")
    if run("cp", "-al", root, folder, status=None).returncode != 0:
        run("cp", "-aT", "--remove-destination", root, folder)
    return Path(folder)


def tiny_image(folder, files):
    """An image of nothing but `files`, a dictionary of sources by their paths in the image."""
    for name in ("dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        Path(folder, name).mkdir(parents=True)
    for name in ("passwd", "group"):
        Path(folder, "etc", name).touch()
    for path, source in files.items():
        add_file(folder, source, path)
    return Path(folder)


def loader_of(program):
    """The path of a program's dynamic loader, without the first slash."""
    need("readelf")
    return run("readelf", "-l", program, env={"LC_ALL": "C"}).stdout.split("interpreter: /")[1].split("]")[0]

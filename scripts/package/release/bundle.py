"""Makes an installed tree independent of everything but glibc 2.28, or fails.

    bundle.py BUILD TREE
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

NEWEST_GLIBC = (2, 28)
GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util)\.so\.\d")
MPI = re.compile(r"libmpi\.so\.\d+")  # mpiprof-merge gets the cluster's own
DEBUGINFOD = "libdebuginfod.so.1"  # mpiprof loads it by this name, when DEBUGINFOD_URLS is set
ONE_IN_A_PROCESS = ["libstdc++.so.6", "libgcc_s.so.1"]
COMPILED_IN = ["fmt", "libboost-headers", "nlohmann_json"]
FROM_DEBIAN = ["libzydis4.0", "libzycore-dev", "libpfm4", "libiberty-dev"]
REFERRED_TO = ["GPL-2", "GPL-3", "LGPL-2.1", "LGPL-3", "Apache-2.0"]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed(file: Path) -> list[str]:
    return [name for name in output("patchelf", "--print-needed", file).split() if not GLIBC.fullmatch(name)]


def binaries(folder: Path) -> list[Path]:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.is_symlink())
    return [file for file in files if file.read_bytes().startswith(b"\x7fELF")]


def copy_files(files: list[Path], folder: Path) -> None:
    if not files:
        sys.exit(f"there is nothing to put into {folder}")
    folder.mkdir(parents=True)
    for file in files:
        shutil.copy(file, folder)


def private_name(soname: str) -> str:
    """A name that nothing else has. An MPI library or a user's program may share a process with these
    libraries, and the loader gives everyone who asks for a name the first library of that name."""
    return soname if soname in [DEBUGINFOD, *ONE_IN_A_PROCESS] else soname.replace("lib", "libmpiprof-", 1)


class Bundle:
    def __init__(self, build: Path, tree: Path) -> None:
        self.build, self.tree = build, tree
        self.environment = build / "env"
        self.folder = tree / "lib/mpiprof/bundled"
        self.sources = [build / "debuginfod", self.environment / "lib",
                        build / f"debian/usr/lib/{platform.machine()}-linux-gnu"]
        self.originals: dict[str, Path] = {}

    def add_library(self, soname: str) -> None:
        if soname in self.originals:
            return
        original = next(folder / soname for folder in self.sources if (folder / soname).exists())
        self.originals[soname] = original.resolve()
        copy = shutil.copyfile(original, self.folder / private_name(soname))
        output("strip", "--strip-unneeded", copy)
        output("patchelf", "--set-soname", copy.name, copy)
        self.bind(copy)

    def forget_build_folder(self, file: Path) -> None:
        """OpenSSL, for one, reads settings and code under the folder that it was installed in. On another
        machine, anyone might own that path."""
        folder = bytes(self.build)
        file.write_bytes(file.read_bytes().replace(folder, b"/dev/null".ljust(len(folder), b"/")))

    def bind(self, file: Path) -> None:
        """Ties a file to the bundled libraries. DT_RPATH comes before the user's LD_LIBRARY_PATH."""
        self.forget_build_folder(file)
        for soname in needed(file):
            if MPI.fullmatch(soname):
                output("patchelf", "--remove-needed", soname, file)
            else:
                self.add_library(soname)
                output("patchelf", "--replace-needed", soname, private_name(soname), file)
        output("patchelf", "--remove-rpath", file)
        if needed(file):
            way = os.path.relpath(self.folder, file.parent)
            output("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{way}", file)

    def add_licences(self) -> None:
        folder = self.tree / "share/doc/mpiprof/licences"
        index = ["The release holds these works. Only their names and search paths are changed.",
                 "Their sources are at their home pages, and with conda-forge's and Debian's packages.",
                 "Of libiberty, only the demangler for Rust (LGPL 2.1 or later) is linked in. To use another",
                 "version of it, build mpiprof from its sources with -DIBERTY_LIBRARY=FILE.", ""]
        for record in sorted(self.environment.glob("conda-meta/*.json")):
            package = json.loads(record.read_text())
            files = {self.environment / file for file in package["files"]}
            if package["name"] in COMPILED_IN or not files.isdisjoint(self.originals.values()):
                info = Path(package["link"]["source"], "info")
                home = json.loads((info / "about.json").read_text()).get("home", "")
                index.append(f"{package['name']} {package['version']} (conda-forge), "
                             f"{package['license']}: {home}")
                texts = [*info.glob("licenses/**/*"), *(file for file in files if "licenses" in file.parts)]
                copy_files([text for text in texts if text.is_file()], folder / package["name"])
        debian = self.build / "debian"
        copyrights = {name: debian / f"usr/share/doc/{name}/copyright" for name in FROM_DEBIAN}
        copyrights |= {file.parts[-3]: file for file in debian.glob("src/*/debian/copyright")}
        for name, file in sorted(copyrights.items()):
            index.append(f"{name} (Debian 12)")
            copy_files([file], folder / name)
        copy_files([Path("/usr/share/common-licenses", name) for name in REFERRED_TO], folder / "common")
        (folder / "README").write_text("\n".join(index) + "\n")

    def faults(self) -> list[str]:
        faults = []
        for file in binaries(self.tree):
            versions = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", output("readelf", "--version-info", file))
            if any((int(major), int(minor)) > NEWEST_GLIBC for major, minor in versions):
                faults.append(f"{file} needs too new a glibc")
            if file.parent == self.folder.parent and needed(file):
                faults.append(f"{file} would bring {', '.join(needed(file))} into the user's program")
        if "libZydis" not in " ".join(self.originals):
            faults.append("the build did not find Zydis")
        if not (self.folder.parent / "libmpiprof-pfm.so").exists():
            faults.append("the build did not find libpfm4")
        if "IBERTY_DEMANGLES_RUST:INTERNAL=1" not in (self.build / "CMakeCache.txt").read_text():
            faults.append("the build did not find libiberty")
        return faults


def main() -> None:
    bundle = Bundle(Path(sys.argv[1]), Path(sys.argv[2]))
    own = binaries(bundle.tree)
    bundle.folder.mkdir()
    for file in own:
        bundle.bind(file)
    bundle.add_library(DEBUGINFOD)
    bundle.add_licences()
    if faults := bundle.faults():
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()

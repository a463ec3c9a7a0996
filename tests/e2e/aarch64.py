"""The runtime, cross-compiled for programs that run under qemu."""

import functools
import hashlib
import os

from harness import BUILD, SOURCE, need, run


@functools.cache
def under_qemu(cpu="cortex-a53"):
    """The words that run an AArch64 program with that runtime, by default on an ARMv8.0 CPU."""
    need("aarch64-linux-gnu-g++", "qemu-aarch64")
    folder = SOURCE / "wrappers" / "inject"
    sources = [source for source in sorted(folder.rglob("*.cpp"))
               if source.parent.name != "audit" and source.stem != "dlopen_redirector"]
    sources += sorted((SOURCE / "wrappers" / "unwind").glob("*.cpp"))
    compiler = ["aarch64-linux-gnu-g++", "-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden",
                "-fno-exceptions", "-fno-threadsafe-statics", "-static-libgcc", f"-I{SOURCE}", "-xc++", "-"]
    code = run(*compiler, "-E", input="".join(f'#include "{source}"\n' for source in sources)).stdout
    library = BUILD / "aarch64" / hashlib.sha256(code.encode()).hexdigest()[:16] / "libmpiprof-runtime.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        run(*compiler, "-fpreprocessed", "-o", draft, input=code)
        draft.rename(library)
    return ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu", "-U", "LD_AUDIT",
            "-E", f"LD_PRELOAD={library}"]

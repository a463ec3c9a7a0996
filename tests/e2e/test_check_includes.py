"""scripts/check-includes, on a small project that breaks one rule at a time."""

from pathlib import Path

import pytest

from harness import SOURCE, need, run

HEALTHY = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(small NONE)\n"
                      "add_library(Boost::headers INTERFACE IMPORTED GLOBAL)\n",
    "launcher/job/job.hpp": '#include <boost/version.hpp>\n#include "wrappers/base/base.hpp"\n',
    "resolver/elf/elf.hpp": '#include <gelf.h>\n#include "wrappers/base/base.hpp"\n',
    "resolver/code/deep/code.hpp": '#include "code.hpp"\n',
    "wrappers/base/base.hpp": "#include <elf.h>\n",
    "wrappers/inject/hook/hook.hpp": '#include "wrappers/base/base.hpp"\n',
}
FOLDERS = {
    "launcher/job": "target_link_libraries(job INTERFACE $<BUILD_INTERFACE:elf_files> Boost::headers)",
    "resolver/elf": "target_link_libraries(elf_files INTERFACE base)",
    "resolver/code": "",
    "wrappers/base": "",
    "wrappers/inject/hook": "set_property(TARGET hook PROPERTY MPIPROF_USES base)",
}


def append(file, text):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with open(file, "a") as stream:
        stream.write(text + "\n")


@pytest.fixture(autouse=True)
def project(work):
    need("cmake", "ninja")
    for file, text in HEALTHY.items():
        append(file, text)
    for folder, arrows in FOLDERS.items():
        name = Path(folder).name.replace("elf", "elf_files")
        append("CMakeLists.txt", f"add_subdirectory({folder})")
        append(f"{folder}/CMakeLists.txt", f"add_library({name} INTERFACE)\n{arrows}")


def test_declared_and_indirect_includes_pass():
    assert "5 files in 5 folders, no problems" in run(SOURCE / "scripts/check-includes", ".").stdout


@pytest.mark.parametrize("file, line, message", [
    ("launcher/job/job.hpp", '#include "resolver/code/deep/code.hpp"', "does not use resolver/code"),
    ("resolver/code/deep/code.hpp", '#include "../../elf/elf.hpp"', "does not use resolver/elf"),
    ("wrappers/base/base.hpp", "#include <wrappers/inject/hook/hook.hpp>", "not use wrappers/inject/hook"),
    ("wrappers/base/CMakeLists.txt", "target_link_libraries(base INTERFACE hook)", "in a cycle"),
    ("wrappers/base/CMakeLists.txt", "target_link_libraries(base INTERFACE code)", "resolver/code, against"),
    ("resolver/elf/elf.hpp", '#include "launcher/job/job.hpp"', "includes launcher/job/job.hpp, against"),
    ("wrappers/base/base.hpp", "#include <boost/version.hpp>", "neither Boost nor elfutils"),
    ("wrappers/inject/hook/hook.hpp", "#include <elfutils/libdw.h>", "neither Boost nor elfutils"),
    ("wrappers/base/CMakeLists.txt", "target_link_libraries(base INTERFACE Boost::headers)",
     "links Boost::headers"),
    ("wrappers/base/CMakeLists.txt", "target_link_libraries(base INTERFACE dw)", "links dw"),
    ("wrappers/inject/stray.hpp", "", "no CMakeLists.txt above it"),
])
def test_each_kind_of_violation_fails(file, line, message):
    append(file, line)
    (problem,) = run(SOURCE / "scripts/check-includes", ".", status=1).stderr.splitlines()
    assert message in problem

// A --package: its archive is unpacked, and the files in it are judged as candidates for a module.
#include <cstdlib>

#include "resolver/debuginfo/file_finder.hpp"
#include "tests/fuzz/fuzz_target.hpp"
#include "tests/unit/scratch_folder.hpp"

void mpiprof::fuzz(Bytes input) {
    const ScratchFolder folder;
    setenv("XDG_CACHE_HOME", folder.path().c_str(), 1);
    const FileFinder finder{{.packages = {folder.write("package", as_text(input))}}};
    finder.find({.path = "/absent/family",
                 .evidence = {.extents = {{FileOffset{0x1000}, 0x1000}}, .entries = {{ElfAddress{0x1100}}}}},
                Reach::local);
}

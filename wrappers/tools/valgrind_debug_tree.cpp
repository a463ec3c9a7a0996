#include "wrappers/tools/valgrind_debug_tree.hpp"

#include <cstdlib>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

std::filesystem::path make_debug_tree_root() {
    std::error_code unusable;
    const std::filesystem::path temporary = std::filesystem::temp_directory_path(unusable);
    std::string root = (unusable ? "/tmp" : temporary) / "mpiprof-debug.XXXXXX";
    if (mkdtemp(root.data()) != nullptr) return root;
    throw Error{{.what = "cannot make a temporary folder for valgrind: " + system_message(errno),
                 .remedy = "set TMPDIR to a writable folder"}};
}

void fill_debug_tree(const std::filesystem::path&, std::span<const std::string>, const std::filesystem::path&,
                     const Environment&) {}

}  // namespace mpiprof

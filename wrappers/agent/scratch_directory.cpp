#include "wrappers/agent/scratch_directory.hpp"

#include <cerrno>
#include <cstdlib>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

std::filesystem::path temporary_folder() {
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
    return error ? "/tmp" : folder;
}

ScratchDirectory::ScratchDirectory(const std::filesystem::path& parent) {
    std::string name = std::filesystem::absolute(parent) / "mpiprof-scratch.XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
        throw Error{{.what = "cannot write to " + parent.string() + ": " + system_message(errno)}};
    }
    path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace mpiprof

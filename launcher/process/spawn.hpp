// Starts a child. The only user of Boost.Process.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace mpiprof {

/// `words` start with the name that the child sees as its own. `prepare` runs in the child, before the exec.
/// The caller reaps the child. Throws an Error with status 126 or 127.
pid_t spawn(const std::filesystem::path& file, const std::vector<std::string>& words,
            const std::vector<std::string>& variables, const std::function<void()>& prepare);

}  // namespace mpiprof

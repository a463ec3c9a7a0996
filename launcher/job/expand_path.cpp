#include "launcher/job/expand_path.hpp"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>

namespace mpiprof {
namespace {

std::optional<std::string> home_of(const std::string& user, const Environment& shell) {
    if (user.empty() && shell.get("HOME")) return shell.get("HOME");
    const passwd* account = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    return account != nullptr ? std::optional<std::string>{account->pw_dir} : std::nullopt;
}

}  // namespace

std::string expand_path(const std::string& path, const Environment& shell) {
    std::string expanded = path;
    if (path.starts_with('~')) {
        const std::size_t end = std::min(path.find('/'), path.size());
        if (const auto home = home_of(path.substr(1, end - 1), shell)) expanded = *home + path.substr(end);
    }
    // ".." is resolved by the file system: behind a link it is not the folder that the text suggests.
    std::filesystem::path absolute;
    for (const std::filesystem::path& part : std::filesystem::current_path() / expanded) {
        std::error_code error;
        if (part == "..") {
            const std::filesystem::path parent = std::filesystem::canonical(absolute / part, error);
            absolute = error ? absolute / part : parent;
        } else if (!part.empty() && part != ".") {
            absolute /= part;
        }
    }
    return absolute;
}

}  // namespace mpiprof

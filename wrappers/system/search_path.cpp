#include "wrappers/system/search_path.hpp"

#include <unistd.h>

#include <cstdlib>

#include "wrappers/message/words.hpp"

namespace mpiprof {

bool is_executable_file(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

std::optional<std::filesystem::path> find_in_folders(const std::string& name, std::string_view folders) {
    if (name.find('/') != std::string::npos) {
        return is_executable_file(name) ? std::optional<std::filesystem::path>{name} : std::nullopt;
    }
    for (const std::string_view folder : split(folders, ':')) {
        std::filesystem::path file = std::filesystem::path{folder.empty() ? "." : folder} / name;
        if (is_executable_file(file)) return file;
    }
    return std::nullopt;
}

std::optional<std::filesystem::path> find_on_path(const std::string& name) {
    const char* const path = std::getenv("PATH");
    return find_in_folders(name, path != nullptr ? path : "/bin:/usr/bin");
}

}  // namespace mpiprof

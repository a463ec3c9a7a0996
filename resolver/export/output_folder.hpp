// The folder that `resolve` fills. It replaces what `resolve` wrote there before, and nothing else.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace mpiprof {

enum class Readers { as_usual, owner_only };

class OutputFolder {
public:
    /// Throws an Error where `path` cannot be a folder. Creates nothing yet.
    explicit OutputFolder(std::filesystem::path path);

    /// Keeps a file from being replaced, whoever wrote it.
    void protect(const std::string& input);

    /// Reserves a name, with a number added where it is reserved already. Throws a usage Error where
    /// a file would be lost: claim all names first, so that this comes before any work.
    std::string claim(const std::string& name);

    /// Writes a file whole or not at all. Throws an Error.
    void write(const std::string& name, std::string_view contents, Readers readers = Readers::as_usual);

    /// As the user would type it.
    std::string path_of(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
    std::set<std::filesystem::path> inputs_;
    std::set<std::string> claimed_;
    std::set<std::string> written_before_;
};

}  // namespace mpiprof

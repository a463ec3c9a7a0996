#include "resolver/export/output_folder.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// A record of the files that `resolve` wrote. It only grows.
constexpr const char* list_name = ".mpiprof-resolve";

Error write_error(const fs::path& path, const std::string& cause) {
    return Error{{.what = "cannot write " + path.string() + ": " + cause,
                  .remedy = "give -o a folder that you can write to, and that has free space"}};
}

void write_to(const fs::path& path, std::string_view contents, std::ios::openmode mode) {
    std::ofstream file{path, mode};
    file << contents;
    file.close();
    if (!file) throw fs::filesystem_error{"write", path, {errno, std::generic_category()}};
}

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_{std::move(path)} {
    std::error_code ignored;
    if (fs::exists(path_, ignored) && !fs::is_directory(path_, ignored)) {
        throw usage_error("-o " + path_.string() + " is a file",
                          "resolve writes several files: name a folder");
    }
    for (std::string& name : read_record(path_ / list_name).value_or(Record{}).texts("file")) {
        written_before_.insert(std::move(name));
    }
}

void OutputFolder::protect(const std::string& input) {
    std::error_code ignored;
    inputs_.insert(fs::canonical(input, ignored));
}

std::string OutputFolder::claim(const std::string& name) {
    std::string unique = name;
    for (int number = 2; !claimed_.insert(unique).second; ++number)
        unique = name + '.' + std::to_string(number);

    std::error_code absent;
    const fs::path existing = fs::canonical(path_ / unique, absent);
    if (absent) return unique;
    if (inputs_.contains(existing)) {
        throw usage_error(path_of(unique) + " is an input, and measurements are never overwritten",
                          "name another folder with -o");
    }
    if (!written_before_.contains(unique)) {
        throw usage_error(path_of(unique) + " exists, and resolve did not write it",
                          "move it away, or name another folder with -o");
    }
    return unique;
}

void OutputFolder::write(const std::string& name, std::string_view contents, Readers readers) {
    const fs::path target = path_ / name;
    const fs::path draft = target.parent_path() / (".draft." + this_host() + '.' + std::to_string(getpid()));
    try {
        fs::create_directories(target.parent_path());
        write_to(draft, "", std::ios::binary);
        if (readers == Readers::owner_only)
            fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
        write_to(draft, contents, std::ios::binary);
        if (written_before_.insert(name).second) {
            write_to(path_ / list_name, format_record({{{"file", {name}}}}), std::ios::app);
        }
        fs::rename(draft, target);
    } catch (const fs::filesystem_error& failure) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw write_error(target, failure.code().message());
    }
}

}  // namespace mpiprof

#include "launcher/job/forced_libraries.hpp"

#include <algorithm>
#include <filesystem>

#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The plan travels as one argument, a third longer than its record, and Linux allows 128 KiB.
constexpr std::size_t largest_forced_record = 80'000;

Error cannot_force(std::string what, std::string remedy) {
    return Error{{.what = std::move(what), .remedy = std::move(remedy)}, exit_status::cannot_start};
}

bool is_dynamic_loader(const std::string& soname) {
    return soname.starts_with("ld-linux");
}

ForcedLibrary as_forced(const std::filesystem::path& path, const LibraryFile& file, bool from_folder) {
    return {file.soname.empty() ? path.filename().string() : file.soname, path, file.build_mark, from_folder};
}

ForcedLibrary forced_file(const std::string& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
        throw cannot_force("the forced library " + path + " is a folder",
                           "use --lib-dir " + shell_quote(path));
    }
    const LibraryFile file = inspect_library(path);
    if (file.defect.starts_with("cannot be read")) {
        throw cannot_force(
            "the forced library " + path + ' ' + file.defect,
            "check the permissions of the file and its folders: namei -l " + shell_quote(path));
    }
    if (!file.defect.empty()) {
        const bool has_debug_only = file.defect.find("debug file") != std::string::npos;
        throw cannot_force("the forced library " + path + ' ' + file.defect,
                           has_debug_only
                               ? "give its folder to --debug-dir instead"
                               : "give --lib the shared library itself, as in --lib ~/lib64/libfftw3.so.3");
    }
    if (is_dynamic_loader(file.soname)) {
        throw cannot_force(path + " is a dynamic loader, which cannot be forced",
                           "put it in front of the program instead: " + shell_quote(path) + " PROGRAM");
    }
    return as_forced(path, file, false);
}

std::vector<std::filesystem::path> list_library_names(const std::string& folder) {
    std::error_code error;
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator{folder, error}) {
        const std::string name = entry.path().filename();
        if (name.ends_with(".so") || name.find(".so.") != std::string::npos) files.push_back(entry.path());
    }
    if (error == std::errc::not_a_directory) {
        throw cannot_force("the forced folder " + folder + " is a file", "use --lib " + shell_quote(folder));
    }
    if (error) {
        throw cannot_force("cannot read the forced folder " + folder + ": " + error.message(),
                           "give --lib-dir the folder that holds the shared libraries");
    }
    std::ranges::sort(files);
    return files;
}

std::vector<ForcedLibrary> forced_folder(const std::string& folder) {
    std::vector<ForcedLibrary> libraries;
    std::string refused;
    for (const std::filesystem::path& path : list_library_names(folder)) {
        const LibraryFile file = inspect_library(path);
        if (!file.defect.empty()) {
            refused = path.string() + ' ' + file.defect;
            // Linker scripts, debug files and dangling links are at home among libraries.
            if (file.is_damaged_or_foreign)
                throw cannot_force("the forced library " + refused,
                                   "remove it from the folder, or name the others with --lib");
        } else if (!is_dynamic_loader(file.soname)) {
            libraries.push_back(as_forced(path, file, true));
        }
    }
    if (libraries.empty()) {
        throw Error{
            {.what = "the forced folder " + folder + " holds no shared library",
             .cause = refused,
             .remedy = "give --lib-dir the folder with the .so files, which is often lib, lib64 or .libs"},
            exit_status::cannot_start};
    }
    // Of several files with one soname, the loader would take the one that is called so.
    std::stable_partition(libraries.begin(), libraries.end(), [](const ForcedLibrary& library) {
        return base_name(library.path) == library.soname;
    });
    return libraries;
}

void refuse_oversized(const std::vector<ForcedLibrary>& libraries) {
    Record record;
    add_loader_plan(record, {.forced = libraries});
    if (format_record(record).size() <= largest_forced_record) return;
    throw cannot_force(
        std::to_string(libraries.size()) + " forced libraries are more than a launcher's line can carry",
        "name those that matter with --lib, and put the folder in LD_LIBRARY_PATH");
}

}  // namespace

std::vector<ForcedLibrary> find_forced_libraries(const std::vector<std::string>& files,
                                                 const std::vector<std::string>& folders) {
    std::vector<ForcedLibrary> forced;
    const auto with_soname = [&forced](const std::string& soname) {
        return std::ranges::find(forced, soname, &ForcedLibrary::soname);
    };
    for (const std::string& path : files) {
        const ForcedLibrary library = forced_file(path);
        const auto earlier = with_soname(library.soname);
        if (earlier == forced.end()) {
            forced.push_back(library);
        } else if (real_path(earlier->path) != real_path(path)) {
            throw usage_error(earlier->path + " and " + path + " are both " + library.soname,
                              "give --lib only one of them");
        }
    }
    for (const std::string& folder : folders) {
        for (const ForcedLibrary& library : forced_folder(folder)) {
            if (with_soname(library.soname) == forced.end()) forced.push_back(library);
        }
    }
    refuse_oversized(forced);
    return forced;
}

}  // namespace mpiprof

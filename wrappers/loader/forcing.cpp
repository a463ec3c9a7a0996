#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>

#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view list_separators = " :;";

std::string listable_folder(const std::string& folder) {
    if (folder.find_first_of(list_separators) == std::string::npos) return folder;
    // A descriptor, unlike a link in /tmp, leaves nothing behind. It stays open on purpose.
    static std::map<std::string, int> descriptors;
    const auto [known, is_new] = descriptors.try_emplace(folder, -1);
    if (is_new) known->second = open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(known->second);
}

void write_forced_table(const std::vector<ForcedLibrary>& libraries,
                        const std::filesystem::path& rank_folder) {
    const std::filesystem::path file = rank_folder / forced_table_name;
    std::ofstream table{file, std::ios::binary};
    for (const ForcedLibrary& library : libraries) {
        table << library.soname << '\0' << library.path << '\0' << library.build_mark << '\0';
    }
    table.close();
    if (!table) {
        throw Error{
            {.what = "cannot write " + file.string() + ": " + system_message(errno),
             .remedy = remedy_for_error(errno, "choose a writable folder with free space, with -o DIR")}};
    }
}

std::string mismatch_of(const ForcedLibrary& library) {
    const LibraryFile file = inspect_library(library.path);
    if (!file.defect.empty() || file.build_mark == library.build_mark) return file.defect;
    return "is another build: its build-id starts " + file.build_mark + ", on the launching host " +
           library.build_mark;
}

}  // namespace

std::string listable_path(const std::filesystem::path& file) {
    return std::filesystem::path{listable_folder(file.parent_path())} / file.filename();
}

std::vector<ForcingRequest> forcing_requests(const LoaderPlan& plan) {
    std::vector<ForcingRequest> requests;
    for (const ForcedLibrary& library : plan.forced) {
        const std::filesystem::path file = library.path;
        const std::string named = library.from_folder ? file.parent_path() : file;
        if (requests.empty() || requests.back().path != named) requests.push_back({.path = named});
        requests.back().sonames.push_back(library.soname);
    }
    return requests;
}

void force_with_auditor(const LoaderPlan& plan, const LoaderContext& context) {
    write_forced_table(plan.forced, context.rank_folder);
}

void search_forced_folders(const std::vector<ForcedLibrary>& libraries, Environment& environment) {
    std::vector<std::string> folders;
    for (const ForcedLibrary& library : libraries) {
        const std::string folder = std::filesystem::path{library.path}.parent_path();
        if (library.from_folder && (folders.empty() || folders.back() != folder)) folders.push_back(folder);
    }
    if (!folders.empty()) environment.prepend("LD_LIBRARY_PATH", join(folders, ":"));
}

void force_without_auditor(const LoaderPlan& plan, const LoaderContext& context, Environment& environment) {
    std::vector<ForcedLibrary> listable = plan.forced;
    for (ForcedLibrary& library : listable) library.path = listable_path(library.path);
    write_forced_table(listable, context.rank_folder);
    search_forced_folders(listable, environment);

    std::vector<std::string> preloads = split_preload(environment.get("LD_PRELOAD").value_or(""));
    for (std::string& entry : preloads) {
        const auto forced =
            std::ranges::find(listable, inspect_library(entry).soname, &ForcedLibrary::soname);
        if (forced != listable.end()) entry = forced->path;
    }
    environment.set("LD_PRELOAD", join(preloads, ":"));
    for (const ForcedLibrary& library : forced_dependencies(plan, context.program, environment)) {
        environment.append("LD_PRELOAD", listable_path(library.path));
    }
}

std::vector<ForcedLibrary> forced_dependencies(const LoaderPlan& plan, const std::filesystem::path& program,
                                               const Environment& environment) {
    std::vector<ForcedLibrary> needed;
    for (const Dependency& dependency : list_dependencies(program, environment)) {
        const auto forced = std::ranges::find(plan.forced, dependency.name, &ForcedLibrary::soname);
        // One that the loader finds by itself keeps its place in the order of symbol lookup.
        if (forced != plan.forced.end() && real_path(dependency.path) != real_path(forced->path))
            needed.push_back(*forced);
    }
    return needed;
}

std::vector<Problem> check_forced_files(const LoaderPlan& plan) {
    std::vector<Problem> problems;
    std::filesystem::path reported_folder;
    for (const ForcedLibrary& library : plan.forced) {
        const std::filesystem::path folder = std::filesystem::path{library.path}.parent_path();
        if (library.from_folder && folder == reported_folder) continue;
        const std::string mismatch = mismatch_of(library);
        if (mismatch.empty()) continue;
        if (library.from_folder) reported_folder = folder;
        const std::string copied = library.from_folder ? folder.string() + '/' : library.path;
        problems.push_back(
            {.what = "the forced library " + library.path + ' ' + mismatch,
             .remedy = "keep it in a folder that all hosts share, or copy it to each: rsync -aLR " +
                       shell_quote(copied) + " HOST:/"});
    }
    return problems;
}

}  // namespace mpiprof

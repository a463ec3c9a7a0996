// After the program: was forcing honoured, and which other copies did this host have?
#include <algorithm>
#include <set>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

Problem describe_violation(const ForcedLibrary& library, const ProcessImage& image, const Load& load) {
    const std::string stopped = std::string{base_name(image.program)} + " was stopped: ";
    if (load.path == real_path(library.path)) {
        return {.what = stopped + "the forced library " + library.path + " changed after the job had started",
                .remedy = "wait until it is completely built, and run again"};
    }
    return {
        .what = stopped + "it loaded " + load.path + " in place of the forced " + library.path,
        .cause = image.audited
                     ? "it was asked for by another name, " + load.opened_as + ", which could not be forced"
                     : "without the auditor (glibc before 2.35, or --no-audit) this load could not be forced",
        .remedy = "to load your copy at the start, add --env " + shell_quote("LD_PRELOAD=" + library.path)};
}

std::optional<Problem> find_violation(const LoaderPlan& plan, const std::vector<ProcessImage>& images) {
    for (const ProcessImage& image : images) {
        for (const Load& load : image.loads) {
            const auto library = std::ranges::find(plan.forced, load.violates, &ForcedLibrary::soname);
            if (library != plan.forced.end()) return describe_violation(*library, image, load);
        }
    }
    return std::nullopt;
}

std::optional<Problem> find_tls_failure(const std::vector<ProcessImage>& images) {
    for (const ProcessImage& image : images) {
        if (image.tls_wanted == 0) continue;
        return Problem{
            .what = image.program + " did not start: cannot allocate memory in static TLS block",
            .cause = "with an auditor, glibc must be told how much thread-local storage the libraries have",
            .remedy = std::string{"add --no-audit, or --env GLIBC_TUNABLES="} + static_tls_tunable +
                      std::to_string(image.tls_wanted)};
    }
    return std::nullopt;
}

LibraryCopy first_copy_in(const std::vector<std::string>& folders, const std::string& name) {
    for (const std::string& folder : folders) {
        LibraryCopy copy = library_copy(name, std::filesystem::path{folder} / name);
        if (!copy.path.empty()) return copy;
    }
    return {.name = name};
}

/// Programs, the loader, the vdso and forced libraries are never searched for.
bool was_searched(const Load& load) {
    return !load.forced && load.opened_as.find('/') != std::string::npos &&
           !load.name().starts_with("ld-linux");
}

std::vector<LibraryCopy> find_passed_over(const LoaderRecord& record,
                                          const std::vector<ProcessImage>& images) {
    std::vector<LibraryCopy> copies;
    std::set<std::string> checked;
    for (const ProcessImage& image : images) {
        for (const Load& load : image.loads) {
            if (!was_searched(load) || !checked.insert(load.path).second) continue;
            LibraryCopy copy = first_copy_in(record.user_folders, load.name());
            if (!copy.path.empty() && !copy.is_like(load)) copies.push_back(std::move(copy));
        }
    }
    return copies;
}

/// The LD_LIBRARY_PATH that a process would have had without forwarding; nothing where it is the same.
std::optional<std::string> plain_library_path(const LoaderRecord& record, std::string actual) {
    const std::size_t start = actual.find(record.library_path);
    if (record.library_path == record.own_library_path || start == std::string::npos) return std::nullopt;
    // A script may have added to it. No file is in /dev/null, whereas an empty entry means a folder.
    return actual.replace(start, record.library_path.size(),
                          record.own_library_path.empty() ? "/dev/null" : record.own_library_path);
}

bool lies_in(const std::vector<std::string>& folders, const Load& load) {
    const std::string own_folder = std::filesystem::path{load.opened_as}.parent_path();
    return std::ranges::any_of(
        folders, [&](const std::string& folder) { return is_same_file(folder.c_str(), own_folder.c_str()); });
}

/// The loader is asked for what the program needs. For a plug-in, the likely folders are tried.
LibraryCopy plain_choice(const ProcessImage& image, const Load& load, const std::string& library_path,
                         const std::vector<Dependency>& dependencies) {
    const auto needed = std::ranges::find(dependencies, load.name(), &Dependency::name);
    if (needed != dependencies.end()) return library_copy(load.name(), needed->path);
    std::vector<std::string> folders = split_library_path(library_path);
    for (const Load& other : image.loads) {
        for (std::string& folder : split_library_path(other.runpath)) folders.push_back(std::move(folder));
    }
    const auto libc = std::ranges::find(image.loads, "libc.so.6", &Load::soname);
    if (libc != image.loads.end()) folders.push_back(std::filesystem::path{libc->path}.parent_path());
    return first_copy_in(folders, load.name());
}

void add_forwarding_effects(const ProcessImage& image, std::set<std::string>& checked, LoaderRecord& record) {
    const std::optional<std::string> plain_path = plain_library_path(record, image.library_path);
    if (!plain_path) return;
    std::optional<std::vector<Dependency>> dependencies;
    for (const Load& load : image.loads) {
        const bool by_variable = image.audited ? load.search_step == "ld_library_path"
                                               : base_name(load.opened_as) == load.name() &&
                                                     image.preload.find(load.opened_as) == std::string::npos;
        if (!was_searched(load) || !by_variable || !checked.insert(load.path).second) continue;
        if (!lies_in(record.user_folders, load)) continue;
        if (!dependencies) {
            Environment plain;
            plain.set("LD_LIBRARY_PATH", *plain_path);
            dependencies = list_dependencies(image.program, plain);
        }
        LibraryCopy instead = plain_choice(image, load, *plain_path, *dependencies);
        if (real_path(instead.path) != load.path) record.without_forwarding.push_back(std::move(instead));
    }
}

}  // namespace

LoaderOutcome check_loader(const LoaderPlan& plan, const RankFolder& rank_folder,
                           std::optional<int> exit_code) {
    std::vector<ProcessImage> images = read_process_images(rank_folder);
    LoaderOutcome outcome{.violation = find_violation(plan, images)};
    if (const std::optional<Problem> failure = find_tls_failure(images); failure && exit_code != 0) {
        outcome.warnings.push_back(*failure);
    }

    // A container has files of its own, and never gets the host's LD_LIBRARY_PATH.
    std::erase_if(images,
                  [](const ProcessImage& image) { return image.preload.starts_with(library_folder_inside); });
    LoaderRecord record = read_loader_record(rank_folder);
    record.passed_over = find_passed_over(record, images);
    std::set<std::string> checked;
    for (const ProcessImage& image : images) add_forwarding_effects(image, checked, record);
    if (record.passed_over.empty() && record.without_forwarding.empty()) return outcome;
    try {
        write_loader_record(rank_folder.path(), record);
    } catch (const Error& error) {
        outcome.warnings.push_back(error.problem());
    }
    return outcome;
}

}  // namespace mpiprof

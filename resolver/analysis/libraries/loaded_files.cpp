#include "resolver/analysis/libraries/loaded_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

/// Seconds of copying, while the allocation may still run.
constexpr std::uint64_t saved_objects_budget = std::uint64_t{1} << 30;

bool is_build_that_ran(const ElfFile& file, const Module& module) {
    // A stripped copy has the same build-id.
    const bool same_size = !module.stamp || module.stamp->size == file.image().size();
    return file.build_id() == module.build_id && same_size;
}

bool may_be_rebuilt(const LoadedObject& object) {
    const std::filesystem::path file = object.module.path;
    return object.module.saved_copy.empty() && !is_system_file(object.module.path) &&
           access(file.parent_path().c_str(), W_OK) == 0;
}

/// Each build once.
std::vector<const LoadedObject*> own_objects_newest_first(const LoadedLibraries& loads) {
    std::vector<const LoadedObject*> objects;
    std::set<std::pair<std::string, std::string>> seen;
    for (const LoadedObject& object : loads.objects) {
        if (may_be_rebuilt(object) && seen.emplace(object.module.path, object.module.build_id).second)
            objects.push_back(&object);
    }
    std::ranges::stable_sort(objects, std::greater{}, [](const LoadedObject* object) {
        return object->module.stamp.value_or(FileStamp{}).modified_ns;
    });
    return objects;
}

bool save_object_copy(const ElfFile& file, const std::string& run) {
    const std::filesystem::path place = saved_object_path(run, file.build_id());
    const std::filesystem::path draft = place.string() + ".draft";
    std::error_code failure;
    std::filesystem::create_directory(place.parent_path(), failure);
    if (std::filesystem::copy_file(file.path(), draft, failure))
        std::filesystem::rename(draft, place, failure);
    std::error_code already_renamed;
    std::filesystem::remove(draft, already_renamed);
    return !failure;
}

}  // namespace

bool is_system_file(std::string_view path) {
    constexpr std::array<std::string_view, 8> folders{"/usr/lib/", "/usr/lib64/", "/usr/bin/", "/usr/sbin/",
                                                      "/lib/",     "/lib64/",     "/bin/",     "/sbin/"};
    return std::ranges::any_of(folders, [&](std::string_view folder) { return path.starts_with(folder); });
}

std::shared_ptr<const ElfFile> open_loaded_file(const LoadedObject& object) {
    for (const std::string& path : {object.module.saved_copy, object.module.path}) {
        try {
            auto file = path.empty() ? nullptr : ElfFile::open(path);
            if (file && is_build_that_ran(*file, object.module)) return file;
        } catch (const Error&) {
            continue;  // it is gone, or on another host
        }
    }
    return nullptr;
}

std::optional<Problem> save_own_objects(const LoadedLibraries& loads, const std::string& run) {
    std::uint64_t room = saved_objects_budget;
    std::vector<std::string> unsaved;
    for (const LoadedObject* object : own_objects_newest_first(loads)) {
        const std::shared_ptr<const ElfFile> file = open_loaded_file(*object);
        if (!file) continue;  // already replaced, which the report will say
        if (!file->build_id().empty() && file->image().size() <= room && save_object_copy(*file, run)) {
            room -= file->image().size();
        } else {
            unsaved.push_back(object->module.path);
        }
    }
    if (unsaved.empty()) return std::nullopt;
    const std::string others = unsaved.size() > 1 ? " and " + count_of(unsaved.size() - 1, "other file") : "";
    return Problem{
        .what = "the run has no function names yet for " + unsaved.front() + others,
        .cause = "mpiprof copies your own files into the run only if they have a build-id, and only up to " +
                 format_size(saved_objects_budget)};
}

}  // namespace mpiprof

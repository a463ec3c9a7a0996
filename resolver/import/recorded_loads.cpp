#include "resolver/import/recorded_loads.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

/// How the kernel shows a mapped file that was removed or replaced.
constexpr std::string_view deleted_suffix = " (deleted)";

/// Before a path that may lie in a container's image, where it could be mistaken for the host's file.
constexpr std::string_view container_prefix = "container:";

std::string_view without_deleted(std::string_view path) {
    return path.substr(0, path.size() - (path.ends_with(deleted_suffix) ? deleted_suffix.size() : 0));
}

bool starts_container(const ProcessImage& image) {
    return image.loads.empty() && is_container_runtime(base_name(image.program));
}

void take_identity(Module& module, const Load& load) {
    module.path = load.path;
    module.build_id = load.build_id;
    if (load.build_id.empty() && (load.file_size != 0 || load.code_hash != 0)) {
        module.stamp = FileStamp{load.file_size, load.modified_ns, load.code_hash};
    }
    for (const LoadedSegment& segment : load.segments) {
        module.segments.push_back(
            {FileOffset{segment.offset}, ElfAddress{segment.address}, segment.file_size, segment.executable});
    }
}

bool is_same_build(const Load& one, const Load& other) {
    return one.build_id == other.build_id && one.code_hash == other.code_hash;
}

/// perf keeps 20 bytes of a build-id, and may pad a shorter one.
bool may_have_build_id(const Load& load, std::string_view build_id) {
    if (build_id.empty()) return true;
    return !load.build_id.empty() &&
           (build_id.starts_with(load.build_id) || load.build_id.starts_with(build_id));
}

std::vector<const Load*> loads_of(std::span<const ProcessImage> images, std::optional<std::uint32_t> pid,
                                  std::string_view path, std::string_view build_id) {
    std::vector<const Load*> found;
    for (const ProcessImage& image : images) {
        if (pid && image.pid != *pid) continue;
        for (const Load& load : image.loads) {
            if (without_deleted(load.path) == path && may_have_build_id(load, build_id))
                found.push_back(&load);
        }
    }
    return found;
}

bool is_same_code(const Mapping& one, const Mapping& other) {
    return one.begin == other.begin && one.offset == other.offset &&
           module_identity(one.module->module()) == module_identity(other.module->module());
}

Module module_of_load(const Load& load, std::uint32_t pid) {
    Module module = module_for_mapping(load.path, pid);
    take_identity(module, load);
    return module;
}

std::optional<FileOffset> offset_in_code(const Load& load, RuntimeAddress address) {
    for (const LoadedSegment& segment : load.segments) {
        const std::uint64_t distance = value(address) - load.bias - segment.address;
        if (segment.executable && distance < segment.file_size) return FileOffset{segment.offset + distance};
    }
    return std::nullopt;
}

std::vector<Mapping> code_mappings(const ProcessImage& image) {
    std::vector<Mapping> mappings;
    for (const Load& load : image.loads) {
        const auto mapped = std::make_shared<MappedModule>(module_of_load(load, image.pid));
        for (const LoadedSegment& segment : load.segments) {
            const std::uint64_t begin = load.bias + segment.address;
            if (segment.executable)
                mappings.push_back({begin, begin + segment.file_size, FileOffset{segment.offset}, mapped});
        }
    }
    return mappings;
}

}  // namespace

void identify_module(Module& module, std::span<const ProcessImage> images, std::uint32_t pid) {
    if (module.kind != ModuleKind::file && module.kind != ModuleKind::vdso) return;
    const std::string_view path = without_deleted(module.path);

    std::vector<const Load*> loads = loads_of(images, pid, path, module.build_id);
    if (loads.empty()) loads = loads_of(images, std::nullopt, path, module.build_id);
    if (loads.empty() && module.build_id.empty() && path.starts_with("/memfd:")) {
        module = module_for_mapping("", pid);  // a compiler at run time writes its code there too
    } else if (loads.empty()) {
        // Without an identity the suffix stays: what lies at the path now is another file.
        if (!module.build_id.empty()) module.path.resize(path.size());
        if (module.build_id.empty() && module.kind == ModuleKind::file &&
            std::ranges::any_of(images, starts_container))
            module.path.insert(0, container_prefix);
    } else if (std::ranges::all_of(loads,
                                   [&](const Load* load) { return is_same_build(*load, *loads.front()); })) {
        take_identity(module, *loads.front());
    } else {
        module.path = std::string{path} + " (several builds)";
    }
}

bool is_container_helper(std::string_view path, std::span<const ProcessImage> images) {
    return is_container_program(base_name(path)) && std::ranges::any_of(images, starts_container) &&
           loads_of(images, std::nullopt, path, "").empty();
}

const ProcessImage* last_image(std::span<const ProcessImage> images, std::uint32_t pid) {
    const auto last =
        std::find_if(images.rbegin(), images.rend(), [&](const auto& image) { return image.pid == pid; });
    return last == images.rend() ? nullptr : &*last;
}

AddressSpace recorded_address_space(const ProcessImage& image) {
    std::vector<Mapping> mappings = code_mappings(image);
    std::ranges::stable_sort(mappings, {}, &Mapping::begin);
    mappings.erase(std::unique(mappings.begin(), mappings.end(), is_same_code), mappings.end());

    AddressSpace space;
    std::uint64_t covered = 0;  // the end of all that began earlier
    for (const Mapping& mapping : mappings) {
        space.map(mapping);
        space.map({.begin = mapping.begin, .end = std::min(covered, mapping.end)});
        covered = std::max(covered, mapping.end);
    }
    return space;
}

LocationId CallSites::locate(std::uint32_t pid, ReturnAddress return_address) {
    const ProcessImage* const image = last_image(images_, pid);
    if (image == nullptr) return {};
    const auto identity = [pid](const Load& load) { return module_identity(module_of_load(load, pid)); };
    const Load* holder = nullptr;
    FileOffset place{};
    for (const Load& load : image->loads) {
        const std::optional<FileOffset> offset = offset_in_code(load, call_site(return_address));
        if (!offset) continue;
        if (holder != nullptr && (*offset != place || identity(load) != identity(*holder))) return {};
        if (holder == nullptr) holder = &load;
        place = *offset;
    }
    if (holder == nullptr) return {};
    ModuleId& module = modules_[holder];
    if (!module) module = tables_.module(module_of_load(*holder, pid));
    return tables_.location({module, place});
}

}  // namespace mpiprof

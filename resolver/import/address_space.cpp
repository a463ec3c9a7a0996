#include "resolver/import/address_space.hpp"

#include <algorithm>
#include <array>

namespace mpiprof {

void MappedModule::add_extent(MappedExtent extent) {
    constexpr std::size_t max_extents = 256;  // code that is patched page by page adds nothing more
    std::vector<MappedExtent>& extents = module_.evidence.extents;
    if (extents.size() == max_extents || std::ranges::find(extents, extent) != extents.end()) return;
    extents.push_back(extent);
    id_ = {};
}

void MappedModule::set_build_id(const std::string& build_id) {
    if (!module_.build_id.empty()) return;
    module_.build_id = build_id;
    id_ = {};
}

void AddressSpace::split_at(std::uint64_t address) {
    const auto holder = mappings_.upper_bound(address);
    if (holder == mappings_.end() || holder->second.begin >= address) return;
    Mapping& upper = holder->second;
    mappings_.emplace(address, Mapping{upper.begin, address, upper.offset, upper.module});
    upper.offset = upper.offset_of(RuntimeAddress{address});
    upper.begin = address;
}

void AddressSpace::map(Mapping mapping) {
    if (mapping.begin >= mapping.end) return;
    split_at(mapping.begin);
    split_at(mapping.end);
    mappings_.erase(mappings_.upper_bound(mapping.begin), mappings_.upper_bound(mapping.end));
    const std::uint64_t end = mapping.end;
    mappings_.emplace(end, std::move(mapping));
    pushed_ = {};
    last_found_ = nullptr;
}

void AddressSpace::map_all(const AddressSpace& other) {
    for (const auto& [end, mapping] : other.mappings_) map(mapping);
}

void AddressSpace::map_known(const AddressSpace& other) {
    for (const auto& [end, mapping] : other.mappings_) {
        if (mapping.module) map(mapping);
    }
}

bool AddressSpace::is_disputed(RuntimeAddress address) const {
    const auto holder = mappings_.upper_bound(value(address));
    return holder != mappings_.end() && holder->second.contains(address) && !holder->second.module;
}

const Mapping* AddressSpace::find(RuntimeAddress address) const {
    if (last_found_ != nullptr && last_found_->contains(address)) return last_found_;
    const auto holder = mappings_.upper_bound(value(address));
    if (holder == mappings_.end() || holder->second.begin > value(address) || !holder->second.module)
        return nullptr;
    return last_found_ = &holder->second;
}

std::vector<Mapping> AddressSpace::within(std::uint64_t begin, std::uint64_t end) const {
    std::vector<Mapping> parts;
    for (auto next = mappings_.upper_bound(begin); next != mappings_.end() && next->second.begin < end;
         ++next) {
        const Mapping& whole = next->second;
        const std::uint64_t start = std::max(begin, whole.begin);
        if (whole.module)
            parts.push_back(
                {start, std::min(end, whole.end), whole.offset_of(RuntimeAddress{start}), whole.module});
    }
    return parts;
}

std::size_t AddressSpace::count_mapped(std::span<const RuntimeAddress> addresses) const {
    const auto is_mapped = [&](RuntimeAddress address) { return find(address) != nullptr; };
    return static_cast<std::size_t>(std::ranges::find_if_not(addresses, is_mapped) - addresses.begin());
}

LocationId AddressSpace::locate(RuntimeAddress address, Interner& tables) const {
    const Mapping* const mapping = find(address);
    if (mapping == nullptr) return tables.unknown_location(address);
    const ModuleKind kind = mapping->module->module().kind;
    const bool in_file = kind == ModuleKind::file || kind == ModuleKind::vdso;
    return tables.location(
        {mapping->module->id(tables), in_file ? Position{mapping->offset_of(address)} : address});
}

StackId AddressSpace::push(StackId caller, RuntimeAddress address, Interner& tables) {
    return pushed_.find_or_add(value(address), caller.index,
                               [&] { return tables.stack(caller, locate(address, tables)); });
}

Module module_for_mapping(std::string_view path, std::uint32_t pid) {
    constexpr std::array<std::string_view, 7> without_file{"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                                           "[heap]", "[stack",    "[anon"};
    if (path.empty() ||
        std::ranges::any_of(without_file, [&](auto start) { return path.starts_with(start); })) {
        return {.kind = ModuleKind::anonymous, .path = "/tmp/perf-" + std::to_string(pid) + ".map"};
    }
    if (path == "[vdso]") return {.kind = ModuleKind::vdso, .path = std::string{path}};
    return {.kind = path.starts_with('[') ? ModuleKind::unknown : ModuleKind::file,
            .path = std::string{path}};
}

}  // namespace mpiprof

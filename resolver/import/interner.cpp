#include "resolver/import/interner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace mpiprof {
namespace {

/// Whether boots of this kernel differ only by the distance between their anchors.
bool is_relocatable_kernel(const Module& module) {
    return module.kind == ModuleKind::kernel && !module.build_id.empty() &&
           value(module.kernel.anchor_address) != 0;
}

/// Leaves `known` sorted by `key`, without repeats.
template <class Item>
void unite(std::vector<Item>& known, std::vector<Item> more, auto key) {
    if (more.empty()) return;
    const auto before = [&](const Item& one, const Item& other) { return key(one) < key(other); };
    std::sort(more.begin(), more.end(), before);
    const auto middle =
        known.insert(known.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
    std::inplace_merge(known.begin(), middle, known.end(), before);
    const auto same = [&](const Item& one, const Item& other) { return key(one) == key(other); };
    known.erase(std::unique(known.begin(), known.end(), same), known.end());
}

void add_evidence(ModuleEvidence& known, ModuleEvidence more) {
    unite(known.extents, std::move(more.extents),
          [](const MappedExtent& extent) { return std::tie(extent.offset, extent.size); });
    unite(known.entries, std::move(more.entries),
          [](const KnownEntry& entry) { return std::tie(entry.address, entry.name); });
    // A file must be older than every profile that names it.
    if (!known.profiled_ns || (more.profiled_ns && *more.profiled_ns < *known.profiled_ns)) {
        known.profiled_ns = more.profiled_ns;
    }
}

struct PositionNumber {
    std::uint64_t operator()(std::monostate /*none*/) const { return 0; }
    std::uint64_t operator()(auto address) const { return value(address); }
};

}  // namespace

std::string module_identity(const Module& module) {
    if (module.kind == ModuleKind::kernel && !is_relocatable_kernel(module)) {
        return fmt::format("kernel {} {} {} {:x} {}", module.build_id, module.kernel.release,
                           module.kernel.boot_id, value(module.kernel.anchor_address), module.path);
    }
    const auto kind = static_cast<int>(module.kind);
    if (!module.build_id.empty())
        return fmt::format("{} {} {}", kind, module.build_id, module.kernel.anchor_symbol);
    const FileStamp stamp = module.stamp.value_or(FileStamp{});
    return fmt::format("{}: {} {} {} {}", kind, stamp.size, stamp.modified_ns, stamp.code_hash, module.path);
}

ModuleId Interner::module(Module module) {
    const ModuleId next{static_cast<std::uint32_t>(modules_.size())};
    const ModuleId id = module_ids_.try_emplace(module_identity(module), next).first->second;
    ModuleEvidence evidence = std::exchange(module.evidence, {});
    if (id == next) {
        if (copies_ != nullptr) attach_saved_copy(module, *copies_);
        modules_.push_back(std::move(module));
    } else {
        Module& known = modules_[id.index];
        if (known.segments.empty()) known.segments = std::move(module.segments);
        if (known.saved_copy.empty()) known.saved_copy = std::move(module.saved_copy);
        if (known.architecture == Architecture::unknown) known.architecture = module.architecture;
    }
    add_evidence(modules_[id.index].evidence, std::move(evidence));
    return id;
}

LabelId Interner::label(std::string_view function, std::string_view file, std::uint32_t line) {
    const std::hash<std::string_view> hash_of;
    const auto add = [&] { return labels_.add({std::string{function}, std::string{file}, line}); };
    for (std::size_t hash = hash_of(function) * 31 + hash_of(file);; ++hash) {
        const LabelId id = label_ids_.find_or_add(hash, line, add);
        if (labels_[id].function == function && labels_[id].file == file) return id;
    }
}

void Interner::expect_locations(std::size_t count) {
    locations_.reserve(count);
    outermost_.reserve(count);
    stacks_.reserve(count);
    code_blocks_.reserve(count / 2);
}

LocationId Interner::add_location(const Location& location) {
    outermost_.add({});
    return locations_.add(location);
}

LocationId& Interner::first_location_at(ModuleId module, ElfAddress address) {
    constexpr std::size_t block_size = std::tuple_size_v<CodeBlock>;
    constexpr std::size_t page_size = block_size * std::tuple_size_v<CodePage>;
    const std::uint64_t number = value(address) / page_size;
    if (number != last_page_.number || module != last_page_.module) {
        last_page_ = {module, number,
                      code_page_ids_.find_or_add(number, module.index, [&] { return code_pages_.add({}); })};
    }
    Id<CodeBlock>& block = code_pages_[last_page_.id][value(address) % page_size / block_size];
    if (!block) block = code_blocks_.add({});
    return code_blocks_[block][value(address) % block_size];
}

LocationId Interner::location(const Location& location) {
    if (const auto* const address = std::get_if<ElfAddress>(&location.position); address != nullptr) {
        LocationId& first = first_location_at(location.module, *address);
        if (!first) first = add_location(location);
        if (locations_[first].label == location.label) return first;
    }
    constexpr auto kinds = static_cast<std::uint32_t>(std::variant_size_v<Position>);
    const auto kind = static_cast<std::uint32_t>(location.position.index());
    return location_ids_.find_or_add(std::visit(PositionNumber{}, location.position),
                                     key_of(location.module.index * kinds + kind, location.label.index),
                                     [&] { return add_location(location); });
}

StackId Interner::stack(StackId caller, LocationId location) {
    const auto add = [&] { return stacks_.add({caller, location}); };
    if (caller || !location) return stack_ids_.find_or_add(caller.index, location.index, add);
    if (!outermost_[location]) outermost_[location] = add();
    return outermost_[location];
}

LocationId Interner::unknown_location(RuntimeAddress address) {
    if (!unknown_) unknown_ = module({.kind = ModuleKind::unknown, .path = "[unknown]"});
    return location({unknown_, address});
}

IdTranslation Interner::own_ids() const {
    IdTranslation same;
    same.locations.reserve(locations_.size());
    same.stacks.reserve(stacks_.size());
    for (const LocationId id : locations_.ids()) same.locations.add(id);
    for (const StackId id : stacks_.ids()) same.stacks.add(id);
    return same;
}

IdTranslation Interner::absorb(Interner other) {
    if (modules_.empty() && stacks_.empty()) {
        *this = std::move(other);
        for (Module& module : modules_) add_evidence(module.evidence, std::exchange(module.evidence, {}));
        return own_ids();
    }
    Profile tables;
    std::move(other).move_into(tables);
    return absorb(std::move(tables));
}

IdTranslation Interner::absorb(Profile other) {
    Table<Module, ModuleId> modules;
    Table<Module, std::uint64_t> shifts;  // each host's kernel lies elsewhere, and all become the first
    for (Module& foreign : other.modules) {
        const RuntimeAddress anchor = foreign.kernel.anchor_address;
        const ModuleId id = module(std::move(foreign));
        modules.add(id);
        shifts.add(value(modules_[id.index].kernel.anchor_address) - value(anchor));
    }
    Table<Label, LabelId> labels;
    for (const Label& foreign : other.labels) labels.add(label(foreign.function, foreign.file, foreign.line));

    IdTranslation ids;
    for (Location& foreign : other.locations) {
        if (auto* const address = std::get_if<RuntimeAddress>(&foreign.position)) {
            *address = RuntimeAddress{value(*address) + shifts[foreign.module]};
        }
        const LabelId own_label = foreign.label ? labels[foreign.label] : LabelId{};
        ids.locations.add(location({modules[foreign.module], foreign.position, own_label}));
    }
    for (const StackNode& node : other.stacks) {
        ids.stacks.add(stack(node.caller ? ids.stacks[node.caller] : StackId{},
                             node.location ? ids.locations[node.location] : LocationId{}));
    }
    return ids;
}

void Interner::move_into(Profile& profile) && {
    for (Module& module : modules_) profile.modules.add(std::move(module));
    profile.labels = std::move(labels_);
    profile.locations = std::move(locations_);
    profile.stacks = std::move(stacks_);
}

}  // namespace mpiprof

#include <algorithm>

#include "resolver/symbols/label_check.hpp"
#include "resolver/symbols/module_naming.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// What to add to a kernel's run-time addresses to get those of its image.
std::optional<std::uint64_t> kernel_shift(const KernelEvidence& kernel, const ModuleFiles& files) {
    if (!files.debug || kernel.anchor_address == RuntimeAddress{}) return std::nullopt;
    for (const ElfSymbol& symbol : files.debug->symbols()) {
        if (symbol.name == kernel.anchor_symbol) return value(symbol.address) - value(kernel.anchor_address);
    }
    return std::nullopt;
}

class FileNaming {
public:
    FileNaming(const NamingTask& task, const ModuleFiles& files)
        : task_{task},
          files_{files},
          short_name_{short_module_name(task.module(), files)},
          shift_{kernel_shift(task.module().kernel, files)},
          locations_{sort_locations()},
          symbolizer_{std::make_shared<FileSymbolizer>(files, task.store.search(), addresses())},
          labels_{task.module().evidence} {}

    ModuleNames run() && {
        const std::vector<Stretch> stretches = divide(locations_.addressed);
        std::vector<ElfAddress> starts;
        for (const Stretch& stretch : stretches) starts.push_back(stretch.front().address);

        std::vector<NamedPlace> places = symbolizer_->look_up_exactly(starts);
        const CostShare unnamed = unnamed_share(stretches, places);
        symbolizer_->name_by_matching(starts, places,
                                      unnamed.is_negligible() ? Archives::skipped : Archives::used);
        name_main(files_, places);
        for (const NamedPlace& place : places) {
            if (place.named_by != NamedBy::address) functions_.physical(place, spelling_);
        }
        for (const NamedPlace* const place : namesakes_among(places, symbolizer_->symbols()))
            functions_.mark_namesake(*place);
        for (std::size_t index = 0; index < places.size(); ++index) name(stretches[index], places[index]);
        for (const LocationId id : locations_.others)
            task_.resolved[id] = {std::nullopt, {frame_without_address(task_.profile.locations[id])}};
        note_sources(unnamed);
        // Unpacked debug information is large, and only expensive code is likely to be listed later.
        if (!task_.shares.of(task_.locations).is_negligible()) task_.store.keep(task_.module(), symbolizer_);
        return std::move(names_);
    }

private:
    struct Addressed {
        ElfAddress address;
        LocationId id;
    };

    struct Locations {
        std::vector<Addressed> addressed;  ///< by address
        std::vector<LocationId> others;
    };

    /// Locations for which the files give one answer. Exact tools have hundreds in a function.
    using Stretch = std::span<const Addressed>;

    std::optional<ElfAddress> address_of(const Position& position) const {
        if (const auto* const address = std::get_if<ElfAddress>(&position)) return *address;
        if (const auto* const offset = std::get_if<FileOffset>(&position)) {
            return elf_address(files_.segments.empty() ? task_.module().segments : files_.segments, *offset);
        }
        const auto* const address = std::get_if<RuntimeAddress>(&position);
        if (address == nullptr || !shift_) return std::nullopt;
        return ElfAddress{value(*address) + *shift_};
    }

    Locations sort_locations() const {
        Locations sorted;
        sorted.addressed.reserve(task_.locations.size());
        for (const LocationId id : task_.locations) {
            const std::optional<ElfAddress> address = address_of(task_.profile.locations[id].position);
            if (address) sorted.addressed.push_back({*address, id});
            if (!address) sorted.others.push_back(id);
        }
        std::ranges::stable_sort(sorted.addressed, {}, &Addressed::address);
        return sorted;
    }

    std::vector<ElfAddress> addresses() const {
        std::vector<ElfAddress> all(locations_.addressed.size());
        std::ranges::transform(locations_.addressed, all.begin(), &Addressed::address);
        return all;
    }

    std::vector<Stretch> divide(std::span<const Addressed> addressed) {
        std::vector<Stretch> stretches;
        for (auto first = addressed.begin(); first != addressed.end();) {
            const ElfAddress last = symbolizer_->last_alike(first->address);
            const auto behind = std::find_if(first, addressed.end(),
                                             [&](const Addressed& one) { return one.address > last; });
            stretches.emplace_back(std::exchange(first, behind), behind);
        }
        return stretches;
    }

    /// The self cost of all code without a name, and the most that one such function's callees cost.
    CostShare unnamed_share(std::span<const Stretch> stretches, std::span<const NamedPlace> places) const {
        if (task_.store.search().thorough) return {1, 1};
        std::vector<std::vector<LocationId>> functions;
        if (!locations_.others.empty()) functions.push_back(locations_.others);
        std::optional<ElfAddress> entry;
        for (std::size_t index = 0; index < places.size(); ++index) {
            if (places[index].named_by != NamedBy::address) continue;
            if (std::exchange(entry, places[index].entry) != places[index].entry) functions.emplace_back();
            for (const Addressed& one : stretches[index]) functions.back().push_back(one.id);
        }
        CostShare all;
        for (const std::vector<LocationId>& function : functions) {
            const CostShare share = task_.shares.of(function);
            all = {all.self + share.self, std::max(all.callees, share.callees),
                   all.self_on_one_rank + share.self_on_one_rank};
        }
        return all;
    }

    void name(Stretch stretch, const NamedPlace& place) {
        const bool is_named = place.named_by != NamedBy::address;
        const Frames frames = is_named ? functions_.frames_of(place, spelling_) : Frames{};
        for (const auto& [address, id] : stretch) {
            const LabelId label = task_.profile.locations[id].label;
            ResolvedLocation& resolved = task_.resolved[id];
            resolved = {address, is_named ? frames : Frames{unnamed_frame(address, place, label)}};
            Frame& innermost = resolved.frames.front();
            if (is_named && !innermost.file) innermost = functions_.frame(innermost.function, line_of(label));
        }
    }

    SourcePlace line_of(LabelId id) const {
        const Label* const label = id ? &task_.profile.labels[id] : nullptr;
        return label != nullptr && label->line != 0 ? SourcePlace{label->file, label->line} : SourcePlace{};
    }

    Frame unnamed_frame(ElfAddress address, const NamedPlace& place, LabelId id) {
        if (!id) return functions_.frame(unnamed(place.entry), place.frames.back().place);
        const Label& label = task_.profile.labels[id];
        const LabelCheck::Verdict verdict = labels_.judge(address, label, place.code);
        return verdict.label_holds ? labelled_frame(label, verdict.entry)
                                   : functions_.frame(unnamed(verdict.entry), line_of(id));
    }

    Frame frame_without_address(const Location& location) {
        if (location.label && !task_.profile.labels[location.label].function.empty()) {
            return labelled_frame(task_.profile.labels[location.label], std::nullopt);
        }
        const auto* const offset = std::get_if<FileOffset>(&location.position);
        const std::string name = short_name_ + '+' + (offset != nullptr ? format_hex(value(*offset)) : "?");
        return {functions_.plain(name, std::nullopt, NamedBy::address)};
    }

    Frame labelled_frame(const Label& label, std::optional<ElfAddress> entry) {
        const SourcePlace place{label.file, label.line};
        return functions_.frame(functions_.listed(labelled_function(label), entry, NamedBy::profile, place),
                                place);
    }

    FunctionId unnamed(ElfAddress entry) {
        if (!last_unnamed_ || names_.functions[last_unnamed_].entry != entry)
            last_unnamed_ =
                functions_.plain(short_name_ + '+' + format_hex(value(entry)), entry, NamedBy::address);
        return last_unnamed_;
    }

    void note_sources(CostShare unnamed_code) {
        constexpr float least_share_for_package = 0.005F;
        const CodeMatch& match = symbolizer_->match();
        const std::shared_ptr<const ElfFile>& source = files_.debug ? files_.debug : files_.code;
        ModuleSources& sources = names_.sources;
        sources = {.symbols_from = source ? source->path() : "",
                   .matched_with = match.reference,
                   .verified = files_.verified,
                   .candidates = files_.candidates};
        sources.candidates.insert(sources.candidates.end(), match.candidates.begin(), match.candidates.end());
        const auto lacks_name = [](const Function& function) {
            return function.named_by == NamedBy::address;
        };
        if (std::any_of(names_.functions.begin(), names_.functions.end(), lacks_name)) {
            sources.remedy = task_.store.finder().remedy(
                task_.module(), files_,
                unnamed_code.self >= least_share_for_package ? Packages::searched : Packages::skipped);
        }
        names_.warnings = files_.warnings;
        for (Problem& warning : symbolizer_->warnings()) names_.warnings.push_back(std::move(warning));
    }

    const NamingTask& task_;
    const ModuleFiles& files_;
    std::string short_name_;
    std::optional<std::uint64_t> shift_;
    Locations locations_;
    std::shared_ptr<FileSymbolizer> symbolizer_;
    SourceNames spelling_{*symbolizer_};
    LabelCheck labels_;
    ModuleNames names_;
    FunctionTable functions_{task_.id, names_};
    FunctionId last_unnamed_;
};

}  // namespace

ModuleNames name_from_files(const NamingTask& task, const ModuleFiles& files) {
    return FileNaming{task, files}.run();
}

}  // namespace mpiprof

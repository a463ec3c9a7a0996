#include <algorithm>

#include "resolver/symbols/label_check.hpp"
#include "resolver/symbols/module_naming.hpp"
#include "resolver/symbols/names.hpp"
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
          symbolizer_{files, task.store.search()},
          labels_{task.module().evidence} {}

    ModuleNames run() && {
        std::vector<std::pair<ElfAddress, LocationId>> addressed;
        std::vector<LocationId> others;
        for (const LocationId id : task_.locations) {
            const std::optional<ElfAddress> address = address_of(task_.profile.locations[id].position);
            if (address) addressed.emplace_back(*address, id);
            if (!address) others.push_back(id);
        }
        std::ranges::sort(addressed);
        name_addresses(addressed);
        for (const LocationId id : others) {
            names_.locations.push_back(
                {id, {std::nullopt, {frame_without_address(task_.profile.locations[id])}}});
        }
        note_sources();
        return std::move(names_);
    }

private:
    std::optional<ElfAddress> address_of(const Position& position) const {
        if (const auto* const address = std::get_if<ElfAddress>(&position)) return *address;
        if (const auto* const offset = std::get_if<FileOffset>(&position)) {
            return elf_address(files_.segments.empty() ? task_.module().segments : files_.segments, *offset);
        }
        const auto* const address = std::get_if<RuntimeAddress>(&position);
        if (address == nullptr || !shift_) return std::nullopt;
        return ElfAddress{value(*address) + *shift_};
    }

    void name_addresses(std::span<const std::pair<ElfAddress, LocationId>> addressed) {
        std::vector<ElfAddress> addresses;
        for (const auto& [address, id] : addressed) addresses.push_back(address);
        const std::vector<CodePlace> places = symbolizer_.look_up(addresses);
        for (const CodePlace& place : places) {
            if (place.named_by != NamedBy::address) functions_.physical(place);
        }
        for (std::size_t index = 0; index < places.size(); ++index) {
            const auto [address, id] = addressed[index];
            names_.locations.push_back(
                {id, {address, frames_at(address, places[index], task_.profile.locations[id])}});
        }
    }

    std::vector<Frame> frames_at(ElfAddress address, const CodePlace& place, const Location& location) {
        const Label* const label = location.label ? &task_.profile.labels[location.label] : nullptr;
        const SourcePlace labelled =
            label != nullptr && label->line != 0 ? SourcePlace{label->file, label->line} : SourcePlace{};
        if (place.named_by != NamedBy::address) {
            std::vector<Frame> frames = functions_.frames_of(place);
            if (!frames.front().file) frames.front() = functions_.frame(frames.front().function, labelled);
            return frames;
        }
        if (label == nullptr) return {functions_.frame(unnamed(place.entry), place.frames.back().place)};
        const LabelCheck::Verdict verdict = labels_.judge(address, *label, place.code);
        return {verdict.label_holds ? labelled_frame(*label, verdict.entry)
                                    : functions_.frame(unnamed(verdict.entry), labelled)};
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
        const std::string name = function_name(labelled_function(label));
        return functions_.frame(functions_.plain(name, entry, NamedBy::profile, place), place);
    }

    FunctionId unnamed(ElfAddress entry) {
        return functions_.plain(short_name_ + '+' + format_hex(value(entry)), entry, NamedBy::address);
    }

    void note_sources() {
        const CodeMatch& match = symbolizer_.match();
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
            sources.remedy = task_.store.finder().remedy(task_.module(), files_);
        }
        names_.warnings = files_.warnings;
        for (Problem& warning : symbolizer_.warnings()) names_.warnings.push_back(std::move(warning));
    }

    const NamingTask& task_;
    const ModuleFiles& files_;
    std::string short_name_;
    std::optional<std::uint64_t> shift_;
    FileSymbolizer symbolizer_;
    LabelCheck labels_;
    ModuleNames names_;
    FunctionTable functions_{task_.id, names_};
};

}  // namespace

ModuleNames name_from_files(const NamingTask& task, const ModuleFiles& files) {
    return FileNaming{task, files}.run();
}

}  // namespace mpiprof

#include "resolver/symbols/file_symbolizer.hpp"

#include <algorithm>
#include <set>

#include "resolver/elf/call_frames.hpp"
#include "resolver/elf/relocations.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The DWARF of an object file means nothing before its relocations are applied.
bool has_usable_dwarf(const ElfFile* file) {
    return file != nullptr && file->has_dwarf() && file->kind() != ElfKind::relocatable;
}

/// DebugInfo::look_up for addresses in any order.
std::vector<SourceStack> source_stacks(DebugInfo& debug_info, std::span<const ElfAddress> addresses) {
    if (std::ranges::is_sorted(addresses)) return debug_info.look_up(addresses);
    std::vector<std::pair<ElfAddress, std::size_t>> order;
    for (const ElfAddress address : addresses) order.emplace_back(address, order.size());
    std::ranges::sort(order);
    std::vector<ElfAddress> sorted(order.size());
    std::ranges::transform(order, sorted.begin(), [](const auto& entry) { return entry.first; });

    std::vector<SourceStack> found = debug_info.look_up(sorted);
    std::vector<SourceStack> stacks(found.size());
    for (std::size_t index = 0; index < found.size(); ++index)
        stacks[order[index].second] = std::move(found[index]);
    return stacks;
}

void name_after(const CodeSymbol& symbol, NamedBy source, NamedPlace& place) {
    place.named_by = source;
    place.symbol = symbol.name;
    place.code = symbol.range;
    place.entry = symbol.entry;
    place.whole_symbol = symbol.name;
    place.symbol_file = symbol.source_file;
}

}  // namespace

struct FileSymbolizer::State {
    ModuleFiles files;
    SymbolSearch search;
    std::vector<ElfAddress> expected;  ///< unless empty, `symbols` is right only for these
    SymbolTable symbols = read_symbol_table(files.code.get(), files.debug.get(), expected);
    std::optional<DebugInfo> debug_info{};

    // Each of these is made when an address first needs it.
    std::optional<CallFrames> outlines{};
    std::optional<PltStubs> stubs{};
    std::set<std::string> stub_names{};
    std::optional<CodeMatch> match{};
    std::optional<DebugInfo> reference_info{};

    void read_symbols_for(std::span<const ElfAddress> addresses) {
        const auto is_expected = [&](ElfAddress address) {
            return std::ranges::binary_search(expected, address);
        };
        if (expected.empty() || std::ranges::includes(expected, addresses) ||
            std::ranges::all_of(addresses, is_expected))
            return;
        expected.clear();
        symbols = read_symbol_table(files.code.get(), files.debug.get());
    }

    std::optional<AddressRange> outline_around(ElfAddress address) {
        if (!outlines)
            outlines.emplace(files.code ? frame_sections(*files.code) : std::vector<FrameSection>{});
        return outlines->range_at(address);
    }

    /// A symbol without a size must not lend its name to the next function.
    const CodeSymbol* symbol_at(ElfAddress address) {
        const CodeSymbol* const symbol = symbols.find(address);
        if (symbol == nullptr || symbol->extent == CodeSymbol::Extent::stated) return symbol;
        if (address == symbol->range.begin) return symbol;
        const std::optional<AddressRange> outline = outline_around(address);
        if (outline) return outline->begin <= symbol->range.begin ? symbol : nullptr;
        return symbol->extent == CodeSymbol::Extent::up_to_next ? symbol : nullptr;
    }

    bool is_in_plt(ElfAddress address) const { return files.code && lies_in_plt(*files.code, address); }

    std::optional<CodeSymbol> stub_at(ElfAddress address) {
        if (!is_in_plt(address)) return std::nullopt;
        if (!stubs) stubs.emplace(*files.code);
        const std::optional<PltStub> stub = stubs->at(address);
        if (!stub) return std::nullopt;
        return CodeSymbol{stub->range, *stub_names.insert(std::string{stub->target} + "@plt").first,
                          stub->range.begin};
    }

    std::vector<SourceStack> sources_of(std::span<const ElfAddress> addresses) {
        return debug_info ? source_stacks(*debug_info, addresses)
                          : std::vector<SourceStack>(addresses.size());
    }

    NamedPlace place_of(ElfAddress address, SourceStack stack) {
        NamedPlace place{.entry = address, .frames = std::move(stack.frames), .producer = stack.producer};
        if (place.frames.empty()) place.frames.emplace_back();
        const Subprogram* const function = place.frames.back().function;
        const bool is_described = function != nullptr && !function->name.empty();

        if (const CodeSymbol* const symbol = symbol_at(address)) {
            name_after(*symbol, is_described ? NamedBy::debuginfo : NamedBy::symbols, place);
            const CodeSymbol* const whole =
                symbol->entry != symbol->range.begin ? symbols.find(symbol->entry) : nullptr;
            if (whole != nullptr) place.whole_symbol = whole->name;
        } else if (is_described) {
            name_after({stack.code, function->name, stack.entry}, NamedBy::debuginfo, place);
        } else if (const std::optional<CodeSymbol> stub = stub_at(address)) {
            name_after(*stub, NamedBy::symbols, place);
        } else if (const std::optional<AddressRange> outline = outline_around(address)) {
            name_after({*outline, "", outline->begin}, NamedBy::address, place);
        }
        return place;
    }

    /// Null where each address may have an answer of its own.
    std::optional<AddressRange> code_without_lines(ElfAddress address) {
        if (debug_info) return std::nullopt;
        if (const CodeSymbol* const symbol = symbols.find(address))
            return symbol->extent == CodeSymbol::Extent::stated ? std::optional{symbol->range} : std::nullopt;
        const bool may_have_twin = !search.match_with.empty() || !files.other_builds.empty();
        return may_have_twin || is_in_plt(address) ? std::nullopt : outline_around(address);
    }

    const MatchedFunction* matched_function(ElfAddress address) const {
        const std::vector<MatchedFunction>& functions = match->functions;
        const auto after = std::ranges::upper_bound(
            functions, address, {}, [](const MatchedFunction& one) { return one.range.begin; });
        return after != functions.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after)
                                                                                       : nullptr;
    }

    /// What the DWARF of the reference says of the same instructions. Empty where it has none.
    std::vector<SourceStack> sources_by_matching(std::span<const ElfAddress> addresses) {
        std::vector<ElfAddress> in_reference(addresses.size());  // address 0 holds no code
        std::shared_ptr<const ElfFile> reference;
        for (std::size_t index = 0; match && index < addresses.size(); ++index) {
            const MatchedFunction* const function = matched_function(addresses[index]);
            if (function == nullptr || !has_usable_dwarf(function->twin_file.get())) continue;
            reference = function->twin_file;
            const std::uint64_t distance = value(addresses[index]) - value(function->range.begin);
            in_reference[index] = ElfAddress{value(function->twin_entry) + distance};
        }
        if (!reference) return std::vector<SourceStack>(addresses.size());
        if (!reference_info) reference_info.emplace(reference, nullptr);
        return source_stacks(*reference_info, in_reference);
    }

    void name_by_matching(std::span<const ElfAddress> addresses, std::span<NamedPlace> places,
                          Archives archives) {
        std::vector<ElfAddress> matched;
        std::vector<NamedPlace*> matched_places;
        for (std::size_t index = 0; index < places.size(); ++index) {
            NamedPlace& place = places[index];
            if (place.named_by != NamedBy::address || !place.code || is_in_plt(addresses[index])) continue;
            if (!match) match = match_code(files, search, archives);
            const MatchedFunction* const function = matched_function(addresses[index]);
            if (function == nullptr) continue;
            name_after({function->range, function->name, function->range.begin}, NamedBy::code_match, place);
            matched.push_back(addresses[index]);
            matched_places.push_back(&place);
        }
        std::vector<SourceStack> stacks = sources_by_matching(matched);
        for (std::size_t index = 0; index < stacks.size(); ++index) {
            if (!stacks[index].frames.empty())
                matched_places[index]->frames = std::move(stacks[index].frames);
        }
    }
};

FileSymbolizer::FileSymbolizer(ModuleFiles files, SymbolSearch search, std::vector<ElfAddress> expected)
    : state_{new State{std::move(files), std::move(search), std::move(expected)}} {
    const ModuleFiles& own = state_->files;
    if (has_usable_dwarf(own.debug.get())) state_->debug_info.emplace(own.debug, own.supplement);
}

FileSymbolizer::~FileSymbolizer() = default;

std::vector<NamedPlace> FileSymbolizer::look_up(std::span<const ElfAddress> addresses) {
    std::vector<NamedPlace> places = look_up_exactly(addresses);
    name_by_matching(addresses, places, Archives::used);
    return places;
}

std::vector<NamedPlace> FileSymbolizer::look_up_exactly(std::span<const ElfAddress> addresses) {
    state_->read_symbols_for(addresses);
    std::vector<SourceStack> stacks = state_->sources_of(addresses);
    std::vector<NamedPlace> places;
    places.reserve(addresses.size());
    for (SourceStack& stack : stacks)
        places.push_back(state_->place_of(addresses[places.size()], std::move(stack)));
    return places;
}

void FileSymbolizer::name_by_matching(std::span<const ElfAddress> addresses, std::span<NamedPlace> places,
                                      Archives archives) {
    if (state_->search.match) state_->name_by_matching(addresses, places, archives);
}

std::vector<SourcePlace> FileSymbolizer::lines_at(std::span<const ElfAddress> addresses) {
    const std::vector<SourceStack> own = state_->sources_of(addresses);
    const std::vector<SourceStack> matched = state_->sources_by_matching(addresses);
    std::vector<SourcePlace> lines;
    for (std::size_t index = 0; index < addresses.size(); ++index) {
        const SourceStack& stack = own[index].frames.empty() ? matched[index] : own[index];
        lines.push_back(stack.frames.empty() ? SourcePlace{} : stack.frames.front().place);
    }
    return lines;
}

ElfAddress FileSymbolizer::last_alike(ElfAddress address) {
    const std::optional<AddressRange> code = state_->code_without_lines(address);
    if (!code) return address;
    return ElfAddress{value(std::min(code->end, state_->symbols.next_start(address).value_or(code->end))) -
                      1};
}

const ModuleFiles& FileSymbolizer::files() const {
    return state_->files;
}

std::span<const CodeSymbol> FileSymbolizer::symbols() const {
    return state_->symbols.symbols();
}

const CodeMatch& FileSymbolizer::match() const {
    static const CodeMatch none;
    return state_->match ? *state_->match : none;
}

std::vector<Problem> FileSymbolizer::warnings() const {
    return state_->debug_info ? state_->debug_info->warnings() : std::vector<Problem>{};
}

std::string short_module_name(const Module& module, const ModuleFiles& files) {
    const std::string soname =
        files.code && module.kind == ModuleKind::file ? files.code->dynamic_info().soname : "";
    return soname.empty() ? std::string{base_name(module.path)} : soname;
}

}  // namespace mpiprof

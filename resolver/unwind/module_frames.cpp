#include "resolver/unwind/module_frames.hpp"

#include <elf.h>

#include <algorithm>

#include "resolver/elf/relocations.hpp"

namespace mpiprof {
namespace {

/// The last of the sorted `ranges` that begins at or before `address`, if it reaches that far.
std::optional<AddressRange> range_around(std::span<const AddressRange> ranges, ElfAddress address) {
    const auto after = std::ranges::upper_bound(ranges, address, {}, &AddressRange::begin);
    if (after == ranges.begin() || !after[-1].contains(address)) return std::nullopt;
    return after[-1];
}

void add_functions(const std::vector<ElfSymbol>& symbols, std::vector<AddressRange>& functions) {
    for (const ElfSymbol& symbol : symbols) {
        if (symbol.is_function && symbol.section != 0 && symbol.size != 0) {
            functions.push_back(range_from(symbol.address, symbol.size));
        }
    }
}

FrameRules outermost_rules(const Conventions& conventions) {
    FrameRules rules = conventions.entry_rules();
    rules.registers[rules.return_register] = {RegisterRule::Kind::undefined};
    return rules;
}

}  // namespace

const ModuleFiles* unwindable_files(const Module& module, ModuleStore& modules) {
    if (module.kind != ModuleKind::file && module.kind != ModuleKind::vdso) return nullptr;
    const ModuleFiles* files = &modules.files(module, Reach::local);
    if (!files->code) files = &modules.files(module, Reach::servers);
    return files->code && conventions_of(files->code->architecture()) != nullptr ? files : nullptr;
}

ModuleFrames::ModuleFrames(const ModuleFiles& files)
    : files_{files},
      conventions_{*conventions_of(files.code->architecture())},
      frames_{frame_sections(*files.code)} {}

std::optional<ElfAddress> ModuleFrames::address_of(FileOffset offset) const {
    return elf_address(files_.code->segments(), offset);
}

std::optional<FrameLayout> ModuleFrames::layout_at(ElfAddress address) const {
    if (const auto rules = frames_.rules_at(address)) return FrameLayout{*rules};
    if (const auto stub = position_in_stubs(address)) return FrameLayout{conventions_.stub_rules(*stub)};
    if (is_entry_code(address)) return FrameLayout{outermost_rules(conventions_)};
    if (const auto& debug_frames = fallback().debug_frames) {
        if (const auto rules = debug_frames->rules_at(address)) return FrameLayout{*rules};
    }
    return layout_by_symbol(address);
}

std::optional<FrameRules> ModuleFrames::planted_return_at(ElfAddress address, Arrival arrival) const {
    const std::optional<CodePosition> position = position_in_segment(address);
    if (!position) return std::nullopt;
    if (arrival == Arrival::returning && conventions_.is_coroutine_end(position->after()) &&
        !conventions_.ends_with_call(position->before()))
        return outermost_rules(conventions_);
    return conventions_.signal_return_rules(position->after());
}

bool ModuleFrames::follows_call(ElfAddress address) const {
    const std::optional<CodePosition> position = position_in_segment(address);
    return position && conventions_.ends_with_call(position->before());
}

std::optional<CodePosition> ModuleFrames::position_in(AddressRange range, ElfAddress address) const {
    if (address < range.begin || address > range.end) return std::nullopt;
    const Bytes code = files_.code->bytes_at(range);
    if (code.empty()) return std::nullopt;
    return CodePosition{code, value(address) - value(range.begin)};
}

std::optional<CodePosition> ModuleFrames::position_in_segment(ElfAddress address) const {
    for (const Segment& segment : files_.code->segments()) {
        if (!segment.executable) continue;
        if (auto position = position_in(range_from(segment.address, segment.file_size), address))
            return position;
    }
    return std::nullopt;
}

/// Only the GNU linkers describe their stubs, and only on x86.
std::optional<CodePosition> ModuleFrames::position_in_stubs(ElfAddress address) const {
    for (const ElfSection& section : files_.code->sections()) {
        const AddressRange range = range_from(section.address, section.size);
        if (is_plt(section) && range.contains(address)) return position_in(range, address);
    }
    return std::nullopt;
}

/// The loader's start code has no description, yet every stack of a constructor ends in it.
bool ModuleFrames::is_entry_code(ElfAddress address) const {
    constexpr std::uint64_t longest_entry_code = 128;
    const ElfFile& file = *files_.code;
    if (file.image().size() < sizeof(Elf64_Ehdr)) return false;
    const std::uint64_t entry = Cursor{file.image()}.read<Elf64_Ehdr>().e_entry;
    if (entry == 0 || value(address) - entry >= longest_entry_code) return false;
    // Older linkers give a library the start of its code as an entry, where nothing ever starts.
    const bool is_program = file.kind() == ElfKind::executable || file.section(".interp") != nullptr;
    const bool is_loader = !is_program && file.dynamic_info().soname.starts_with("ld-");
    return is_loader || (is_program && !frames_.rules_at(ElfAddress{entry}));
}

/// Without the function's own prologue as a witness, the frame pointer may be that of any outer frame.
std::optional<FrameLayout> ModuleFrames::layout_by_symbol(ElfAddress address) const {
    const std::optional<AddressRange> function = range_around(fallback().functions, address);
    const std::optional<CodePosition> position = function ? position_in(*function, address) : std::nullopt;
    if (!position) return std::nullopt;
    if (position->offset == 0) return FrameLayout{conventions_.entry_rules()};
    if (const auto rules = conventions_.frame_pointer_rules(*position)) return FrameLayout{*rules, function};
    return std::nullopt;
}

const ModuleFrames::Fallback& ModuleFrames::fallback() const {
    std::call_once(fallback_read_, [this] {
        if (files_.debug && files_.debug != files_.code)
            fallback_.debug_frames.emplace(frame_sections(*files_.debug));
        add_functions((files_.debug ? files_.debug : files_.code)->symbols(), fallback_.functions);
        add_functions(files_.code->dynamic_symbols(), fallback_.functions);
        std::sort(fallback_.functions.begin(), fallback_.functions.end(),
                  [](const AddressRange& a, const AddressRange& b) { return a.begin < b.begin; });
    });
    return fallback_;
}

}  // namespace mpiprof

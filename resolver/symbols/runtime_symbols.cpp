#include "resolver/symbols/runtime_symbols.hpp"

#include <elf.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "resolver/bytes/cursor.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string_view take_field(std::string_view& line) {
    const std::string_view field = {line.begin(), std::ranges::find_if(line, [](char letter) {
                                        return letter == ' ' || letter == '\t';
                                    })};
    line.remove_prefix(std::min(line.size(), field.size() + 1));
    return field;
}

std::optional<std::uint64_t> take_hex_field(std::string_view& line) {
    const std::string_view field = take_field(line);
    return parse_integer<std::uint64_t>(field.substr(field.starts_with("0x") ? 2 : 0), 16);
}

/// "ffffffff81000000 T _text", perhaps followed by "\t[module]".
std::optional<ElfSymbol> kallsyms_entry(std::string_view line) {
    const std::optional<std::uint64_t> address = take_hex_field(line);
    const std::string_view type = take_field(line);
    if (address.value_or(0) == 0 || type.size() != 1) return std::nullopt;
    return ElfSymbol{.name = take_field(line),
                     .address = ElfAddress{*address},
                     .binding = type == "t" ? ElfSymbol::Binding::local : ElfSymbol::Binding::global,
                     .is_function = type.find_first_of("tTwW") == 0};
}

std::string kernel_file(const char* path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return std::move(text).str();
}

std::string kernel_line(const char* path) {
    const std::string text = kernel_file(path);
    return text.substr(0, text.find('\n'));
}

std::string build_id_in_notes(Bytes notes) {
    const auto padding = [](std::uint32_t size) { return -size % 4U; };
    try {
        for (Cursor cursor{notes}; !cursor.at_end();) {
            const auto note = cursor.read<Elf64_Nhdr>();
            const std::string_view owner = as_text(cursor.take(note.n_namesz));
            cursor.skip(padding(note.n_namesz));
            const Bytes content = cursor.take(note.n_descsz);
            if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with("GNU")) return hex_digits(content);
            cursor.skip(padding(note.n_descsz));
        }
    } catch (const MalformedInput&) {
        return {};
    }
    return {};
}

bool is_other_release(const Module& profiled, const RunningKernel& running) {
    return !profiled.kernel.release.empty() && profiled.kernel.release != running.release;
}

}  // namespace

SymbolTable parse_kallsyms(std::string_view text) {
    std::vector<ElfSymbol> entries;
    for (const std::string_view line : split(text, '\n')) {
        const std::optional<ElfSymbol> entry = kallsyms_entry(line);
        if (!entry || entry->name.empty()) continue;
        if (entries.empty() || entries.back().address != entry->address) {
            entries.push_back(*entry);
        } else if (is_preferred_alias(*entry, entries.back())) {
            entries.back() = *entry;
        }
    }
    if (!std::ranges::is_sorted(entries, {}, &ElfSymbol::address))
        std::ranges::stable_sort(entries, {}, &ElfSymbol::address);

    // There are no sizes. A function ends at the next symbol, or, as the last of its module, with its page.
    constexpr std::uint64_t largest_function = 256 << 10;
    constexpr std::uint64_t page_mask = 0xfff;
    std::vector<CodeSymbol> symbols;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const ElfSymbol& entry = entries[index];
        if (!entry.is_function || entry.name == "_etext" || entry.name == "_einittext") continue;
        AddressRange range{entry.address,
                           index + 1 < entries.size() ? entries[index + 1].address : ElfAddress{}};
        if (range.size() > largest_function) range.end = ElfAddress{(value(entry.address) | page_mask) + 1};
        symbols.push_back({range, entry.name, entry.address});
    }
    return SymbolTable{std::move(symbols)};
}

SymbolTable parse_jit_map(std::string_view text) {
    std::vector<CodeSymbol> symbols;
    for (std::string_view line : split(text, '\n')) {
        if (line.ends_with('\r')) line.remove_suffix(1);
        const std::optional<std::uint64_t> start = take_hex_field(line);
        const std::optional<std::uint64_t> size = take_hex_field(line);
        if (!start || !size || *start + *size <= *start || line.empty()) continue;
        symbols.push_back({{ElfAddress{*start}, ElfAddress{*start + *size}}, line, ElfAddress{*start}});
    }
    // The map has no times, so memory that was used for two functions gets the name of neither.
    std::ranges::sort(symbols, {}, [](const CodeSymbol& symbol) { return symbol.range.begin; });
    std::vector<CodeSymbol> distinct;
    for (const CodeSymbol& symbol : symbols) {
        if (distinct.empty() || distinct.back().range.end <= symbol.range.begin) {
            distinct.push_back(symbol);
            continue;
        }
        distinct.back().range.end = std::max(distinct.back().range.end, symbol.range.end);
        if (distinct.back().name != symbol.name) distinct.back().name = {};
    }
    std::erase_if(distinct, [](const CodeSymbol& symbol) { return symbol.name.empty(); });
    return SymbolTable{std::move(distinct)};
}

std::optional<std::uint64_t> kallsyms_address(std::string_view text, std::string_view symbol) {
    const std::size_t name = text.find(' ' + std::string{symbol} + '\n');
    if (name == std::string_view::npos) return std::nullopt;
    const std::optional<ElfSymbol> entry = kallsyms_entry(text.substr(text.rfind('\n', name) + 1));
    if (!entry) return std::nullopt;
    return value(entry->address);
}

const RunningKernel& running_kernel(const Module& profiled) {
    static const RunningKernel bare{
        .release = kernel_line("/proc/sys/kernel/osrelease"),
        .boot_id = kernel_line("/proc/sys/kernel/random/boot_id"),
        .build_id = build_id_in_notes(bytes_of(kernel_file("/sys/kernel/notes")))};
    if (is_other_release(profiled, bare)) return bare;
    static const std::string kallsyms = kernel_file("/proc/kallsyms");
    static const RunningKernel whole{bare.release, bare.boot_id, bare.build_id, kallsyms,
                                     parse_kallsyms(kallsyms)};
    return whole;
}

KernelVerdict judge_running_kernel(const Module& profiled, const RunningKernel& running) {
    const KernelEvidence& evidence = profiled.kernel;
    if (is_other_release(profiled, running)) {
        return {.reason = "the profile is of Linux " + evidence.release + ", and this is " + running.release};
    }
    const bool same_boot = !evidence.boot_id.empty() && evidence.boot_id == running.boot_id;
    const bool has_build_ids = !profiled.build_id.empty() && !running.build_id.empty();
    if (!same_boot && has_build_ids && !profiled.build_id.starts_with(running.build_id)) {
        return {.reason = "build-id differs"};
    }
    const std::optional<std::uint64_t> start = kallsyms_address(running.kallsyms, "_stext");
    if (!start) return {.reason = "the kernel hides its addresses from this user"};
    // With a build-id and an anchor the module also covers other hosts' boots of this kernel.
    const bool has_anchor = evidence.anchor_address != RuntimeAddress{};
    if (same_boot && !(has_build_ids && has_anchor))
        return {.accepted = true, .verified = true, .reason = "same boot"};

    const std::optional<std::uint64_t> anchor = kallsyms_address(running.kallsyms, evidence.anchor_symbol);
    if (!anchor || !has_anchor) {
        return {.reason = "the profile does not record the kernel's load address"};
    }
    const std::uint64_t shift = *anchor - value(evidence.anchor_address);
    if (!has_build_ids && (evidence.release.empty() || shift != 0)) {
        return {.reason = "nothing shows that the profile is of this kernel"};
    }
    const std::uint64_t end = kallsyms_address(running.kallsyms, "_etext").value_or(*start);
    return {.accepted = true,
            .verified = has_build_ids,
            .reason = has_build_ids ? "same build-id" : "same release and address",
            .shift = shift,
            .only_within = AddressRange{ElfAddress{*start}, ElfAddress{end}}};
}

}  // namespace mpiprof

#include "resolver/patch/patch_site.hpp"

#include <algorithm>
#include <utility>

#include "resolver/code/operations.hpp"
#include "resolver/elf/relocations.hpp"
#include "wrappers/rundir/library_kind.hpp"

namespace mpiprof {
namespace {

using InstructionKind = Instruction::Kind;

constexpr std::size_t x86_64_jump_size = 5;
constexpr std::size_t longest_site = 20;
constexpr std::uint8_t near_jump = 0xe9;
constexpr std::byte trap_byte{0xcc};

Flow flow_of(Bytes bytes, const Instruction& instruction) {
    const std::optional<Disassembly> decoded = disassemble(Architecture::x86_64, bytes, instruction.address);
    return decoded ? x86_64_operation(Statement{decoded->text}, false).flow : Flow::next;
}

bool is_filler(const PatchSite& site, const Instruction& instruction) {
    return instruction.kind == InstructionKind::padding || site.bytes_of(instruction).front() == trap_byte;
}

void add_moved_x86_64(CodeWriter& code, const PatchSite& site) {
    struct ShortBranch {
        std::size_t end;
        ElfAddress target;
    };
    const ElfAddress end{value(site.address) + site.bytes.size()};
    const CodeWriter::Label return_address = code.new_label();
    std::vector<ShortBranch> short_branches;
    for (const Instruction& instruction : site.moved) {
        const Bytes bytes = site.bytes_of(instruction);
        const std::size_t distance = read_x86_64_encoding(bytes).value_or(X86Encoding{}).branch_size;
        const ElfAddress target{instruction.target};
        if (instruction.kind == InstructionKind::call) {
            code.add_relative({0xff, 0x35},
                              return_address);  // push, so that it returns to the function itself
            distance != 0 ? code.add_relative({near_jump}, target) : code.add_relative({0xff, 0x25}, target);
        } else if (distance == sizeof(std::int32_t)) {
            code.add(bytes.first(bytes.size() - distance));
            code.add_relative({}, target);
        } else {
            code.add_aimed(bytes, target);
            if (distance != 0) short_branches.push_back({code.size(), target});
        }
    }
    code.add_relative({near_jump}, end);
    for (const auto& [branch_end, target] : short_branches) {
        code.overwrite(branch_end - 1, static_cast<std::int8_t>(code.size() - branch_end));
        code.add_relative({near_jump}, target);
    }
    code.place(return_address);
    code.add_address(end);
}

constexpr std::uint32_t load_literal = 0x58000000;  // ldr x0, .

/// A call, and a load from the code, are refused. No function that a compiler makes begins with one.
void add_moved_aarch64(CodeWriter& code, const PatchSite& site) {
    const Instruction& instruction = site.moved.front();
    const auto word = Cursor{site.bytes}.read<std::uint32_t>();
    const ElfAddress next{instruction.address + instruction.size};
    constexpr std::uint32_t two_words_on = 2 << 5;
    if (instruction.kind == InstructionKind::page || instruction.kind == InstructionKind::data) {
        code.add_plain(load_literal | two_words_on | (word & 31));
        code.add_branch(next);
        return code.add_address(ElfAddress{instruction.target});
    }
    const bool jumps = instruction.kind == InstructionKind::jump;
    const bool has_condition = word >> 26 != 0b000101;
    if (!jumps || has_condition) {
        code.add_plain(jumps ? static_cast<std::uint32_t>(instruction.form) | two_words_on : word);
        code.add_branch(next);
    }
    if (jumps) code.add_branch(ElfAddress{instruction.target});
}

std::string check_aarch64(const PatchSite& site) {
    const Instruction& instruction = site.moved.front();
    const bool is_blr = (Cursor{site.bytes}.read<std::uint32_t>() & 0xfefff000) == 0xd63f0000;
    if (instruction.kind == InstructionKind::call || is_blr || instruction.access_size != 0)
        return "its first instruction cannot be moved";
    return "";
}

}  // namespace

PatchSites::PatchSites(const ElfFile& file, std::vector<ElfAddress> addresses)
    : file_{file}, frames_{frame_sections(file)} {
    if (file.architecture() != Architecture::x86_64) return;  // there a patch covers one instruction
    std::ranges::sort(addresses);
    std::vector<ElfAddress> starts;
    for (const AddressRange& range : frames_.ranges()) starts.push_back(range.begin);
    for (const std::vector<ElfSymbol>& table : {file.symbols(), file.dynamic_symbols()}) {
        for (const ElfSymbol& symbol : table) {
            if (!symbol.is_data && symbol.section != 0) starts.push_back(symbol.address);
        }
    }
    std::ranges::sort(starts);
    targets_ = starts;
    // Each function is decoded from its own start, whatever lies before it.
    for (const ElfSection& section : file.sections()) {
        const AddressRange whole = range_from(section.address, section.executable ? section.size : 0);
        for (ElfAddress begin = whole.begin; begin < whole.end;) {
            const auto next = std::ranges::upper_bound(starts, begin);
            const ElfAddress end = next != starts.end() ? std::min(*next, whole.end) : whole.end;
            note_targets({std::exchange(begin, end), end}, addresses);
        }
    }
    for (const Relocation& relocation : read_relocations(file)) {
        if (relocation.kind == Relocation::Kind::pointer && relocation.symbol == 0)
            targets_.push_back(ElfAddress{relocation.addend});
    }
    std::ranges::sort(targets_);
}

void PatchSites::note_targets(AddressRange code, std::span<const ElfAddress> addresses) {
    for (const Instruction& instruction :
         decode_function(Architecture::x86_64, file_.bytes_at(code), value(code.begin))) {
        if (!instruction.has_target()) continue;
        const auto behind = std::ranges::lower_bound(addresses, ElfAddress{instruction.target});
        if (behind != addresses.begin() && instruction.target - value(*std::prev(behind)) < longest_site)
            targets_.push_back(ElfAddress{instruction.target});
    }
}

/// No instruction names the targets of a jump through a table. But each has the stack as the jump leaves it.
bool PatchSites::may_be_case_of_switch(ElfAddress address,
                                       std::span<const ListedInstruction> function) const {
    const auto frame_at = [&](ElfAddress place) {
        const FrameAddressRule rule = frames_.rules_at(place).value_or(FrameRules{}).frame_address;
        return std::pair{rule.base_register, rule.offset};
    };
    const auto takes_table = [](const ListedInstruction& one) {
        return one.text.find("*8") != std::string::npos ||
               (one.text.starts_with("lea") && one.text.find("[0x") != std::string::npos) ||
               one.text.find("[rip") != std::string::npos;
    };
    const auto jumps_there = [&](const ListedInstruction& one) {
        return one.operation && one.operation->flow == Flow::jump && !one.operation->target &&
               frame_at(one.range.begin) == frame_at(address);
    };
    return std::ranges::any_of(function, jumps_there) && std::ranges::any_of(function, takes_table);
}

std::string PatchSites::check_x86_64(const PatchSite& site,
                                     std::span<const ListedInstruction> function) const {
    const ElfAddress end{value(site.address) + site.bytes.size()};
    const ElfAddress function_end = function.empty() ? site.address : function.back().range.end;
    bool has_left = false;
    for (const Instruction& instruction : site.moved) {
        const ElfAddress address{instruction.address};
        const Bytes bytes = site.bytes_of(instruction);
        const auto target = std::ranges::lower_bound(targets_, address);
        const bool is_entered = address != site.address && target != targets_.end() &&
                                value(*target) < instruction.address + instruction.size;
        if (address >= function_end ? is_entered || !has_left || !is_filler(site, instruction)
                                    : has_left && !is_filler(site, instruction))
            return address >= function_end ? "it is too short to hold a jump"
                                           : "a jump may lead into its first bytes";
        if (is_entered) return "a jump leads into its first bytes";
        if (!has_left && address != site.address && may_be_case_of_switch(address, function))
            return "a jump may lead into its first bytes";
        if (!read_x86_64_encoding(bytes)) return "its first instructions cannot be decoded";

        const Flow flow = flow_of(bytes, instruction);
        const bool is_movable_call =
            instruction.kind == InstructionKind::call && instruction.address + instruction.size == value(end);
        if (flow == Flow::call && !is_movable_call) return "it makes a call within its first bytes";
        has_left = has_left || flow == Flow::jump || flow == Flow::stop;
    }
    const auto inside_first = std::ranges::upper_bound(targets_, site.address);
    if (inside_first != targets_.end() && *inside_first < end) return "a jump leads into its first bytes";
    return site.bytes.size() < x86_64_jump_size ? "it is too short to hold a jump" : "";
}

PatchSite PatchSites::examine(ElfAddress address, std::span<const ListedInstruction> function) const {
    const Architecture architecture = file_.architecture();
    const std::size_t needed =
        architecture == Architecture::x86_64 ? x86_64_jump_size : sizeof(std::uint32_t);
    Bytes ahead;
    for (std::size_t size = longest_site; ahead.empty() && size >= needed; --size)
        ahead = file_.bytes_at(range_from(address, size));
    if (architecture == Architecture::aarch64) ahead = ahead.first(std::min(ahead.size(), needed));

    PatchSite site{address};
    for (const Instruction& instruction : decode_function(architecture, ahead, value(address))) {
        if (site.bytes.size() >= needed) break;
        site.moved.push_back(instruction);
        site.bytes = ahead.first(site.bytes.size() + instruction.size);
    }
    site.refusal = site.moved.empty()                     ? "its code is not in the file"
                   : architecture == Architecture::x86_64 ? check_x86_64(site, function)
                                                          : check_aarch64(site);
    return site;
}

std::string refusal_of_file(const ElfFile& file) {
    if (!can_decode(file.architecture())) return "it is built for a processor that mpiprof does not know";
    if (library_kind(file.path()) == LibraryKind::loader) return "it is a part of the dynamic loader";
    if (file.section(".gopclntab") != nullptr || file.section(".note.go.buildid") != nullptr)
        return "its file has code in Go, whose runtime moves and checks the stack";
    return "";
}

void add_moved_code(CodeWriter& code, const PatchSite& site, Architecture architecture) {
    architecture == Architecture::x86_64 ? add_moved_x86_64(code, site) : add_moved_aarch64(code, site);
}

Patch finish_patch(CodeWriter code, const PatchSite& site, Architecture architecture) {
    std::string replacement(site.bytes.size(), static_cast<char>(trap_byte));
    if (architecture == Architecture::x86_64) replacement.front() = static_cast<char>(near_jump);
    code.overwrite(offsetof(CodeHead, moved_size), static_cast<std::uint32_t>(site.bytes.size()));
    return std::move(code).finish(site.address, site.bytes, std::move(replacement));
}

}  // namespace mpiprof

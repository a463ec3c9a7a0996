// Reads the instructions of a profile's functions from the files that ran.
#include <algorithm>
#include <map>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/code/instructions.hpp"
#include "resolver/code/operations.hpp"
#include "resolver/symbols/file_symbolizer.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

std::string raw_bytes(Bytes code) {
    std::string text = ".byte";
    for (const std::byte byte : code) text += ' ' + format_hex(static_cast<std::uint64_t>(byte));
    return text;
}

void list_piece(Listing& listing, const ElfFile& file, AddressRange piece) {
    const auto read_operation =
        listing.architecture == Architecture::aarch64 ? aarch64_operation : x86_64_operation;
    bool has_frame_pointer = false;
    for (const Instruction& instruction :
         decode_function(listing.architecture, file.bytes_at(piece), value(piece.begin))) {
        const AddressRange range{ElfAddress{instruction.address},
                                 ElfAddress{instruction.address + instruction.size}};
        const auto decoded = disassemble(listing.architecture, file.bytes_at(range), instruction.address);
        if (!decoded) {
            listing.instructions.push_back({range, raw_bytes(file.bytes_at(range))});
            continue;
        }
        has_frame_pointer |= decoded->text == "mov rbp, rsp" || decoded->text == "mov x29, sp";
        Operation operation = read_operation(Statement{decoded->text}, has_frame_pointer);
        if (instruction.kind == Instruction::Kind::jump) operation.target = ElfAddress{instruction.target};
        listing.instructions.push_back({range, decoded->text, operation});
    }
}

/// A function's listing, and the addresses at which the profile has it.
struct ListingTask {
    Listing* listing;
    std::vector<ElfAddress> addresses;
};

/// Each question to the symbolizer walks whole DWARF units, so it gets all functions of its module at once.
void list_module(std::span<const ListingTask> tasks, FileSymbolizer& symbolizer) {
    const ElfFile* const file = symbolizer.files().code.get();
    if (file == nullptr) return;
    std::vector<ElfAddress> addresses;
    for (const ListingTask& task : tasks)
        addresses.insert(addresses.end(), task.addresses.begin(), task.addresses.end());
    const std::vector<NamedPlace> places = symbolizer.look_up(addresses);

    std::vector<ElfAddress> starts;
    auto place = places.begin();
    for (const auto& [listing, own] : tasks) {
        std::map<ElfAddress, AddressRange> pieces;
        for (const auto end = place + std::ssize(own); place != end; ++place) {
            if (place->code) pieces[place->code->begin] = *place->code;
        }
        listing->architecture = file->architecture();
        for (const auto& [begin, piece] : pieces) list_piece(*listing, *file, piece);
        for (const ListedInstruction& instruction : listing->instructions)
            starts.push_back(instruction.range.begin);
    }

    const std::vector<SourcePlace> lines = symbolizer.lines_at(starts);
    auto line = lines.begin();
    for (const ListingTask& task : tasks) {
        for (ListedInstruction& instruction : task.listing->instructions) {
            instruction.file = line->file;
            instruction.line = line->line;
            ++line;
        }
    }
}

std::map<FunctionId, std::vector<ElfAddress>> addresses_of(std::span<const FunctionId> functions,
                                                           const Symbols& symbols) {
    Table<Function, bool> is_wanted(symbols.functions.size());
    for (const FunctionId function : functions) is_wanted[function] = true;
    std::map<FunctionId, std::vector<ElfAddress>> addresses;
    for (const auto& [address, frames] : symbols.locations) {
        for (const Frame& frame : frames) {
            if (address && is_wanted[frame.function]) addresses[frame.function].push_back(*address);
        }
    }
    return addresses;
}

}  // namespace

std::vector<Listing> list_functions(const Profile& profile, const Symbols& symbols,
                                    std::span<const FunctionId> functions, ModuleStore& modules) {
    std::map<FunctionId, std::vector<ElfAddress>> addresses = addresses_of(functions, symbols);
    std::vector<Listing> listings(functions.size());
    std::map<ModuleId, std::vector<ListingTask>> by_module;
    for (std::size_t index = 0; index < functions.size(); ++index) {
        const FunctionId function = functions[index];
        by_module[symbols.functions[function].module].push_back({&listings[index], addresses[function]});
    }
    for (const auto& [module, tasks] : by_module)
        list_module(tasks, *modules.symbolizer(profile.modules[module]));
    return listings;
}

}  // namespace mpiprof

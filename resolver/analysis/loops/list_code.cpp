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

Listing list_around(std::span<const ElfAddress> addresses, const ElfFile& file, FileSymbolizer& symbolizer) {
    std::map<ElfAddress, AddressRange> pieces;
    for (const CodePlace& place : symbolizer.look_up(addresses)) {
        if (place.code) pieces[place.code->begin] = *place.code;
    }
    Listing listing{file.architecture()};
    for (const auto& [begin, piece] : pieces) list_piece(listing, file, piece);

    std::vector<ElfAddress> starts;
    for (const ListedInstruction& instruction : listing.instructions)
        starts.push_back(instruction.range.begin);
    const std::vector<SourcePlace> lines = symbolizer.lines_at(starts);
    for (std::size_t i = 0; i < starts.size(); ++i) {
        listing.instructions[i].file = lines[i].file;
        listing.instructions[i].line = lines[i].line;
    }
    return listing;
}

std::vector<ElfAddress> addresses_in(const Symbols& symbols, FunctionId function) {
    std::vector<ElfAddress> addresses;
    for (const auto& [address, frames] : symbols.locations) {
        if (address && std::ranges::count(frames, function, &Frame::function) > 0)
            addresses.push_back(*address);
    }
    return addresses;
}

}  // namespace

std::vector<Listing> list_functions(const Profile& profile, const Symbols& symbols,
                                    std::span<const FunctionId> functions, ModuleStore& modules) {
    std::vector<Listing> listings;
    for (const FunctionId function : functions) {
        const ModuleId module = symbols.functions[function].module;
        const std::shared_ptr<FileSymbolizer> symbolizer = modules.symbolizer(profile.modules[module]);
        const ElfFile* const code = symbolizer->files().code.get();
        listings.push_back(code != nullptr ? list_around(addresses_in(symbols, function), *code, *symbolizer)
                                           : Listing{});
    }
    return listings;
}

}  // namespace mpiprof

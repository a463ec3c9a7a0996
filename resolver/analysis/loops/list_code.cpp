// Reads the instructions of a profile's functions from the files that ran.
#include <algorithm>
#include <map>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/code/operations.hpp"
#include "resolver/symbols/file_symbolizer.hpp"

namespace mpiprof {
namespace {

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
        for (const auto& [begin, piece] : pieces) {
            std::ranges::move(list_code(file->architecture(), file->bytes_at(piece), begin),
                              std::back_inserter(listing->instructions));
        }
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

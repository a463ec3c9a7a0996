// Puts detours in front of MPI, without defining a single MPI symbol.
//
// When a real MPI has been loaded, its own symbol table in memory is changed: each watched function's entry
// gets the address of a detour to that very definition. The loader goes on binding every reference to the
// symbol that it would have chosen, whatever the scopes, versions and stubs in the process, and dlsym finds
// what it would have found. References that are bound already are changed likewise.
#include <dlfcn.h>

#include <bitset>

#include "wrappers/inject/mpi/calls.hpp"
#include "wrappers/inject/mpi/python_lines.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

namespace mpiprof {
namespace {

using FunctionSet = std::bitset<mpi_function_names.size()>;

struct WatchedSymbol {
    MpiFunction function;
    MpiSymbol spelling;

    std::size_t index() const { return static_cast<std::size_t>(function); }
};

std::optional<WatchedSymbol> watched_symbol(const char* name) {
    const char* const prefix = *name == 'P' || *name == 'p' ? name + 1 : name;
    const bool may_be_mpi = (prefix[0] == 'M' && prefix[1] == 'P') || (prefix[0] == 'm' && prefix[1] == 'p');
    const std::optional<MpiSymbol> spelling = may_be_mpi ? MpiSymbol::parse(name) : std::nullopt;
    const std::optional<MpiFunction> function = spelling ? spelling->function() : std::nullopt;
    if (!function || !is_wanted(*function)) return std::nullopt;
    return WatchedSymbol{*function, *spelling};
}

/// A real MPI defines each function's PMPI_ name too, and a binding or a tool in front of one calls it.
/// The stubs of a serial library do neither.
FunctionSet functions_of_real_mpi(const LinkedObject& object) {
    FunctionSet functions;
    for (const Elf64_Sym& symbol : object.symbols()) {
        const std::optional<WatchedSymbol> watched = watched_symbol(object.name_of(symbol));
        if (!watched) continue;
        // MPI_Pcontrol is addressed to the tools, so one may take it and pass on nothing.
        const bool is_for_tools = watched->function == MpiFunction::Pcontrol && watched->spelling.is_c;
        if (watched->spelling.is_profiling || is_for_tools) functions[watched->index()] = true;
    }
    return functions;
}

/// Returns whether it changed any.
bool redirect_definitions(const LinkedObject& object) {
    const FunctionSet functions = functions_of_real_mpi(object);
    if (functions.none()) return false;
    ObjectWriter writer{object};
    bool changed = false;
    for (Elf64_Sym& symbol : object.symbols()) {
        const Word target = object.address_of(symbol);
        const bool is_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
        const auto watched = is_function ? watched_symbol(object.name_of(symbol)) : std::nullopt;
        if (!watched || !functions[watched->index()] || !object.contains(target)) continue;
        const MpiSymbol& spelling = watched->spelling;
        const Word detour =
            add_detour(watched->function, {target & UINT64_MAX >> 3, spelling.is_c, spelling.is_large});
        writer.write(symbol.st_value, detour - object.elf().bias());
        changed = true;
    }
    return changed;
}

bool redirect_references(const dl_phdr_info& info) {
    const LinkedObject object{info};
    ObjectWriter writer{object};
    object.for_each_reference([&](const char* name, Word& word) {
        const std::optional<WatchedSymbol> watched = watched_symbol(name);
        const Word detour = watched ? detour_to(watched->function, word) : word;
        if (detour != word) writer.write(word, detour);
    });
    return true;
}

/// The loader adds objects at the end of its list.
void redirect_last_objects(std::size_t count) {
    std::size_t left = 0;
    for_each_object([&](const dl_phdr_info& /*info*/) { return ++left != 0; });
    bool changed = false;
    for_each_object([&](const dl_phdr_info& info) {
        if (left-- > count) return true;
        if (redirect_definitions(LinkedObject{info})) changed = true;
        look_for_mpi4py(info);
        return true;
    });
    if (changed) for_each_object(redirect_references);
}

/// The outer visit keeps the list of objects locked.
void redirect_new_objects() {
    static constinit unsigned long long loads_seen = 0;
    for_each_object([](const dl_phdr_info& first) {
        if (first.dlpi_adds != loads_seen) redirect_last_objects(first.dlpi_adds - loads_seen);
        loads_seen = first.dlpi_adds;
        return false;
    });
}

constinit Interposed<int(const void*, Dl_info*)> next_dladdr{"dladdr"};

}  // namespace

void start_mpi_detours() {
    next_dladdr.find();
    prepare_calls();
    add_hooks({.objects_loaded = redirect_new_objects});
}

/// Programs ask for the file of an MPI function, to find the installation that they run with.
MPIPROF_INTERPOSER int dladdr(const void* address, Dl_info* info) noexcept {
    const Word target = behind_detour(reinterpret_cast<Word>(address));
    const int found = next_dladdr(reinterpret_cast<const void*>(target), info);
    const auto object =
        target != reinterpret_cast<Word>(address) ? LinkedObject::containing(target) : std::nullopt;
    if (found == 0 || !object) return found;
    for (const Elf64_Sym& symbol : object->symbols()) {
        if (object->address_of(symbol) != reinterpret_cast<Word>(address)) continue;
        info->dli_sname = object->name_of(symbol);
        info->dli_saddr = const_cast<void*>(address);
        break;
    }
    return found;
}

}  // namespace mpiprof

#include "resolver/analysis/costs/roles.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>

#include "resolver/model/marks.hpp"
#include "resolver/symbols/names.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/library_kind.hpp"
#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {
namespace {

std::optional<MpiFunction> function_named(std::string_view call) {
    const std::optional<MpiSymbol> symbol = MpiSymbol::parse(call);
    return symbol ? symbol->function() : std::nullopt;
}

bool is_watched(std::string_view call) {
    const std::optional<MpiFunction> function = function_named(call);
    return function && kind_of(*function) != MpiKind::local;
}

Role module_role(const Module& module) {
    if (module.kind == ModuleKind::kernel || module.kind == ModuleKind::vdso) return Role::system;
    if (is_mpiprofs_own(module.path)) return Role::profiler;
    switch (library_kind(module.path)) {
        case LibraryKind::mpi: return Role::mpi_inside;
        case LibraryKind::openmp: return Role::openmp;
        case LibraryKind::loader: return Role::loader;
        case LibraryKind::libc: return Role::system;
        default: return Role::program;
    }
}

/// Outside MPI's libraries only a standard name counts, spelled as C or Fortran reserve it:
/// programs have their own mpi_setup_ and mpi_start.
Role function_role(const Function& function, Role of_module) {
    if (is_fortran_program(function.symbol)) return of_module;  // it may be called mpi_test
    if (const auto call = mpi_call_name(function.name)) {
        const bool is_reserved = !function.name.starts_with("mpi_") || function.name.ends_with('_');
        if (of_module == Role::mpi_inside || (is_watched(*call) && is_reserved)) return Role::mpi_call;
    }
    if (function.name == loading_name) return Role::loader;
    // cachegrind names no modules, and the functions of mpiprof's header are compiled into the program.
    if (starts_with_any(function.name, {"mpiprof::", "mpiprof_"}) && of_module == Role::program)
        return Role::profiler;
    const bool linked_in_openmp = starts_with_any(function.name, {"gomp_", "GOMP_barrier", "__kmp_"});
    return linked_in_openmp ? Role::openmp : of_module;
}

}  // namespace

Roles find_roles(const Profile& profile, const Symbols& symbols) {
    Table<Module, Role> of_module;
    for (const Module& module : profile.modules) of_module.add(module_role(module));
    Roles roles;
    for (const Function& function : symbols.functions) {
        roles.add(function_role(function, of_module[function.module]));
    }
    return roles;
}

std::optional<std::string> mpi_call_name(std::string_view function) {
    if (function.starts_with("PMPIX_")) function.remove_prefix(1);
    if (function.starts_with("MPIX_") && function.find('@') == std::string_view::npos)
        return std::string{function};
    if (function.starts_with("ompi_") && function.ends_with("_f")) function.remove_prefix(1);
    const std::string_view core = MpiSymbol::parse(function).value_or(MpiSymbol{}).stem;
    const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (core.empty() || !std::ranges::all_of(core, in_name)) return std::nullopt;  // such as MPI_Send@plt
    std::string name = "MPI_";
    for (const char c : core) name += static_cast<char>(name.size() == 4 ? std::toupper(c) : std::tolower(c));
    return name;
}

bool is_mpiprofs_own(std::string_view path) {
    return base_name(path).starts_with("libmpiprof-") || base_name(path) == "mpiprof-rank";
}

bool is_mpi_library(const std::string& path) {
    return module_role({.path = path}) == Role::mpi_inside || base_name(path) == "libmpiprof-mpi.so";
}

bool is_local_call(std::string_view call) {
    return !(is_watched(call) || call.starts_with("MPIX_")) || is_one_of(call, {"MPI_Abort", "MPI_Pcontrol"});
}

bool starts_mpi(std::string_view call) {
    const std::optional<MpiFunction> function = function_named(call);
    return function && is_mpi_startup(*function);
}

void rename_mpi_aliases(const Profile& profile, Symbols& symbols) {
    const Roles roles = find_roles(profile, symbols);
    for (const FunctionId id : roles.ids()) {
        std::string& name = symbols.functions[id].name;
        if (roles[id] == Role::mpi_call) name = mpi_call_name(name).value_or(name);
    }
}

}  // namespace mpiprof

// The functions of MPI that mpiprof watches, what each of them does, and how it is spelled in the language
// bindings.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "wrappers/rundir/mpi_function_table.hpp"

namespace mpiprof {

/// What a function does. Its non-blocking and persistent forms are of the same kind.
enum class MpiKind : std::uint8_t {
    other,  ///< it is only timed
    local,  ///< it is not even timed
    init,
    finalize,

    send,
    buffered_send,
    receive,
    exchange,
    probe,
    matched_receive,

    start,
    complete,
    peek,  ///< looks at requests, and leaves them as they are

    put,
    get,
    fetch,  ///< gets, and may put

    barrier,  ///< any collective that passes none of the program's data to other ranks
    broadcast,
    reduce,
    all_reduce,
    gather,
    all_gather,
    scatter,
    all_to_all,
    reduce_scatter,
    neighbor_gather,
    neighbor_all_to_all,

    create,     ///< makes a communicator
    duplicate,  ///< makes a communicator, a window or a file with the same ranks
    destroy,
};

#define MPIPROF_ENUMERATOR(name, kind, arguments) name,
enum class MpiFunction : std::uint16_t { MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_ENUMERATOR) };
#undef MPIPROF_ENUMERATOR

#define MPIPROF_NAME(name, kind, arguments) std::string_view{"MPI_" #name},
inline constexpr std::array mpi_function_names{MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_NAME)};
#undef MPIPROF_NAME

#define MPIPROF_KIND(name, kind, arguments) MpiKind::kind,
inline constexpr std::array mpi_function_kinds{MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_KIND)};
#undef MPIPROF_KIND

constexpr MpiKind kind_of(MpiFunction function) {
    return mpi_function_kinds[static_cast<std::size_t>(function)];
}

/// Such a call is start-up and not communication. With sessions, the ranks first find each other when they
/// make a communicator.
constexpr bool is_mpi_startup(MpiFunction function) {
    return kind_of(function) == MpiKind::init || function == MpiFunction::Group_from_session_pset ||
           function == MpiFunction::Comm_create_from_group;
}

/// A symbol that is spelled as a function of MPI.
struct MpiSymbol {
    std::string_view stem;      ///< "allreduce" of pmpi_allreduce_c_f08ts_, in the symbol's own case
    bool is_profiling = false;  ///< PMPI_Send rather than MPI_Send
    bool is_c = false;          ///< of the C binding, which takes its arguments by value
    bool is_large = false;      ///< MPI_Send_c, whose counts have 64 bits

    static constexpr std::optional<MpiSymbol> parse(std::string_view name) {
        MpiSymbol symbol{.is_profiling = name.starts_with('P') || name.starts_with('p')};
        name.remove_prefix(symbol.is_profiling ? 1 : 0);
        if (!name.starts_with("MPI_") && !name.starts_with("mpi_")) return std::nullopt;
        symbol.is_c = name.front() == 'M' && name.back() >= 'a' && !name.ends_with("_f");
        symbol.is_large = symbol.is_c && name.ends_with("_c");
        name.remove_prefix(4);
        while (name.ends_with('_')) name.remove_suffix(1);
        for (const std::string_view binding : {"_large", "_f08ts", "_f08", "_f", "_cptr", "_CPTR", "_c"}) {
            if (name.ends_with(binding)) name.remove_suffix(binding.size());
        }
        symbol.stem = name;
        return symbol;
    }

    /// Nothing for a function that is not watched.
    constexpr std::optional<MpiFunction> function() const {
        const auto is_less = [](std::string_view one, std::string_view other) {
            const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
            return std::ranges::lexicographical_compare(one, other, {}, lower, lower);
        };
        const auto stem_of = [](std::string_view name) {
            return std::string_view{&name[4], name.size() - 4};
        };
        const auto* const found = std::ranges::lower_bound(mpi_function_names, stem, is_less, stem_of);
        if (found == mpi_function_names.end() || is_less(stem, stem_of(*found))) return std::nullopt;
        return static_cast<MpiFunction>(found - mpi_function_names.begin());
    }
};

}  // namespace mpiprof

// Times MPI calls, and acts on MPI_Abort, MPI_Pcontrol and spawning. redirection.cpp puts detours in front of
// MPI, and this is a call on its way through one.
//
// No mpi.h is needed, so one build serves every MPI: each argument of the watched functions is an integer
// or a pointer, which the 64-bit Linux calling conventions pass as one word, in order. Passing on
// the most words that any of them takes passes on every real argument; the callee ignores the rest.
#pragma once

#include <cstdint>
#include <tuple>

#include "wrappers/inject/mpi/detours.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

/// Fortran's MPI_Rget_accumulate has so many.
inline constexpr std::size_t most_arguments = 14;

struct Call {
    MpiFunction function;
    Detour detour;
    std::array<Word, most_arguments> arguments{};

    /// An argument of type int, which Fortran passes by reference.
    int integer(std::size_t index) const {
        return detour.is_c ? static_cast<int>(arguments[index])
                           : *reinterpret_cast<const int*>(arguments[index]);
    }

    /// Makes the call that the program asked for.
    template <class... Reals>
    [[gnu::always_inline]] Word run(Reals... reals) const {
        const auto target = reinterpret_cast<Word (*)(...)>(Word{detour.target});
        return std::apply([&](auto... words) { return target(words..., reals...); }, arguments);
    }
};

/// Reads the environment, once: the program may clear it later.
void prepare_calls();

/// Whether this run has any use for calls of the function.
bool is_wanted(MpiFunction function);

void prepare_spawning();

/// Makes a call of MPI_Comm_spawn or MPI_Comm_spawn_multiple, and notes in spawn.<pid>.txt whether the
/// children were reached. Where they were not and libraries are forced, it ends the process.
Word spawn_children(const Call& call);

// Counts and times MPI calls by function and call site, in memory that mpiprof-rank saves.
// It takes no lock and is safe from any thread.

void start_call_table();

/// As MPI sees it.
void note_world_size(int size);

inline MpiSite mpi_site(MpiFunction function, const void* return_address) {
    return reinterpret_cast<std::uintptr_t>(return_address) << mpi_function_bits |
           static_cast<MpiSite>(function);
}

/// From now on mpiprof-rank sees the thread in this call, even if it never returns. Returns the time.
std::int64_t begin_call(MpiSite site);

void end_call(MpiSite site, std::int64_t started_ns);

/// For a thread that has left its call by a jump or an exception.
void abandon_call();

}  // namespace mpiprof

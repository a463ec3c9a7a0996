// Measures MPI calls, and acts on MPI_Abort, MPI_Pcontrol and spawning. redirection.cpp puts detours in front
// of MPI, and this is a call on its way through one.
//
// No mpi.h is needed, so one build serves every MPI: each argument of the watched functions is an integer
// or a pointer, which the 64-bit Linux calling conventions pass as one word, in order. So the words
// are passed on as they came, and a few more do no harm: the callee ignores them.
//
// One call of the program may pass several detours, as from a Fortran binding to the C function behind it.
// The outermost is timed (timing.hpp). The arguments are read where the call enters the library's own C
// function (observers.hpp), so nothing here knows Fortran's handles or descriptors.
#pragma once

#include <cstdint>

#include "wrappers/inject/mpi/detours.hpp"
#include "wrappers/inject/mpi/signatures.hpp"

namespace mpiprof {

struct Call {
    MpiFunction function;
    Detour detour;
    const Signature& signature;
    std::array<Word, most_arguments> arguments{};

    /// An argument of type int, which Fortran passes by reference.
    int integer(std::size_t index) const {
        return detour.is_c ? static_cast<int>(arguments[index])
                           : *reinterpret_cast<const int*>(arguments[index]);
    }

    std::size_t words() const { return detour.is_c ? signature.words_in_c : signature.words_in_fortran; }
    Word word(Place place) const { return arguments[place.index()]; }

    // These are for the C binding. The upper half of a word that holds an int is undefined.
    int integer(Place place) const { return static_cast<int>(word(place)); }
    std::int64_t count(Place place) const {
        return detour.is_large ? static_cast<std::int64_t>(word(place)) : integer(place);
    }
    std::int64_t count(Place array, std::size_t index) const {
        return detour.is_large ? reinterpret_cast<const std::int64_t*>(word(array))[index]
                               : integer_at(array, index);
    }

    /// Behind a pointer, in any binding.
    int integer_at(Place array, std::size_t index = 0) const {
        return reinterpret_cast<const int*>(word(array))[index];
    }

    /// For a function that polls, once it has returned without an error.
    bool found_nothing() const {
        return integer_at(signature.flag ? signature.flag : signature.outcount) == 0;
    }

    /// Makes the call that the program asked for.
    template <class... Reals>
    [[gnu::always_inline]] Word run(Reals... reals) const {
        const auto target = reinterpret_cast<Word (*)(...)>(Word{detour.target});
        const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = arguments;
        if (words() <= 6) return target(a, b, c, d, e, f, reals...);
        if (words() <= 8) return target(a, b, c, d, e, f, g, h, reals...);
        return target(a, b, c, d, e, f, g, h, i, j, k, l, m, n, reals...);
    }
};

/// Of a C function.
inline bool is_success(Word result) {
    return static_cast<int>(result) == 0;
}

/// Reads the environment, once: the program may clear it later.
void prepare_calls();

/// Whether this run has any use for calls of the function.
bool is_wanted(MpiFunction function);

void prepare_spawning();

/// Makes a call of MPI_Comm_spawn or MPI_Comm_spawn_multiple, and notes in spawn.<pid>.txt whether the
/// children were reached. Where they were not and libraries are forced, it ends the process.
Word spawn_children(const Call& call);

}  // namespace mpiprof

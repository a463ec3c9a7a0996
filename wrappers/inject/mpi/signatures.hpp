// Where each function has the arguments that matter, as read from the table of functions at compile time.
#pragma once

#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {

/// Fortran's MPI_Rget_accumulate has so many.
inline constexpr std::size_t most_arguments = 14;

/// The place of an argument, if the function has it.
struct Place {
    std::uint8_t number = 0;  ///< from 1

    explicit constexpr operator bool() const { return number != 0; }
    constexpr std::size_t index() const { return number - 1U; }
};

/// What a call sends, or what it receives. It has one count or an array of them, and likewise for the type.
struct BufferPlaces {
    Place address, count, counts, type, types;
    Place peer, tag;
};

struct Signature {
    MpiKind kind{};
    std::uint8_t words_in_c = 0;
    std::uint8_t words_in_fortran = 1;  ///< it adds the error code, and the length of each string
    bool is_persistent = false;
    bool is_of_file = false;
    bool polls = false;  ///< it returns at once, and says whether it found something

    BufferPlaces send, receive;
    Place communicator;  ///< or the window, or the file
    Place root, reduction, partitions;
    Place made, freed;  ///< pointers to one of those
    Place request, requests, message;
    Place flag, index, outcount, indices;
    Place status, statuses;
};

/// By MpiFunction.
[[gnu::visibility("hidden")]] extern const std::array<Signature, mpi_function_names.size()> signatures;

}  // namespace mpiprof

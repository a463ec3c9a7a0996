#include "wrappers/inject/mpi/signatures.hpp"

namespace mpiprof {
namespace {

constexpr void note_argument(Signature& signature, std::string_view name, Place place) {
    const auto note = [&](std::initializer_list<std::string_view> names, auto&... roles) {
        if (std::ranges::find(names, name) != names.end()) ((roles = place), ...);
    };
    auto &send = signature.send, &receive = signature.receive;
    // A one-sided call may ignore its origin's count and type, but never the target's.
    note({"count", "target_count"}, send.count, receive.count);
    note({"datatype", "target_datatype"}, send.type, receive.type);
    note({"tag"}, send.tag, receive.tag);
    note({"sendbuf"}, send.address);
    note({"sendcount"}, send.count);
    note({"sendcounts"}, send.counts);
    note({"sendtype"}, send.type);
    note({"sendtypes"}, send.types);
    note({"dest", "target_rank"}, send.peer);
    note({"sendtag"}, send.tag);
    note({"recvbuf"}, receive.address);
    note({"recvcount"}, receive.count);
    note({"recvcounts"}, receive.counts);
    note({"recvtype"}, receive.type);
    note({"recvtypes"}, receive.types);
    note({"source"}, receive.peer);
    note({"recvtag"}, receive.tag);
    note({"comm", "win", "fh"}, signature.communicator);
    note({"root"}, signature.root);
    note({"op"}, signature.reduction);
    note({"partitions"}, signature.partitions);
    note({"newcomm", "newwin", "newfh"}, signature.made);
    note({"oldcomm", "oldwin", "oldfh"}, signature.freed);
    note({"request"}, signature.request);
    note({"requests"}, signature.requests);
    note({"message"}, signature.message);
    note({"flag"}, signature.flag);
    note({"index"}, signature.index);
    note({"outcount"}, signature.outcount);
    note({"indices"}, signature.indices);
    note({"status"}, signature.status);
    note({"statuses"}, signature.statuses);
}

constexpr Signature parse_signature(std::string_view function, MpiKind kind, std::string_view arguments) {
    Signature signature{.kind = kind,
                        .is_persistent = function.ends_with("_init"),
                        .is_of_file = function.starts_with("File")};
    while (!arguments.empty()) {
        const std::string_view name = arguments.substr(0, arguments.find(' '));
        arguments.remove_prefix(std::min(arguments.size(), name.size() + 1));
        note_argument(signature, name, {++signature.words_in_c});
        ++signature.words_in_fortran;
        if (name.starts_with('\'')) ++signature.words_in_fortran;
    }
    // MPI_File_set_atomicity has a flag too, which is no answer.
    signature.polls =
        (signature.flag || signature.outcount) && !function.starts_with("Wait") && !signature.is_of_file;
    return signature;
}

// Each row is a constant of its own, since a compiler limits the steps that one constant may take.
#define MPIPROF_SIGNATURE(name, kind, arguments) \
    constexpr Signature signature_of_##name = parse_signature(#name, MpiKind::kind, arguments);
MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_SIGNATURE)
#undef MPIPROF_SIGNATURE

}  // namespace

#define MPIPROF_SIGNATURE(name, kind, arguments) signature_of_##name,
constexpr std::array<Signature, mpi_function_names.size()> signatures{
    MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_SIGNATURE)};
#undef MPIPROF_SIGNATURE

static_assert(std::ranges::max(signatures, {}, &Signature::words_in_fortran).words_in_fortran ==
              most_arguments);

}  // namespace mpiprof

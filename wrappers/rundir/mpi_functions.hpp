// The functions of MPI 5 whose calls mpiprof watches: those that communicate, wait, do I/O or control
// the job. It also knows how each of them is spelled in the language bindings.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// X(name, arguments in C, strings among them), in alphabetical order for the search below.
// MPI_Pcontrol takes any number, and gets six.
// clang-format off
#define MPIPROF_FOR_EACH_MPI_FUNCTION(X) \
    X(Abort, 2, 0) X(Accumulate, 9, 0) X(Allgather, 7, 0) X(Allgather_init, 9, 0) X(Allgatherv, 8, 0) \
    X(Allgatherv_init, 10, 0) X(Allreduce, 6, 0) X(Allreduce_init, 8, 0) X(Alltoall, 7, 0) \
    X(Alltoall_init, 9, 0) X(Alltoallv, 9, 0) X(Alltoallv_init, 11, 0) X(Alltoallw, 9, 0) \
    X(Alltoallw_init, 11, 0) X(Barrier, 1, 0) X(Barrier_init, 3, 0) X(Bcast, 5, 0) X(Bcast_init, 7, 0) \
    X(Bsend, 6, 0) X(Bsend_init, 7, 0) X(Buffer_detach, 2, 0) X(Buffer_flush, 0, 0) X(Buffer_iflush, 1, 0) \
    X(Cancel, 1, 0) X(Cart_create, 6, 0) X(Cart_sub, 3, 0) X(Comm_accept, 5, 1) X(Comm_connect, 5, 1) \
    X(Comm_create, 3, 0) X(Comm_create_from_group, 5, 1) X(Comm_create_group, 4, 0) \
    X(Comm_detach_buffer, 3, 0) X(Comm_disconnect, 1, 0) X(Comm_dup, 2, 0) X(Comm_dup_with_info, 3, 0) \
    X(Comm_flush_buffer, 1, 0) X(Comm_free, 1, 0) X(Comm_idup, 3, 0) X(Comm_idup_with_info, 4, 0) \
    X(Comm_iflush_buffer, 2, 0) X(Comm_join, 2, 0) X(Comm_set_info, 2, 0) X(Comm_spawn, 8, 2) \
    X(Comm_spawn_multiple, 9, 2) X(Comm_split, 4, 0) X(Comm_split_type, 5, 0) X(Compare_and_swap, 7, 0) \
    X(Dist_graph_create, 9, 0) X(Dist_graph_create_adjacent, 10, 0) X(Exscan, 6, 0) X(Exscan_init, 8, 0) \
    X(Fetch_and_op, 7, 0) X(File_close, 1, 0) X(File_delete, 2, 1) X(File_get_position_shared, 2, 0) \
    X(File_get_size, 2, 0) X(File_iread, 5, 0) X(File_iread_all, 5, 0) X(File_iread_at, 6, 0) \
    X(File_iread_at_all, 6, 0) X(File_iread_shared, 5, 0) X(File_iwrite, 5, 0) X(File_iwrite_all, 5, 0) \
    X(File_iwrite_at, 6, 0) X(File_iwrite_at_all, 6, 0) X(File_iwrite_shared, 5, 0) X(File_open, 5, 1) \
    X(File_preallocate, 2, 0) X(File_read, 5, 0) X(File_read_all, 5, 0) X(File_read_all_begin, 4, 0) \
    X(File_read_all_end, 3, 0) X(File_read_at, 6, 0) X(File_read_at_all, 6, 0) \
    X(File_read_at_all_begin, 5, 0) X(File_read_at_all_end, 3, 0) X(File_read_ordered, 5, 0) \
    X(File_read_ordered_begin, 4, 0) X(File_read_ordered_end, 3, 0) X(File_read_shared, 5, 0) \
    X(File_seek, 3, 0) X(File_seek_shared, 3, 0) X(File_set_atomicity, 2, 0) X(File_set_info, 2, 0) \
    X(File_set_size, 2, 0) X(File_set_view, 6, 1) X(File_sync, 1, 0) X(File_write, 5, 0) \
    X(File_write_all, 5, 0) X(File_write_all_begin, 4, 0) X(File_write_all_end, 3, 0) \
    X(File_write_at, 6, 0) X(File_write_at_all, 6, 0) X(File_write_at_all_begin, 5, 0) \
    X(File_write_at_all_end, 3, 0) X(File_write_ordered, 5, 0) X(File_write_ordered_begin, 4, 0) \
    X(File_write_ordered_end, 3, 0) X(File_write_shared, 5, 0) X(Finalize, 0, 0) X(Gather, 8, 0) \
    X(Gather_init, 10, 0) X(Gatherv, 9, 0) X(Gatherv_init, 11, 0) X(Get, 8, 0) X(Get_accumulate, 12, 0) \
    X(Graph_create, 6, 0) X(Group_from_session_pset, 3, 1) X(Iallgather, 8, 0) X(Iallgatherv, 9, 0) \
    X(Iallreduce, 7, 0) X(Ialltoall, 8, 0) X(Ialltoallv, 10, 0) X(Ialltoallw, 10, 0) X(Ibarrier, 2, 0) \
    X(Ibcast, 6, 0) X(Ibsend, 7, 0) X(Iexscan, 7, 0) X(Igather, 9, 0) X(Igatherv, 10, 0) X(Improbe, 6, 0) \
    X(Imrecv, 5, 0) X(Ineighbor_allgather, 8, 0) X(Ineighbor_allgatherv, 9, 0) X(Ineighbor_alltoall, 8, 0) \
    X(Ineighbor_alltoallv, 10, 0) X(Ineighbor_alltoallw, 10, 0) X(Init, 2, 0) X(Init_thread, 4, 0) \
    X(Intercomm_create, 6, 0) X(Intercomm_create_from_groups, 8, 1) X(Intercomm_merge, 3, 0) \
    X(Iprobe, 5, 0) X(Irecv, 7, 0) X(Ireduce, 8, 0) X(Ireduce_scatter, 7, 0) \
    X(Ireduce_scatter_block, 7, 0) X(Irsend, 7, 0) X(Iscan, 7, 0) X(Iscatter, 9, 0) X(Iscatterv, 10, 0) \
    X(Isend, 7, 0) X(Isendrecv, 12, 0) X(Isendrecv_replace, 9, 0) X(Issend, 7, 0) X(Lookup_name, 3, 2) \
    X(Mprobe, 5, 0) X(Mrecv, 5, 0) X(Neighbor_allgather, 7, 0) X(Neighbor_allgather_init, 9, 0) \
    X(Neighbor_allgatherv, 8, 0) X(Neighbor_allgatherv_init, 10, 0) X(Neighbor_alltoall, 7, 0) \
    X(Neighbor_alltoall_init, 9, 0) X(Neighbor_alltoallv, 9, 0) X(Neighbor_alltoallv_init, 11, 0) \
    X(Neighbor_alltoallw, 9, 0) X(Neighbor_alltoallw_init, 11, 0) X(Open_port, 2, 1) X(Parrived, 3, 0) \
    X(Pcontrol, 6, 0) X(Pready, 2, 0) X(Pready_list, 3, 0) X(Pready_range, 3, 0) X(Precv_init, 9, 0) \
    X(Probe, 4, 0) X(Psend_init, 9, 0) X(Publish_name, 3, 2) X(Put, 8, 0) X(Raccumulate, 10, 0) \
    X(Recv, 7, 0) X(Recv_init, 7, 0) X(Reduce, 7, 0) X(Reduce_init, 9, 0) X(Reduce_scatter, 6, 0) \
    X(Reduce_scatter_block, 6, 0) X(Reduce_scatter_block_init, 8, 0) X(Reduce_scatter_init, 8, 0) \
    X(Request_get_status, 3, 0) X(Request_get_status_all, 4, 0) X(Request_get_status_any, 5, 0) \
    X(Request_get_status_some, 5, 0) X(Rget, 9, 0) X(Rget_accumulate, 13, 0) X(Rput, 9, 0) X(Rsend, 6, 0) \
    X(Rsend_init, 7, 0) X(Scan, 6, 0) X(Scan_init, 8, 0) X(Scatter, 8, 0) X(Scatter_init, 10, 0) \
    X(Scatterv, 9, 0) X(Scatterv_init, 11, 0) X(Send, 6, 0) X(Send_init, 7, 0) X(Sendrecv, 12, 0) \
    X(Sendrecv_replace, 9, 0) X(Session_detach_buffer, 3, 0) X(Session_finalize, 1, 0) \
    X(Session_flush_buffer, 1, 0) X(Session_iflush_buffer, 2, 0) X(Session_init, 3, 0) X(Ssend, 6, 0) \
    X(Ssend_init, 7, 0) X(Start, 1, 0) X(Startall, 2, 0) X(Test, 3, 0) X(Testall, 4, 0) X(Testany, 5, 0) \
    X(Testsome, 5, 0) X(Unpublish_name, 3, 2) X(Wait, 2, 0) X(Waitall, 3, 0) X(Waitany, 4, 0) \
    X(Waitsome, 5, 0) X(Win_allocate, 6, 0) X(Win_allocate_shared, 6, 0) X(Win_attach, 3, 0) \
    X(Win_complete, 1, 0) X(Win_create, 6, 0) X(Win_create_dynamic, 3, 0) X(Win_detach, 2, 0) \
    X(Win_fence, 2, 0) X(Win_flush, 2, 0) X(Win_flush_all, 1, 0) X(Win_flush_local, 2, 0) \
    X(Win_flush_local_all, 1, 0) X(Win_free, 1, 0) X(Win_lock, 4, 0) X(Win_lock_all, 2, 0) \
    X(Win_post, 3, 0) X(Win_set_info, 2, 0) X(Win_start, 3, 0) X(Win_sync, 1, 0) X(Win_test, 2, 0) \
    X(Win_unlock, 2, 0) X(Win_unlock_all, 1, 0) X(Win_wait, 1, 0)
// clang-format on

namespace mpiprof {

#define MPIPROF_ENUMERATOR(name, arguments, strings) name,
enum class MpiFunction : std::uint16_t { MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_ENUMERATOR) };
#undef MPIPROF_ENUMERATOR

#define MPIPROF_NAME(name, arguments, strings) std::string_view{"MPI_" #name},
inline constexpr std::array mpi_function_names{MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_NAME)};
#undef MPIPROF_NAME

/// Fortran adds the error code, and the length of each string.
struct ArgumentCount {
    std::uint8_t in_c;
    std::uint8_t in_fortran;
};

#define MPIPROF_COUNT(name, arguments, strings) ArgumentCount{arguments, (arguments) + 1 + (strings)},
inline constexpr std::array mpi_argument_counts{MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_COUNT)};
#undef MPIPROF_COUNT

/// A symbol that is spelled as a function of MPI.
struct MpiSymbol {
    std::string_view stem;      ///< "allreduce" of pmpi_allreduce_c_f08ts_, in the symbol's own case
    bool is_profiling = false;  ///< PMPI_Send rather than MPI_Send
    bool is_c = false;          ///< of the C binding, which takes its arguments by value

    static constexpr std::optional<MpiSymbol> parse(std::string_view name) {
        MpiSymbol symbol{.is_profiling = name.starts_with('P') || name.starts_with('p')};
        name.remove_prefix(symbol.is_profiling ? 1 : 0);
        if (!name.starts_with("MPI_") && !name.starts_with("mpi_")) return std::nullopt;
        symbol.is_c = name.front() == 'M' && name.back() >= 'a' && !name.ends_with("_f");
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

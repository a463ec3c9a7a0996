// The functions of MPI 5 whose calls mpiprof watches: those that communicate, wait, do I/O or control
// the job. It also knows how each of them is spelled in the language bindings.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// In alphabetical order, for the search below.
// clang-format off
#define MPIPROF_FOR_EACH_MPI_FUNCTION(X) \
    X(Abort) X(Accumulate) X(Allgather) X(Allgather_init) X(Allgatherv) X(Allgatherv_init) X(Allreduce) \
    X(Allreduce_init) X(Alltoall) X(Alltoall_init) X(Alltoallv) X(Alltoallv_init) X(Alltoallw) \
    X(Alltoallw_init) X(Barrier) X(Barrier_init) X(Bcast) X(Bcast_init) X(Bsend) X(Bsend_init) \
    X(Buffer_detach) X(Buffer_flush) X(Buffer_iflush) X(C) X(Cancel) X(Cart_create) X(Cart_sub) \
    X(Comm_accept) X(Comm_connect) X(Comm_create) X(Comm_create_from_group) X(Comm_create_group) \
    X(Comm_detach_buffer) X(Comm_disconnect) X(Comm_dup) X(Comm_dup_with_info) X(Comm_flush_buffer) \
    X(Comm_free) X(Comm_idup) X(Comm_idup_with_info) X(Comm_iflush_buffer) X(Comm_join) X(Comm_set_info) \
    X(Comm_spawn) X(Comm_spawn_multiple) X(Comm_split) X(Comm_split_type) X(Compare_and_swap) \
    X(Dist_graph_create) X(Dist_graph_create_adjacent) X(Exscan) X(Exscan_init) X(Fetch_and_op) \
    X(File_close) X(File_delete) X(File_get_position_shared) X(File_get_size) X(File_iread) \
    X(File_iread_all) X(File_iread_at) X(File_iread_at_all) X(File_iread_shared) X(File_iwrite) \
    X(File_iwrite_all) X(File_iwrite_at) X(File_iwrite_at_all) X(File_iwrite_shared) X(File_open) \
    X(File_preallocate) X(File_read) X(File_read_all) X(File_read_all_begin) X(File_read_all_end) \
    X(File_read_at) X(File_read_at_all) X(File_read_at_all_begin) X(File_read_at_all_end) \
    X(File_read_ordered) X(File_read_ordered_begin) X(File_read_ordered_end) X(File_read_shared) \
    X(File_seek) X(File_seek_shared) X(File_set_atomicity) X(File_set_info) X(File_set_size) \
    X(File_set_view) X(File_sync) X(File_write) X(File_write_all) X(File_write_all_begin) \
    X(File_write_all_end) X(File_write_at) X(File_write_at_all) X(File_write_at_all_begin) \
    X(File_write_at_all_end) X(File_write_ordered) X(File_write_ordered_begin) X(File_write_ordered_end) \
    X(File_write_shared) X(Finalize) X(Gather) X(Gather_init) X(Gatherv) X(Gatherv_init) X(Get) \
    X(Get_accumulate) X(Graph_create) X(Group_from_session_pset) X(Iallgather) X(Iallgatherv) \
    X(Iallreduce) X(Ialltoall) X(Ialltoallv) X(Ialltoallw) X(Ibarrier) X(Ibcast) X(Ibsend) X(Iexscan) \
    X(Igather) X(Igatherv) X(Improbe) X(Imrecv) X(Ineighbor_allgather) X(Ineighbor_allgatherv) \
    X(Ineighbor_alltoall) X(Ineighbor_alltoallv) X(Ineighbor_alltoallw) X(Init) X(Init_thread) \
    X(Intercomm_create) X(Intercomm_create_from_groups) X(Intercomm_merge) X(Iprobe) X(Irecv) X(Ireduce) \
    X(Ireduce_scatter) X(Ireduce_scatter_block) X(Irsend) X(Iscan) X(Iscatter) X(Iscatterv) X(Isend) \
    X(Isendrecv) X(Isendrecv_replace) X(Issend) X(Lookup_name) X(Mprobe) X(Mrecv) X(Neighbor_allgather) \
    X(Neighbor_allgather_init) X(Neighbor_allgatherv) X(Neighbor_allgatherv_init) X(Neighbor_alltoall) \
    X(Neighbor_alltoall_init) X(Neighbor_alltoallv) X(Neighbor_alltoallv_init) X(Neighbor_alltoallw) \
    X(Neighbor_alltoallw_init) X(Open_port) X(Parrived) X(Pcontrol) X(Pready) X(Pready_list) \
    X(Pready_range) X(Precv_init) X(Probe) X(Psend_init) X(Publish_name) X(Put) X(Raccumulate) X(Recv) \
    X(Recv_init) X(Reduce) X(Reduce_init) X(Reduce_scatter) X(Reduce_scatter_block) \
    X(Reduce_scatter_block_init) X(Reduce_scatter_init) X(Request_get_status) X(Request_get_status_all) \
    X(Request_get_status_any) X(Request_get_status_some) X(Rget) X(Rget_accumulate) X(Rput) X(Rsend) \
    X(Rsend_init) X(Scan) X(Scan_init) X(Scatter) X(Scatter_init) X(Scatterv) X(Scatterv_init) X(Send) \
    X(Send_init) X(Sendrecv) X(Sendrecv_replace) X(Session_detach_buffer) X(Session_finalize) \
    X(Session_flush_buffer) X(Session_iflush_buffer) X(Session_init) X(Ssend) X(Ssend_init) X(Start) \
    X(Startall) X(Test) X(Testall) X(Testany) X(Testsome) X(Unpublish_name) X(Wait) X(Waitall) X(Waitany) \
    X(Waitsome) X(Win_allocate) X(Win_allocate_shared) X(Win_attach) X(Win_complete) X(Win_create) \
    X(Win_create_dynamic) X(Win_detach) X(Win_fence) X(Win_flush) X(Win_flush_all) X(Win_flush_local) \
    X(Win_flush_local_all) X(Win_free) X(Win_lock) X(Win_lock_all) X(Win_post) X(Win_set_info) \
    X(Win_start) X(Win_sync) X(Win_test) X(Win_unlock) X(Win_unlock_all) X(Win_wait)
// clang-format on

namespace mpiprof {

#define MPIPROF_ENUMERATOR(name) name,
enum class MpiFunction : std::uint16_t { MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_ENUMERATOR) };
#undef MPIPROF_ENUMERATOR

#define MPIPROF_NAME(name) std::string_view{"MPI_" #name},
inline constexpr std::array mpi_function_names{MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_NAME)};
#undef MPIPROF_NAME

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
        const auto found = std::ranges::equal_range(mpi_function_names, stem, is_less, stem_of);
        if (found.empty()) return std::nullopt;
        return static_cast<MpiFunction>(found.begin() - mpi_function_names.begin());
    }
};

}  // namespace mpiprof

// The one table of the functions of MPI 5 whose calls mpiprof watches: those that communicate, wait, do I/O
// or control the job, and the two local ones that end the life of a handle.
//
// A row is X(name, its MpiKind, its arguments in C). The arguments have about the standard's names, from
// which wrappers/inject/mpi/signatures.hpp learns what each one means. Quotes mark a string, whose length
// Fortran passes too. The rows are in alphabetical order, for a binary search.
#pragma once

// clang-format off
#define MPIPROF_FOR_EACH_MPI_FUNCTION(X) \
    X(Abort, other, "comm errorcode") \
    X(Accumulate, put, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype op " \
      "win") \
    X(Allgather, all_gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm") \
    X(Allgather_init, all_gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm info request") \
    X(Allgatherv, all_gather, "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm") \
    X(Allgatherv_init, all_gather, \
      "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm info request") \
    X(Allreduce, all_reduce, "sendbuf recvbuf count datatype op comm") \
    X(Allreduce_init, all_reduce, "sendbuf recvbuf count datatype op comm info request") \
    X(Alltoall, all_to_all, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm") \
    X(Alltoall_init, all_to_all, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm info request") \
    X(Alltoallv, all_to_all, "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm") \
    X(Alltoallv_init, all_to_all, \
      "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm info request") \
    X(Alltoallw, all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm") \
    X(Alltoallw_init, all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm info request") \
    X(Barrier, barrier, "comm") \
    X(Barrier_init, barrier, "comm info request") \
    X(Bcast, broadcast, "buf count datatype root comm") \
    X(Bcast_init, broadcast, "buf count datatype root comm info request") \
    X(Bsend, buffered_send, "buf count datatype dest tag comm") \
    X(Bsend_init, buffered_send, "buf count datatype dest tag comm request") \
    X(Buffer_detach, other, "buffer_addr size") \
    X(Buffer_flush, other, "") \
    X(Buffer_iflush, other, "request") \
    X(Cancel, other, "request") \
    X(Cart_create, create, "comm ndims dims periods reorder newcomm") \
    X(Cart_sub, create, "comm remain_dims newcomm") \
    X(Comm_accept, create, "'port_name' info root comm newcomm") \
    X(Comm_connect, create, "'port_name' info root comm newcomm") \
    X(Comm_create, create, "comm group newcomm") \
    X(Comm_create_from_group, create, "group 'stringtag' info errhandler newcomm") \
    X(Comm_create_group, create, "parent group tag newcomm") \
    X(Comm_detach_buffer, other, "comm buffer_addr size") \
    X(Comm_disconnect, destroy, "oldcomm") \
    X(Comm_dup, duplicate, "comm newcomm") \
    X(Comm_dup_with_info, duplicate, "comm info newcomm") \
    X(Comm_flush_buffer, other, "comm") \
    X(Comm_free, destroy, "oldcomm") \
    X(Comm_idup, duplicate, "comm newcomm request") \
    X(Comm_idup_with_info, duplicate, "comm info newcomm request") \
    X(Comm_iflush_buffer, other, "comm request") \
    X(Comm_join, create, "fd newcomm") \
    X(Comm_set_info, other, "comm info") \
    X(Comm_spawn, create, "'command' 'argv' maxprocs info root comm newcomm errcodes") \
    X(Comm_spawn_multiple, create, "count 'commands' 'argv' maxprocs info root comm newcomm errcodes") \
    X(Comm_split, create, "comm color key newcomm") \
    X(Comm_split_type, create, "comm split_type key info newcomm") \
    X(Compare_and_swap, fetch, "origin_addr compare_addr result_addr datatype target_rank target_disp win") \
    X(Dist_graph_create, create, "comm n sources degrees destinations weights info reorder newcomm") \
    X(Dist_graph_create_adjacent, create, \
      "comm indegree sources sourceweights outdegree destinations destweights info reorder newcomm") \
    X(Exscan, all_reduce, "sendbuf recvbuf count datatype op comm") \
    X(Exscan_init, all_reduce, "sendbuf recvbuf count datatype op comm info request") \
    X(Fetch_and_op, fetch, "origin_addr result_addr datatype target_rank target_disp op win") \
    X(File_close, barrier, "oldfh") \
    X(File_delete, other, "'filename' info") \
    X(File_get_position_shared, other, "fh offset") \
    X(File_get_size, other, "fh size") \
    X(File_iread, other, "fh buf count datatype request") \
    X(File_iread_all, other, "fh buf count datatype request") \
    X(File_iread_at, other, "fh offset buf count datatype request") \
    X(File_iread_at_all, other, "fh offset buf count datatype request") \
    X(File_iread_shared, other, "fh buf count datatype request") \
    X(File_iwrite, other, "fh buf count datatype request") \
    X(File_iwrite_all, other, "fh buf count datatype request") \
    X(File_iwrite_at, other, "fh offset buf count datatype request") \
    X(File_iwrite_at_all, other, "fh offset buf count datatype request") \
    X(File_iwrite_shared, other, "fh buf count datatype request") \
    X(File_open, duplicate, "comm 'filename' amode info newfh") \
    X(File_preallocate, barrier, "fh size") \
    X(File_read, other, "fh buf count datatype status") \
    X(File_read_all, barrier, "fh buf count datatype status") \
    X(File_read_all_begin, barrier, "fh buf count datatype") \
    X(File_read_all_end, other, "fh buf status") \
    X(File_read_at, other, "fh offset buf count datatype status") \
    X(File_read_at_all, barrier, "fh offset buf count datatype status") \
    X(File_read_at_all_begin, barrier, "fh offset buf count datatype") \
    X(File_read_at_all_end, other, "fh buf status") \
    X(File_read_ordered, barrier, "fh buf count datatype status") \
    X(File_read_ordered_begin, barrier, "fh buf count datatype") \
    X(File_read_ordered_end, other, "fh buf status") \
    X(File_read_shared, other, "fh buf count datatype status") \
    X(File_seek, other, "fh offset whence") \
    X(File_seek_shared, barrier, "fh offset whence") \
    X(File_set_atomicity, barrier, "fh flag") \
    X(File_set_info, barrier, "fh info") \
    X(File_set_size, barrier, "fh size") \
    X(File_set_view, barrier, "fh disp etype filetype 'datarep' info") \
    X(File_sync, other, "fh") \
    X(File_write, other, "fh buf count datatype status") \
    X(File_write_all, barrier, "fh buf count datatype status") \
    X(File_write_all_begin, barrier, "fh buf count datatype") \
    X(File_write_all_end, other, "fh buf status") \
    X(File_write_at, other, "fh offset buf count datatype status") \
    X(File_write_at_all, barrier, "fh offset buf count datatype status") \
    X(File_write_at_all_begin, barrier, "fh offset buf count datatype") \
    X(File_write_at_all_end, other, "fh buf status") \
    X(File_write_ordered, barrier, "fh buf count datatype status") \
    X(File_write_ordered_begin, barrier, "fh buf count datatype") \
    X(File_write_ordered_end, other, "fh buf status") \
    X(File_write_shared, other, "fh buf count datatype status") \
    X(Finalize, finalize, "") \
    X(Gather, gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm") \
    X(Gather_init, gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm info request") \
    X(Gatherv, gather, "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype root comm") \
    X(Gatherv_init, gather, \
      "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype root comm info request") \
    X(Get, get, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype win") \
    X(Get_accumulate, fetch, \
      "origin_addr origin_count origin_datatype result_addr result_count result_datatype target_rank " \
      "target_disp target_count target_datatype op win") \
    X(Graph_create, create, "comm nnodes index edges reorder newcomm") \
    X(Group_from_session_pset, other, "session 'pset_name' newgroup") \
    X(Iallgather, all_gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm request") \
    X(Iallgatherv, all_gather, "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm request") \
    X(Iallreduce, all_reduce, "sendbuf recvbuf count datatype op comm request") \
    X(Ialltoall, all_to_all, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm request") \
    X(Ialltoallv, all_to_all, \
      "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm request") \
    X(Ialltoallw, all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm request") \
    X(Ibarrier, barrier, "comm request") \
    X(Ibcast, broadcast, "buf count datatype root comm request") \
    X(Ibsend, buffered_send, "buf count datatype dest tag comm request") \
    X(Iexscan, all_reduce, "sendbuf recvbuf count datatype op comm request") \
    X(Igather, gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm request") \
    X(Igatherv, gather, "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype root comm request") \
    X(Improbe, probe, "source tag comm flag message status") \
    X(Imrecv, matched_receive, "buf count datatype message request") \
    X(Ineighbor_allgather, neighbor_gather, \
      "sendbuf sendcount sendtype recvbuf recvcount recvtype comm request") \
    X(Ineighbor_allgatherv, neighbor_gather, \
      "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm request") \
    X(Ineighbor_alltoall, neighbor_all_to_all, \
      "sendbuf sendcount sendtype recvbuf recvcount recvtype comm request") \
    X(Ineighbor_alltoallv, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm request") \
    X(Ineighbor_alltoallw, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm request") \
    X(Init, init, "argc argv") \
    X(Init_thread, init, "argc argv required provided") \
    X(Intercomm_create, create, "comm local_leader peer_comm remote_leader tag newcomm") \
    X(Intercomm_create_from_groups, create, \
      "local_group local_leader remote_group remote_leader 'stringtag' info errhandler newcomm") \
    X(Intercomm_merge, create, "comm high newcomm") \
    X(Iprobe, probe, "source tag comm flag status") \
    X(Irecv, receive, "buf count datatype source tag comm request") \
    X(Ireduce, reduce, "sendbuf recvbuf count datatype op root comm request") \
    X(Ireduce_scatter, reduce_scatter, "sendbuf recvbuf recvcounts datatype op comm request") \
    X(Ireduce_scatter_block, reduce_scatter, "sendbuf recvbuf recvcount datatype op comm request") \
    X(Irsend, send, "buf count datatype dest tag comm request") \
    X(Iscan, all_reduce, "sendbuf recvbuf count datatype op comm request") \
    X(Iscatter, scatter, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm request") \
    X(Iscatterv, scatter, "sendbuf sendcounts displs sendtype recvbuf recvcount recvtype root comm request") \
    X(Isend, send, "buf count datatype dest tag comm request") \
    X(Isendrecv, exchange, \
      "sendbuf sendcount sendtype dest sendtag recvbuf recvcount recvtype source recvtag comm request") \
    X(Isendrecv_replace, exchange, "buf count datatype dest sendtag source recvtag comm request") \
    X(Issend, send, "buf count datatype dest tag comm request") \
    X(Lookup_name, other, "'service_name' info 'port_name'") \
    X(Mprobe, probe, "source tag comm message status") \
    X(Mrecv, matched_receive, "buf count datatype message status") \
    X(Neighbor_allgather, neighbor_gather, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm") \
    X(Neighbor_allgather_init, neighbor_gather, \
      "sendbuf sendcount sendtype recvbuf recvcount recvtype comm info request") \
    X(Neighbor_allgatherv, neighbor_gather, \
      "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm") \
    X(Neighbor_allgatherv_init, neighbor_gather, \
      "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm info request") \
    X(Neighbor_alltoall, neighbor_all_to_all, "sendbuf sendcount sendtype recvbuf recvcount recvtype comm") \
    X(Neighbor_alltoall_init, neighbor_all_to_all, \
      "sendbuf sendcount sendtype recvbuf recvcount recvtype comm info request") \
    X(Neighbor_alltoallv, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm") \
    X(Neighbor_alltoallv_init, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm info request") \
    X(Neighbor_alltoallw, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm") \
    X(Neighbor_alltoallw_init, neighbor_all_to_all, \
      "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm info request") \
    X(Open_port, other, "info 'port_name'") \
    X(Parrived, other, "request partition flag") \
    X(Pcontrol, other, "level ... ... ... ... ...") \
    X(Pready, other, "partition request") \
    X(Pready_list, other, "length partitions request") \
    X(Pready_range, other, "partition_low partition_high request") \
    X(Precv_init, receive, "buf partitions count datatype source tag comm info request") \
    X(Probe, probe, "source tag comm status") \
    X(Psend_init, send, "buf partitions count datatype dest tag comm info request") \
    X(Publish_name, other, "'service_name' info 'port_name'") \
    X(Put, put, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype win") \
    X(Raccumulate, put, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype op " \
      "win request") \
    X(Recv, receive, "buf count datatype source tag comm status") \
    X(Recv_init, receive, "buf count datatype source tag comm request") \
    X(Reduce, reduce, "sendbuf recvbuf count datatype op root comm") \
    X(Reduce_init, reduce, "sendbuf recvbuf count datatype op root comm info request") \
    X(Reduce_scatter, reduce_scatter, "sendbuf recvbuf recvcounts datatype op comm") \
    X(Reduce_scatter_block, reduce_scatter, "sendbuf recvbuf recvcount datatype op comm") \
    X(Reduce_scatter_block_init, reduce_scatter, "sendbuf recvbuf recvcount datatype op comm info request") \
    X(Reduce_scatter_init, reduce_scatter, "sendbuf recvbuf recvcounts datatype op comm info request") \
    X(Request_free, local, "request") \
    X(Request_get_status, peek, "request flag status") \
    X(Request_get_status_all, peek, "count requests flag statuses") \
    X(Request_get_status_any, peek, "count requests index flag status") \
    X(Request_get_status_some, peek, "count requests outcount indices statuses") \
    X(Rget, get, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype win " \
      "request") \
    X(Rget_accumulate, fetch, \
      "origin_addr origin_count origin_datatype result_addr result_count result_datatype target_rank " \
      "target_disp target_count target_datatype op win request") \
    X(Rput, put, \
      "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype win " \
      "request") \
    X(Rsend, send, "buf count datatype dest tag comm") \
    X(Rsend_init, send, "buf count datatype dest tag comm request") \
    X(Scan, all_reduce, "sendbuf recvbuf count datatype op comm") \
    X(Scan_init, all_reduce, "sendbuf recvbuf count datatype op comm info request") \
    X(Scatter, scatter, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm") \
    X(Scatter_init, scatter, "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm info request") \
    X(Scatterv, scatter, "sendbuf sendcounts displs sendtype recvbuf recvcount recvtype root comm") \
    X(Scatterv_init, scatter, \
      "sendbuf sendcounts displs sendtype recvbuf recvcount recvtype root comm info request") \
    X(Send, send, "buf count datatype dest tag comm") \
    X(Send_init, send, "buf count datatype dest tag comm request") \
    X(Sendrecv, exchange, \
      "sendbuf sendcount sendtype dest sendtag recvbuf recvcount recvtype source recvtag comm status") \
    X(Sendrecv_replace, exchange, "buf count datatype dest sendtag source recvtag comm status") \
    X(Session_detach_buffer, other, "session buffer_addr size") \
    X(Session_finalize, finalize, "session") \
    X(Session_flush_buffer, other, "session") \
    X(Session_iflush_buffer, other, "session request") \
    X(Session_init, init, "info errhandler session") \
    X(Ssend, send, "buf count datatype dest tag comm") \
    X(Ssend_init, send, "buf count datatype dest tag comm request") \
    X(Start, start, "request") \
    X(Startall, start, "count requests") \
    X(Test, complete, "request flag status") \
    X(Testall, complete, "count requests flag statuses") \
    X(Testany, complete, "count requests index flag status") \
    X(Testsome, complete, "count requests outcount indices statuses") \
    X(Type_free, local, "datatype") \
    X(Unpublish_name, other, "'service_name' info 'port_name'") \
    X(Wait, complete, "request status") \
    X(Waitall, complete, "count requests statuses") \
    X(Waitany, complete, "count requests index status") \
    X(Waitsome, complete, "count requests outcount indices statuses") \
    X(Win_allocate, duplicate, "size disp_unit info comm baseptr newwin") \
    X(Win_allocate_shared, duplicate, "size disp_unit info comm baseptr newwin") \
    X(Win_attach, other, "win base size") \
    X(Win_complete, other, "win") \
    X(Win_create, duplicate, "base size disp_unit info comm newwin") \
    X(Win_create_dynamic, duplicate, "info comm newwin") \
    X(Win_detach, other, "win base") \
    X(Win_fence, barrier, "assert win") \
    X(Win_flush, other, "rank win") \
    X(Win_flush_all, other, "win") \
    X(Win_flush_local, other, "rank win") \
    X(Win_flush_local_all, other, "win") \
    X(Win_free, barrier, "oldwin") \
    X(Win_lock, other, "lock_type rank assert win") \
    X(Win_lock_all, other, "assert win") \
    X(Win_post, other, "group assert win") \
    X(Win_set_info, other, "win info") \
    X(Win_start, other, "group assert win") \
    X(Win_sync, other, "win") \
    X(Win_test, other, "win flag") \
    X(Win_unlock, other, "rank win") \
    X(Win_unlock_all, other, "win") \
    X(Win_wait, other, "win")
// clang-format on

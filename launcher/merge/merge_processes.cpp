#include "launcher/merge/merge_processes.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace mpiprof {
namespace {

/// MPI counts with int. A message goes in pieces of this size, and a shorter one ends it.
constexpr std::size_t piece_size = std::size_t{1} << 30;

/// MPI's own waiting spins, which would take processors from the processes that still work.
void wait_until(auto is_done) {
    using namespace std::chrono_literals;
    constexpr int eager_tries = 100;
    auto pause = 10us;
    for (int tries = 0; !is_done(); ++tries) {
        if (tries < eager_tries) continue;
        std::this_thread::sleep_for(pause);
        pause = std::min<std::chrono::microseconds>(2 * pause, 5ms);
        tries =
            eager_tries - 10;  // a look may only advance MPI's machinery, and the next one find the result
    }
}

void send_piece(int to, std::string_view piece) {
    MPI_Request request = MPI_REQUEST_NULL;
    // In step with the receiver, so that MPI does not pile up what it has no time for yet.
    MPI_Issend(piece.data(), static_cast<int>(piece.size()), MPI_BYTE, to, 0, MPI_COMM_WORLD, &request);
    wait_until([&] {
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        return done != 0;
    });
}

/// Returns the piece's size.
std::size_t append_piece(int from, std::string& message) {
    MPI_Status status;
    wait_until([&] {
        int arrived = 0;
        MPI_Iprobe(from, 0, MPI_COMM_WORLD, &arrived, &status);
        return arrived != 0;
    });
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    const std::size_t start = message.size();
    message.resize(start + static_cast<std::size_t>(size));
    MPI_Recv(message.data() + start, size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return static_cast<std::size_t>(size);
}

}  // namespace

MergeProcesses::MergeProcesses() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    int size = 0;
    int self = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &self);
    size_ = static_cast<std::size_t>(size);
    self_ = static_cast<std::size_t>(self);
}

MergeProcesses::~MergeProcesses() {
#ifdef MPICH
    // Over UCX's TCP, MPICH 4.0 waits for ever to close a connection whose other end has finished. That is
    // rarer where all begin to close while none is in any other call of MPI.
    MPI_Barrier(MPI_COMM_WORLD);
    std::this_thread::sleep_for(std::chrono::milliseconds{200});
#endif
    MPI_Finalize();
}

void MergeProcesses::send(std::size_t to, std::string_view message) {
    for (std::size_t start = 0; start <= message.size(); start += piece_size)
        send_piece(static_cast<int>(to), message.substr(start, piece_size));
}

std::string MergeProcesses::receive(std::size_t from) {
    std::string message;
    while (append_piece(static_cast<int>(from), message) == piece_size) continue;
    return message;
}

void MergeProcesses::abort(int status) {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
}

}  // namespace mpiprof

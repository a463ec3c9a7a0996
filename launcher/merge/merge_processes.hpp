// The processes of an MPI job, as mpiprof-merge uses them.
#pragma once

#include "resolver/pipeline/rank_reading.hpp"

namespace mpiprof {

/// Lives from MPI_Init to MPI_Finalize. Only the thread that made it may use it.
class MergeProcesses final : public ProcessTree {
public:
    MergeProcesses();
    MergeProcesses(const MergeProcesses&) = delete;
    MergeProcesses& operator=(const MergeProcesses&) = delete;
    ~MergeProcesses() override;

    std::size_t size() const override { return size_; }
    std::size_t self() const override { return self_; }
    void send(std::size_t to, std::string_view message) override;
    std::string receive(std::size_t from) override;

    /// Ends all processes, whatever they are waiting for.
    [[noreturn]] static void abort(int status);

private:
    std::size_t size_ = 0;
    std::size_t self_ = 0;
};

}  // namespace mpiprof

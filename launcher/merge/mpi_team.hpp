// The processes of an MPI job as a team.
#pragma once

#include "resolver/pipeline/team.hpp"

namespace mpiprof {

/// Lives from MPI_Init to MPI_Finalize. Only the thread that made it may use it.
class MpiTeam final : public Team {
public:
    MpiTeam();
    MpiTeam(const MpiTeam&) = delete;
    MpiTeam& operator=(const MpiTeam&) = delete;
    ~MpiTeam() override;

    std::size_t size() const override { return size_; }
    std::size_t self() const override { return self_; }
    void send(std::size_t to, std::string_view message) override;
    std::string receive(std::size_t from) override;

    /// Ends all members, whatever they are waiting for.
    [[noreturn]] static void abort(int status);

private:
    std::size_t size_ = 0;
    std::size_t self_ = 0;
};

}  // namespace mpiprof

// Finds the other side of an unfinished MPI operation in the states of the other ranks.
#pragma once

#include <map>
#include <span>
#include <tuple>

#include "resolver/analysis/hangs/standstill.hpp"

namespace mpiprof {

/// What keeps one operation from completing.
struct Hindrance {
    RankList ranks;          ///< that could complete it; null where none is missing, or nothing is known
    bool needs_all = false;  ///< of those ranks; else one may be enough
    bool is_surely_unfinished = false;  ///< also where its call waits for other operations too
    bool may_have_ended = false;        ///< a receive for which enough messages were sent
    Doubt doubt = Doubt::none;          ///< why it may complete although none of those ranks does anything
};

class Counterparts {
public:
    /// Ranks of MPI_COMM_WORLD, each in the place of its number.
    explicit Counterparts(std::span<const RankWait> world);

    Hindrance of(RankNumber rank, const ThreadSnapshot& thread, const OpenOperation& operation);

    /// MPI_Finalize waits for all ranks that have not called it.
    const RankList& not_finalizing() const { return not_finalizing_; }

private:
    struct Communicator {
        std::vector<RankNumber> members;
        std::vector<std::uint64_t> collectives;  ///< that each has entered
        RankList shared_members;
        bool has_unseen_messages = false;
    };

    struct Attendance {
        RankList absent;
        std::size_t inside = 0;
    };

    /// A send or a receive, by its destination and communicator.
    struct Posted {
        std::int32_t source = 0;
        std::int32_t tag = 0;

        auto operator<=>(const Posted&) const = default;
    };
    using PostedLists = std::map<std::pair<std::int32_t, std::uint64_t>, std::vector<Posted>>;

    void add_rank(RankNumber rank, const RankState& state);
    void add_operation(RankNumber rank, const OpenOperation& operation);
    bool is_rank(std::int32_t peer) const { return peer >= 0 && peer < std::ssize(world_); }
    const RankList& only(std::int32_t peer);
    std::optional<bool> has_sent(RankNumber receiver, const OpenOperation& receive) const;
    const Attendance& attendance(const OpenOperation& collective, const std::string& call);

    Hindrance of_send(RankNumber rank, const OpenOperation& send);
    Hindrance of_receive(RankNumber rank, const OpenOperation& receive);
    Hindrance of_wildcard(RankNumber rank, const OpenOperation& receive);
    Hindrance of_collective(const OpenOperation& collective, const std::string& call);

    std::span<const RankWait> world_;
    PostedLists sends_;
    PostedLists receives_;
    std::map<std::uint64_t, Communicator> communicators_;
    std::map<std::tuple<std::uint64_t, std::uint64_t, std::string>, Attendance> attendances_;
    std::vector<RankList> single_ranks_;
    RankList not_finalizing_;
};

/// Whether the main thread, or another, is in MPI_Finalize.
bool is_finalizing(const RankState& state);

}  // namespace mpiprof

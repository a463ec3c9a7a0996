#include "resolver/analysis/hangs/hangs.hpp"

#include <gtest/gtest.h>

#include <csignal>

#include "resolver/model/tallies.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {
namespace {

using Numbers = std::vector<RankNumber>;

constexpr std::uint64_t world = OpenOperation::world;
constexpr std::int32_t any = OpenOperation::any;

OpenOperation send_to(std::int32_t peer, std::int32_t tag = 0) {
    return {Need::receiver, peer, tag, 0, world, static_cast<std::uint32_t>(tag), 1};
}

/// The first receive with this tag.
OpenOperation receive_from(std::int32_t peer, std::int32_t tag = 0) {
    return {Need::sender, peer, tag, 0, world, static_cast<std::uint32_t>(tag), peer == any ? 0U : 1U};
}

OpenOperation collective(Need need = Need::all_members, std::int32_t root = OpenOperation::no_peer) {
    return {need, root, 0, 0, world, 0, 1};
}

/// Ranks that compute until they are told otherwise, all seen at one moment after 20 s.
class MadeJob {
public:
    explicit MadeJob(std::size_t size)
        : states_(size, RankState{.taken_ns = 100 * one_second,
                                  .running_ns = 20 * one_second,
                                  .quiet_ns = 10 * one_second,
                                  .threads = {{.activity = ThreadActivity::computing}},
                                  .world_size = static_cast<std::uint32_t>(size),
                                  .communicators = {{world}}}) {}

    RankState& operator[](std::size_t rank) { return states_[rank]; }

    /// For 10 s. Its sends count as started, and its collectives as entered.
    ThreadSnapshot& call(std::size_t rank, const std::string& name, std::vector<OpenOperation> operations) {
        RankState& state = states_[rank];
        for (OpenOperation& operation : operations) {
            if (operation.members == 0) operation.members = static_cast<std::int32_t>(states_.size());
            if (operation.need == Need::receiver) has_sent(rank, operation.peer, operation.tag);
            for (CommunicatorState& communicator : state.communicators) {
                if (operation.need >= Need::all_members && communicator.identity == operation.communicator)
                    communicator.collectives = operation.number;
            }
        }
        state.idle_ns = state.quiet_ns;
        return state.threads.front() = {.activity = ThreadActivity::mpi,
                                        .call = name,
                                        .call_ns = state.quiet_ns,
                                        .operations = operations};
    }

    void has_sent(std::size_t rank, std::int32_t peer, std::int32_t tag = 0) {
        states_[rank].sent.push_back({peer, static_cast<std::uint32_t>(tag), 1});
        std::ranges::sort(states_[rank].sent, {}, [](const SentMessages& sent) {
            return std::pair{sent.peer, sent.channel};
        });
    }

    Standstill standstill() {
        ranks_ = {};
        for (const RankState& state : states_) {
            add_state(ranks_[ranks_.add({.number = static_cast<RankNumber>(ranks_.size())})], state,
                      [](CodePlace) { return LocationId{}; });
        }
        return find_standstill(ranks_);
    }

    /// Of the job after an interrupt.
    Json report(const JobDescription& description = {}) {
        ProfileSketch sketch;
        sketch.description() = description;
        for (RankState& state : states_) {
            const bool is_in_mpi = !state.threads.front().call.empty();
            const LocationId place = sketch.location(is_in_mpi ? "exchange" : "update");
            Rank& rank = sketch.add_rank();
            rank.signal = rank.stop_signal = SIGTERM;
            rank.wall_ns = state.running_ns;
            state.threads.front().stack = {1};
            add_state(rank, state, [=](CodePlace) { return place; });
            sketch.spend(is_in_mpi ? "main;exchange;MPI_Recv@libmpi.so" : "main;update", state.running_ns);
        }
        return sketch.report();
    }

private:
    std::vector<RankState> states_;
    Table<Rank> ranks_;
};

MadeJob head_to_head(std::size_t size = 2) {
    MadeJob job{size};
    job.call(0, "MPI_Send", {send_to(1)});
    job.call(1, "MPI_Send", {send_to(0)});
    return job;
}

TEST(Deadlock, IsTheCycleAndNotThoseWhoWaitForIt) {
    MadeJob job = head_to_head(5);
    job.call(2, "MPI_Barrier", {collective()});
    job.call(3, "MPI_Recv", {receive_from(0, 7)});
    const Standstill found = job.standstill();
    EXPECT_EQ(found.deadlock, (Numbers{0, 1}));
    EXPECT_EQ(found.stuck, (Numbers{0, 1, 2, 3}));
}

TEST(Deadlock, KeepsTheOrderOfALargeRing) {
    constexpr RankNumber size = 20'000;
    MadeJob job{size};
    for (RankNumber rank = 0; rank < size; ++rank)
        job.call(rank, "MPI_Recv", {receive_from(static_cast<std::int32_t>((rank + size - 1) % size))});
    const Standstill found = job.standstill();
    ASSERT_EQ(found.deadlock.size(), size);
    EXPECT_EQ(found.deadlock[1], size - 1);
    EXPECT_LT(describe_stuck_ranks(found).size(), 300U);
}

TEST(Deadlock, MayBeOfOneRankWithItself) {
    MadeJob job{2};
    job.call(1, "MPI_Ssend", {send_to(1)});
    EXPECT_EQ(describe_stuck_ranks(job.standstill()),
              "rank 1 is in a deadlock: rank 1 waits in MPI_Ssend for itself.");
}

TEST(Deadlock, IsNoMessageThatIsMatchedAndSlow) {
    MadeJob blocking{2};
    blocking.call(0, "MPI_Send", {send_to(1)});
    blocking.call(1, "MPI_Recv", {receive_from(0)});
    EXPECT_EQ(blocking.standstill().stuck, Numbers{});

    for (const OpenOperation& posted : {receive_from(0), receive_from(any), receive_from(0, any)}) {
        MadeJob job = head_to_head();
        job[1].requests = {posted};
        EXPECT_EQ(job.standstill().stuck, Numbers{});
    }
}

TEST(Deadlock, IsAMessageWithTheWrongTag) {
    MadeJob job{2};
    job.call(0, "MPI_Send", {send_to(1, 1)});
    job.call(1, "MPI_Recv", {receive_from(0, 2)});
    EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));
}

TEST(Deadlock, IsNoBufferedMessageThatMayBeUnderWay) {
    MadeJob job{2};
    job.call(0, "MPI_Recv", {receive_from(1)});
    job.call(1, "MPI_Recv", {receive_from(0)});
    job.has_sent(0, 1);
    job[0].has_unseen_messages = true;
    EXPECT_EQ(job.standstill().stuck, Numbers{});
}

TEST(Deadlock, NeedsTheRequestThatIsReallyUnfinished) {
    MadeJob job{3};
    job.call(0, "MPI_Waitall", {receive_from(1), receive_from(2)});
    job.call(1, "MPI_Barrier", {collective()});
    EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));

    job.has_sent(1, 0);
    const Standstill found = job.standstill();
    EXPECT_EQ(found.stuck, Numbers{});
    EXPECT_EQ(found.awaited, Numbers{2});
}

TEST(Deadlock, IsNoWaitForAnyWhileOneMayCome) {
    for (const auto& [call, operations] : std::map<std::string, std::vector<OpenOperation>>{
             {"MPI_Waitany", {receive_from(1), receive_from(2)}}, {"MPI_Recv", {receive_from(any)}}}) {
        MadeJob job{3};
        job.call(0, call, operations);
        job.call(1, "MPI_Recv", {receive_from(0)});
        EXPECT_EQ(job.standstill().stuck, Numbers{});
        EXPECT_EQ(job.standstill().awaited, Numbers{2});
        job.call(2, "MPI_Recv", {receive_from(0)});
        EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));
    }
}

TEST(Deadlock, IsNotProvenOfARankThatCouldStillAct) {
    const std::vector<std::function<void(RankState&)>> changes{
        [](RankState& state) { state.has_free_thread = true; },
        [](RankState& state) { state.has_overflowed = true; },
        [](RankState& state) { state.threads[0].is_polling = true; },
        [](RankState& state) { state.threads[0].activity = ThreadActivity::stopped; },
        [](RankState& state) { state.threads[0].call_ns = one_second / 2; },
        [](RankState& state) { state.threads[0].operations[0].communicator = 0; },
        [](RankState& state) { state.world_size = 0; },
        [](RankState& state) { state.taken_ns -= 10 * one_second; }};
    for (const auto& change : changes) {
        MadeJob job = head_to_head();
        change(job[1]);
        EXPECT_EQ(job.standstill().stuck, Numbers{}) << &change - changes.data();
    }
}

TEST(Deadlock, IsTwoDifferentCollectives) {
    MadeJob job{2};
    job.call(0, "MPI_Allreduce", {collective()});
    job.call(1, "MPI_Allreduce", {collective()});
    EXPECT_EQ(job.standstill().stuck, Numbers{});
    job.call(1, "MPI_Barrier", {collective()});
    EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));
}

TEST(Deadlock, FollowsTheMembersOfACommunicator) {
    MadeJob job{3};
    job[0].communicators.push_back({77});
    job[1].communicators.push_back({77});
    job.call(0, "MPI_Barrier", {{.need = Need::all_members, .members = 2, .communicator = 77, .number = 1}});
    job.call(2, "MPI_Recv", {receive_from(0)});
    EXPECT_EQ(job.standstill().stuck, Numbers{});
    EXPECT_EQ(job.standstill().awaited, Numbers{1});
    job.call(1, "MPI_Barrier", {collective()});
    EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));
}

TEST(Deadlock, IsNoBroadcastThatOthersHaveLeftOrSkip) {
    MadeJob job{3};
    job.call(0, "MPI_Recv", {receive_from(1)});
    job[0].communicators[0].collectives = 1;
    job.call(1, "MPI_Bcast", {collective(Need::root, 0)});
    EXPECT_EQ(job.standstill().stuck, Numbers{});

    job.call(0, "MPI_Bcast", {collective(Need::some_members, 0)});
    job.call(2, "MPI_Recv", {receive_from(0)});
    EXPECT_EQ(job.standstill().stuck, Numbers{});  // 0 and 1 may only be slow
}

TEST(Deadlock, IsAWaitForARankInFinalize) {
    MadeJob job{2};
    job.call(1, "MPI_Finalize", {});
    EXPECT_EQ(job.standstill().stuck, Numbers{});
    EXPECT_EQ(job.standstill().awaited, Numbers{0});
    job.call(0, "MPI_Finalize", {});
    EXPECT_EQ(job.standstill().stuck, Numbers{});
    job.call(0, "MPI_Recv", {receive_from(1)});
    EXPECT_EQ(job.standstill().deadlock, (Numbers{0, 1}));
}

TEST(Hang, IsAWaitForARankThatHasLeft) {
    MadeJob job{2};
    job.call(0, "MPI_Recv", {receive_from(1)});
    job[1].is_finalized = true;
    const Json report = job.report();
    EXPECT_TRUE(report["deadlock"].is_null());
    EXPECT_EQ(
        report["findings"][0]["text"],
        "Rank 0 can never go on: it waits in MPI for rank 1, which has already ended or finalized MPI.");
}

TEST(Hang, NamesTheRankThatAllWaitFor) {
    MadeJob job{4};
    for (const std::size_t rank : {0U, 1U}) job.call(rank, "MPI_Barrier", {collective()});
    job.call(3, "MPI_Recv", {receive_from(2)});
    job[2].threads[0].activity = ThreadActivity::lock;
    job[2].idle_ns = 9 * one_second;
    const Json report = job.report();
    ASSERT_EQ(report["findings"].size(), 1U);
    EXPECT_EQ(report["findings"][0]["kind"], "hang");
    EXPECT_EQ(
        report["findings"][0]["text"],
        "The job hung: no rank had made progress for 9.00 s. Ranks 0-1,3 had waited in MPI for 10.0 s or more, "
        "for rank 2. Rank 2 was waiting for a mutex or another thread, in update.");
    EXPECT_EQ(report["stacks"][0]["ranks"], Json(Numbers{2}));
    EXPECT_EQ(report["stacks"][2]["waits_for"], Json(Numbers{2, 3}));
}

TEST(Hang, IsNoLongComputation) {
    MadeJob job{2};
    job.call(0, "MPI_Barrier", {collective()});
    const Json report = job.report();
    for (const Json& finding : report["findings"]) EXPECT_NE(finding["kind"], "hang");
    EXPECT_NE(report["notes"].dump().find("Rank 1 was computing, in update."), std::string::npos);
}

TEST(Hang, StandsAfterTheTimeoutEvenIfARankThenSeemsToWork) {
    MadeJob job{2};
    job.call(0, "MPI_Test", {receive_from(1)}).is_polling = true;
    EXPECT_EQ(job.report({.exit_status = exit_status::hung, .has_hung = true})["findings"][0]["kind"],
              "hang");
    const Json by_launcher = job.report({.exit_status = exit_status::hung});
    for (const Json& finding : by_launcher["findings"]) EXPECT_NE(finding["kind"], "hang");
}

TEST(Hang, SaysWhyACycleIsNotProven) {
    MadeJob job = head_to_head();
    job[1].has_free_thread = true;
    const Json finding = job.report()["findings"][0];
    EXPECT_EQ(finding["kind"], "hang");
    EXPECT_NE(finding["text"].dump().find("rank 1 has another thread that could still call MPI"),
              std::string::npos);
}

TEST(RankStateRecord, SurvivesItsLinesAndRefusesDamage) {
    MadeJob job = head_to_head();
    job[0].communicators.push_back({UINT64_MAX, 3, "MPI_Comm_split", 5});
    Record record;
    add_rank_state(record, job[0]);
    const RankState read = parse_rank_state(parse_record(format_record(record))).value();
    EXPECT_EQ(to_tally(read).values, to_tally(job[0]).values);
    EXPECT_EQ(to_tally(read).key, to_tally(job[0]).key);
    record.lines.front().fields[2] += " 1";
    EXPECT_THROW(parse_rank_state(record), Error);
}

}  // namespace
}  // namespace mpiprof

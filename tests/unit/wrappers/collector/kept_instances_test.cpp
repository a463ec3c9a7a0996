#include "wrappers/collector/kept_instances.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <set>

#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t one_second_ns = 1'000'000'000;

/// A rank that calls MPI_Allreduce again and again, with mpiprof-rank beside it.
class ReducingRank {
public:
    void step(std::int64_t work_ns, std::int64_t call_ns) {
        const ThreadMoment since = now_;
        const ThreadMoment entered{now_.ns + work_ns, now_.mpi_ns};
        now_ = {entered.ns + call_ns, entered.mpi_ns + call_ns};
        if (!ring_->wants(InstanceKind::collective, ++number_, now_.ns - since.ns)) return;
        ring_->add({.has_data = true,
                    .operation = MpiFunction::Allreduce,
                    .peer = 2,
                    .number = number_,
                    .site = mpi_site(MpiFunction::Allreduce, 0x1234),
                    .since = since,
                    .started = entered,
                    .entered = entered,
                    .left_ns = now_.ns});
    }

    void tick() { kept_.take(*ring_, 7, 2); }

    void take_samples(const CallPaths& paths) { kept_.take_samples(paths, {}); }

    Record save() {
        tick();
        Record record;
        kept_.save(record);
        return record;
    }

    std::set<std::uint64_t> kept_numbers() {
        const InstanceLines lines = parse_instance_lines(save()).value_or(InstanceLines{});
        std::set<std::uint64_t> numbers;
        for (const KeptInstance& one : lines.sample.instances) numbers.insert(one.number);
        return numbers;
    }

private:
    std::unique_ptr<InstanceRing> ring_ = std::make_unique<InstanceRing>();
    KeptInstances kept_;
    ThreadMoment now_{one_second_ns, 0};
    std::uint64_t number_ = 0;
};

TEST(KeptInstances, ADayStaysSmallAndBothRanksKeepTheSame) {
    ReducingRank early;
    ReducingRank late;
    for (int step = 1; step <= 864'000; ++step) {
        const std::int64_t delay_ns = step == 500'000 ? 900 * one_second_ns : one_second_ns / 20;
        early.step(one_second_ns / 20, delay_ns);
        late.step(one_second_ns / 20 + delay_ns, 0);
        if (step % 100 == 0) early.tick();
        if (step % 170 == 0) late.tick();
    }
    const std::set<std::uint64_t> numbers = early.kept_numbers();
    EXPECT_EQ(numbers, late.kept_numbers());
    EXPECT_GT(numbers.size(), 100U);
    EXPECT_TRUE(numbers.contains(500'000));
    EXPECT_LT(format_record(early.save()).size(), 30'000U);
}

TEST(KeptInstances, ABurstBetweenTwoTicksIsSampledToItsEnd) {
    ReducingRank rank;
    for (int step = 0; step < 1'000'000; ++step) rank.step(500, 500);
    const std::set<std::uint64_t> numbers = rank.kept_numbers();
    ASSERT_GT(numbers.size(), 100U);
    EXPECT_LT(*numbers.begin(), 50'000U);
    EXPECT_GT(*numbers.rbegin(), 950'000U);
}

TEST(KeptInstances, AStepHasOnlyTheSleepThatWasSeenInIt) {
    CallPaths paths;
    const Moment within_step{std::chrono::milliseconds{1500}};
    paths.remember({.state = ThreadState::sleep, .moment = within_step, .ns = 3000});
    paths.remember({.state = ThreadState::sleep, .moment = within_step, .ns = 5000, .is_inferred = true});
    ReducingRank rank;
    rank.step(one_second_ns, 1000);
    rank.take_samples(paths);
    const std::vector<PathTime> step = parse_instance_lines(rank.save()).value().sample.instances.at(0).step;
    ASSERT_EQ(step.size(), 1U);
    EXPECT_EQ(step[0].ns, 3000);
}

TEST(KeptInstances, DamagedLinesAreRefused) {
    ReducingRank rank;
    rank.step(one_second_ns, 1000);
    const Record whole = rank.save();
    ASSERT_TRUE(parse_instance_lines(whole));
    const std::string numbers = whole.lines.back().fields.back();
    for (const std::string& damaged :
         {numbers + " 0", numbers.substr(0, numbers.rfind(' ')), "8 5" + numbers.substr(3), "x" + numbers}) {
        Record record = whole;
        record.lines.back().fields.back() = damaged;
        EXPECT_FALSE(parse_instance_lines(record)) << damaged;
    }
}

TEST(ThreadHistory, AnHourLongStepKeepsItsShares) {
    constexpr std::int64_t period_ns = 4'000'000;
    ThreadHistory history;
    for (std::int64_t ns = period_ns; ns <= 3600 * one_second_ns; ns += 4 * period_ns)
        history.add(ns, {ns < 900 * one_second_ns ? 1U : 2U, ThreadState::running, 4 * period_ns});
    std::vector<PathTime> step = history.between(0, 3600 * one_second_ns);
    EXPECT_LT(step.size(), 7000U);
    shorten_step(step, 32, 0);
    ASSERT_EQ(step.size(), 2U);
    EXPECT_NEAR(static_cast<double>(step[0].ns) / one_second_ns, 900, 30);
    EXPECT_EQ(step[0].ns + step[1].ns, 3600 * one_second_ns);
}

}  // namespace
}  // namespace mpiprof

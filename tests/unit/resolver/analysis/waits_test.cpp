#include <gtest/gtest.h>

#include <csignal>
#include <random>

#include "resolver/analysis/waits/clocks.hpp"
#include "tests/unit/resolver/analysis/job_sketch.hpp"

namespace mpiprof {
namespace {

using Kinds = std::vector<std::string>;

Kinds kinds_about_waiting(const Json& report) {
    Kinds kinds;
    for (const Json& finding : report["findings"]) {
        if (std::ranges::count(Kinds{"imbalance", "changing-imbalance", "serialization", "idle-rank"},
                               finding["kind"].get<std::string>()) != 0)
            kinds.push_back(finding["kind"]);
    }
    return kinds;
}

Json finding_of(const Json& report, const std::string& kind) {
    for (const Json& finding : report["findings"]) {
        if (finding["kind"] == kind) return finding;
    }
    return {};
}

bool has_note(const Json& report, const std::string& words) {
    return report["notes"].dump().find(words) != std::string::npos;
}

double as_ms(const Json& ns) {
    return ns.get<double>() / ms;
}

/// `step` has the number of the step, and of the rank.
void play_steps(JobSketch& job, int steps, const std::function<void(int, int)>& step,
                void (*meet)(JobSketch&) = nullptr) {
    for (int number = 0; number < steps; ++number) {
        for (int rank = 0; rank < job.size(); ++rank) step(number, rank);
        meet != nullptr ? meet(job) : job.all_meet();
    }
}

void as_in_older_run(Rank& rank) {
    rank.tallies.erase(std::string{instance_tallies.name});
    rank.tallies.erase(std::string{watch_tallies.name});
}

void exchange_halos(JobSketch& job) {
    job.exchange_halos();
}

JobSketch job_with_slow_rank(int ranks, int slow, void (*meet)(JobSketch&) = nullptr) {
    JobSketch job{ranks};
    play_steps(
        job, 50,
        [&](int /*step*/, int rank) {
            if (rank == slow) job.work(rank, "refine", 21 * ms);
            job.work(rank, "solve", 41 * ms);
        },
        meet);
    return job;
}

TEST(Waits, ALateRankIsNamedWithItsExtraFunctionAndNotWithWhatItRanLast) {
    const Json report = job_with_slow_rank(4, 2).report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"imbalance"});
    const Json finding = finding_of(report, "imbalance");
    EXPECT_EQ(
        finding["text"].get<std::string>().substr(3),
        " ms (25%) are lost because rank 2 computes 1.3 times the mean. It spends the extra time in refine. "
        "The others wait for it in MPI_Allreduce, called from step.");
    EXPECT_NEAR(as_ms(finding["lost_ns"]), 50 * 21 * 0.75, 1);
    EXPECT_EQ(report["imbalance"]["rank"], 2);
    const Json wait = report["waits"][0];
    EXPECT_EQ(wait["kind"], "collective");
    EXPECT_NEAR(as_ms(wait["wait_ns"]), 3 * 50 * 21, 1);
    EXPECT_EQ(wait["causes"][0]["function"], "refine");
    EXPECT_EQ(wait["causes"][0]["ranks"].dump(), "[2]");
    EXPECT_NEAR(as_ms(wait["causes"][0]["ns"]), 3 * 50 * 21, 150);
    EXPECT_EQ(report["waiting"]["estimated"], false);
    EXPECT_NEAR(report["efficiency"]["load_balance"], (41 + 21 / 4.0) / 62, 0.001);
    EXPECT_NEAR(report["efficiency"]["communication"], 1, 0.001);
}

TEST(Waits, OfChosenRanksKeepTheirCauseOnAnotherRank) {
    const Json report = job_with_slow_rank(4, 2).report({.ranks = RankSelection::parse("0-1")});
    EXPECT_NEAR(as_ms(report["waits"][0]["wait_ns"]), 2 * 50 * 21, 1);
    EXPECT_EQ(report["waits"][0]["causes"][0]["ranks"].dump(), "[2]");
    EXPECT_EQ(kinds_about_waiting(report), Kinds{});
}

TEST(Waits, AChainIsFollowedToItsStart) {
    const Json report = job_with_slow_rank(24, 17, exchange_halos).report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{"imbalance"});
    const Json wait = report["waits"][0];
    EXPECT_EQ(wait["kind"], "late-sender");
    EXPECT_EQ(wait["causes"][0]["function"], "refine");
    EXPECT_EQ(wait["causes"][0]["ranks"].dump(), "[17]");
    EXPECT_GT(as_ms(wait["causes"][0]["ns"]), 0.9 * as_ms(wait["wait_ns"]));
}

TEST(Waits, TwoLateRanksKeepTheirOwnFunctions) {
    JobSketch job{4};
    play_steps(job, 40, [&](int step, int rank) {
        job.work(rank, "solve", 11 * ms);
        if (rank == 1 && step % 2 == 0) job.work(rank, "react", 50 * ms);
        if (rank == 3 && step % 2 == 1) job.work(rank, "radiate", 30 * ms);
    });
    const Json causes = job.report()["waits"][0]["causes"];
    EXPECT_EQ(causes[0]["function"].dump() + causes[0]["ranks"].dump(), "\"react\"[1]");
    EXPECT_EQ(causes[1]["function"].dump() + causes[1]["ranks"].dump(), "\"radiate\"[3]");
}

TEST(Waits, ALateRankThatChangesIsFoundThoughTheTotalsAreEqual) {
    JobSketch job{4};
    play_steps(job, 80, [&](int step, int rank) {
        job.work(rank, "solve", 30 * ms);
        for (int rate = 0; rate < 20 && step % 4 == rank; ++rate)
            job.work(rank, "react;rate" + std::to_string(rate), 2100 * us);
    });
    const Json report = job.report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"changing-imbalance"});
    EXPECT_EQ(
        finding_of(report, "changing-imbalance")["text"],
        "2.52 s (44%) are lost waiting in MPI_Allreduce, called from step. The late rank changes from step to "
        "step, and spends the extra time in react. The network is not the cause.");
    EXPECT_EQ(report["imbalance"], nullptr);
    EXPECT_NEAR(report["efficiency"]["load_balance"], 1, 0.001);
}

TEST(Waits, AHotSpotThatWandersAlongNeighboursIsNoSerialization) {
    JobSketch job{8};
    play_steps(
        job, 200, [&](int step, int rank) { job.work(rank, "react", (step / 25 == rank ? 41 : 11) * ms); },
        exchange_halos);
    const Json report = job.report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{"changing-imbalance"});
    EXPECT_EQ(finding_of(report, "changing-imbalance")["function"], "react");
}

TEST(Waits, ASampleOfManyShortStepsIsAnEstimateWithinTenPercent) {
    JobSketch job{2};
    std::minstd_rand random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::int64_t planted_ns = 0;
    play_steps(job, 30'000, [&](int step, int rank) {
        const auto extra_ns = static_cast<std::int64_t>(step % 2 == rank ? random() % (1400 * us) : 0);
        job.work(rank, "solve", 100 * us);
        job.work(rank, "react", extra_ns);
        planted_ns += extra_ns;
    });
    const Json report = job.report();
    EXPECT_EQ(report["waiting"]["estimated"], true);
    EXPECT_NEAR(as_ms(report["waits"][0]["wait_ns"]), as_ms(planted_ns), 0.1 * as_ms(planted_ns));
    const Json finding = finding_of(report, "changing-imbalance");
    EXPECT_TRUE(finding["text"].get<std::string>().starts_with("About ")) << finding;
    EXPECT_EQ(finding["function"], "react");
}

TEST(Waits, OneLongWaitAmongManyShortCallsIsNeverMissed) {
    JobSketch job{2};
    play_steps(job, 30'000, [&](int step, int rank) {
        job.work(rank, step == 12'345 && rank == 1 ? "rebuild" : "solve",
                 step == 12'345 && rank == 1 ? 300 * ms : 20 * us);
    });
    const Json wait = job.report()["waits"][0];
    EXPECT_NEAR(as_ms(wait["wait_ns"]), 300, 1);
    EXPECT_EQ(wait["causes"][0]["function"], "rebuild");
}

TEST(Waits, RootedCollectivesWaitOnlyWhereTheyDependOnTheLateRank) {
    JobSketch job{3};
    job.work(0, "read_input", 200 * ms);
    job.work(2, "prepare", 500 * ms);
    job.broadcast(0);
    job.reduce(0);
    const Json waits = job.report()["waits"];
    ASSERT_EQ(waits.size(), 2U) << waits;
    EXPECT_EQ(waits[0]["call"], "MPI_Reduce");
    EXPECT_NEAR(as_ms(waits[0]["wait_ns"]), 300, 1);
    EXPECT_EQ(waits[1]["call"], "MPI_Bcast");
    EXPECT_NEAR(as_ms(waits[1]["wait_ns"]), 200, 1);
    EXPECT_EQ(waits[1]["causes"][0]["function"], "read_input");
    EXPECT_EQ(waits[0]["causes"][0]["ranks"].dump(), "[2]");
}

TEST(Waits, ASenderWaitsForALateReceiverUnlessItsSendIsEager) {
    JobSketch job{2};
    job.send(0, 1);
    job.work(1, "unpack", 400 * ms);
    job.receive(1, {0});
    job.send_synchronously(0, 1);
    const Json waits = job.report()["waits"];
    ASSERT_EQ(waits.size(), 1U) << waits;
    EXPECT_EQ(waits[0]["call"].dump() + waits[0]["kind"].dump(), "\"MPI_Ssend\"\"late-receiver\"");
    EXPECT_NEAR(as_ms(waits[0]["wait_ns"]), 400, 1);
    EXPECT_EQ(waits[0]["causes"][0]["ranks"].dump(), "[1]");
}

TEST(Waits, RanksThatWorkInTurnAreSerialized) {
    for (const int ranks : {2, 6}) {
        JobSketch job{ranks};
        std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
        for (int step = 0; step < 10; ++step) {
            for (int rank = 0; rank < ranks; ++rank) {
                if (rank > 0) job.receive(rank, {rank - 1});
                job.work(rank, "sweep", 95 * ms + static_cast<std::int64_t>(random() % (10 * ms)));
                if (rank + 1 < ranks) job.send(rank, rank + 1);
            }
            job.all_meet("MPI_Barrier");
        }
        const Json report = job.report();
        ASSERT_EQ(kinds_about_waiting(report), Kinds{"serialization"}) << ranks;
        const Json finding = finding_of(report, "serialization");
        EXPECT_EQ(finding["function"], "sweep");
        EXPECT_GT(finding["ranks"].size(), static_cast<std::size_t>(ranks / 2));
        EXPECT_NEAR(as_ms(finding["lost_ns"]), 1000 * (ranks - 1), 100 * (ranks - 1));
    }
}

TEST(Waits, AnIdleMasterIsNoImbalanceAmongItsWorkers) {
    JobSketch job{4};
    for (int task = 0; task < 300; ++task) {
        const int worker = 1 + task % 3;
        job.work(worker, "solve", 10 * ms);
        job.send(worker, 0);
        job.receive(0, {worker});
        job.work(0, "hand_out", 10 * us);
        job.send(0, worker);
        job.receive(worker, {0});
    }
    const Json report = job.report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"idle-rank"});
    EXPECT_EQ(finding_of(report, "idle-rank")["ranks"].dump(), "[0]");
    EXPECT_NEAR(as_ms(finding_of(report, "idle-rank")["lost_ns"]), 250, 5);
    EXPECT_EQ(report["imbalance"], nullptr);
}

TEST(Waits, ARankThatComputesMoreWhileTheOthersLackACoreIsNotLate) {
    JobSketch job{3};
    job.latency_ns = 20 * ms;
    play_steps(job, 40, [&](int /*step*/, int rank) {
        job.work(rank, "solve", (rank == 0 ? 60 : 30) * ms);
        job.wait_for_core(rank, (rank == 0 ? 0 : 30) * ms);
    });
    EXPECT_EQ(kinds_about_waiting(
                  job.report({}, [](Rank& rank) { rank.tallies.erase(std::string{instance_tallies.name}); })),
              Kinds{});
}

TEST(Waits, ANoisyJobIsHealthy) {
    for (unsigned seed = 1; seed <= 8; ++seed) {
        JobSketch job{4};
        std::minstd_rand random{seed};
        play_steps(
            job, 60,
            [&](int /*step*/, int rank) {
                job.work(rank, "solve", 17 * ms + static_cast<std::int64_t>(random() % (6 * ms)));
            },
            seed % 2 == 0 ? exchange_halos : nullptr);
        EXPECT_EQ(kinds_about_waiting(job.report()), Kinds{}) << seed;
    }
}

TEST(Waits, ForARankThatWritesSleepsOrLacksACoreAreNoImbalance) {
    for (const std::string activity : {"io", "blocked", "core_wait"}) {
        for (const bool changes : {false, true}) {
            JobSketch job{2};
            play_steps(job, 40, [&](int step, int rank) {
                job.work(rank, "solve", 21 * ms);
                if (rank != (changes ? step % 2 : 1)) return;
                if (activity == "core_wait") return job.wait_for_core(rank, 30 * ms);
                job.work(rank, "save", 30 * ms, activity == "io" ? ThreadState::file : ThreadState::sleep);
            });
            const Json report = job.report();
            EXPECT_EQ(kinds_about_waiting(report), Kinds{}) << activity;
            const Json cause = report["waits"][0]["causes"][0];
            EXPECT_EQ(cause["activity"], activity);
            EXPECT_EQ(cause["function"], activity == "core_wait" ? Json() : Json("save"));
            EXPECT_NEAR(as_ms(cause["ns"]), 1200, 120);
        }
    }
}

TEST(Waits, AnOlderRunDoesNotCallSleepComputing) {
    JobSketch job{2};
    play_steps(job, 40, [&](int /*step*/, int rank) {
        job.work(rank, "solve", 21 * ms);
        job.work(rank, "nap", 30 * ms * rank, ThreadState::sleep);
    });
    const Json finding = finding_of(job.report({}, as_in_older_run), "imbalance");
    EXPECT_NE(finding["text"].get<std::string>().find("rank 1 is outside MPI for 1.4 times the mean"),
              std::string::npos)
        << finding;
    EXPECT_EQ(finding["function"], nullptr);
}

TEST(Waits, ForOneOfManyPeersAreFoundThoughItsMessagesHaveOtherNumbers) {
    JobSketch job{6};
    for (int rank = 1; rank < 6; ++rank) {
        for (int earlier = 0; earlier < rank; ++earlier) {
            job.send(rank, 0);
            job.receive(0, {rank});
        }
    }
    for (int step = 0; step < 8000; ++step) {
        for (int rank = 0; rank < 6; ++rank) job.work(rank, "solve", (rank == 4 ? 700 : 200) * us);
        for (int rank = 1; rank < 6; ++rank) job.send(rank, 0);
        job.receive(0, {1, 2, 3, 4, 5});
        job.all_meet();
    }
    const Json report = job.report({.ranks = RankSelection::parse("0")});
    EXPECT_NEAR(as_ms(report["waits"][0]["wait_ns"]), 4000, 400);
    EXPECT_EQ(report["waits"][0]["causes"][0]["ranks"].dump(), "[4]");
}

TEST(Waits, ForAChangingOneOfManyPeersAreFoundThoughItsMessagesHaveOtherNumbers) {
    for (const int late_at_once : {1, 3}) {
        JobSketch job{6};
        job.latency_ns = 100 * us;
        for (int rank = 1; rank < 6; ++rank) {
            for (int earlier = 0; earlier < rank; ++earlier) {
                job.send(rank, 0);
                job.receive(0, {rank});
            }
        }
        std::minstd_rand random{5};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
        for (int step = 0; step < 9000; ++step) {
            const auto first = static_cast<int>(random() % 5);
            for (int rank = 1; rank < 6; ++rank) {
                if (step % 3 == 0 && (rank + first) % 5 < late_at_once) job.work(rank, "react", 600 * us);
                job.send(rank, 0);
            }
            job.receive(0, {1, 2, 3, 4, 5});
            job.all_meet();
        }
        const Json report = job.report({.ranks = RankSelection::parse("0")});
        EXPECT_NEAR(as_ms(report["waits"][0]["wait_ns"]), 1800, 180) << late_at_once;
        EXPECT_LT(as_ms(report["waiting"]["undivided_ns"]), 10);
    }
}

TEST(Waits, InMpiIoAreToldFromTheTimeForTheFile) {
    JobSketch job{2};
    job.latency_ns = 40 * ms;
    job.work(1, "react", 500 * ms);
    job.all_meet("MPI_File_write_all");
    const Json report = job.report();
    EXPECT_NEAR(as_ms(report["waiting"]["wait_ns"]), 500, 1);
    EXPECT_NEAR(as_ms(report["waiting"]["file_ns"]), 80, 1);
    EXPECT_EQ(report["waiting"]["transfer_ns"], 0);
}

TEST(Waits, ForARankThatWritesWithMpiIoAreWaitsForIo) {
    JobSketch job{3};
    play_steps(job, 20, [&](int /*step*/, int rank) {
        job.work(rank, "solve", 30 * ms);
        if (rank == 1) job.call_alone(rank, "MPI_File_write", 50 * ms);
    });
    const Json report = job.report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{});
    const Json cause = report["waits"][0]["causes"][0];
    EXPECT_EQ(cause["activity"].dump() + cause["ranks"].dump(), "\"io\"[1]");
    EXPECT_NEAR(as_ms(cause["ns"]), 2000, 20);
}

TEST(Waits, ASlightUnevennessOnCrowdedCoresGetsNoVerdict) {
    JobSketch job{2};
    job.latency_ns = 30 * ms;
    play_steps(job, 200, [&](int step, int rank) {
        job.work(rank, "solve", 10 * ms);
        job.wait_for_core(rank, 10 * ms);
        if (step % 2 == rank) job.work(rank, "react", 20 * ms);
    });
    EXPECT_EQ(kinds_about_waiting(job.report()), Kinds{});
}

TEST(Waits, AChangingLateRankIsFoundAlsoWhereEachHasHalfACore) {
    JobSketch job{2};
    play_steps(job, 40, [&](int step, int rank) {
        job.work(rank, "solve", (step % 2 == rank ? 61 : 7) * ms);
        job.wait_for_core(rank, (step % 2 == rank ? 61 : 7) * ms);
    });
    const Json report = job.report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"changing-imbalance"});
    EXPECT_NEAR(as_ms(finding_of(report, "changing-imbalance")["lost_ns"]), 20 * 54, 108);
}

TEST(Waits, ARankThatIsLateByUnmeasuredTimeIsNotSaidToCompute) {
    JobSketch job{2};
    play_steps(job, 40, [&](int step, int rank) {
        job.work(rank, "solve", 21 * ms);
        if (step % 2 == rank) job.pass_unmeasured(rank, 50 * ms);
    });
    const Json report = job.report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{});
    const Json cause = report["waits"][0]["causes"][0];
    EXPECT_EQ(cause["activity"].dump() + cause["function"].dump(), "\"unmeasured\"null");
    EXPECT_NEAR(as_ms(cause["ns"]), 40 * 50, 100);
}

TEST(Waits, SleepThatTheLooksSawOnlyInPartIsNoWork) {
    for (const bool has_running_samples : {true, false}) {
        JobSketch job{2};
        play_steps(job, 60, [&](int step, int rank) {
            job.work(rank, "solve", 21 * ms);
            if (step % 2 != rank) return;
            job.work(rank, "nap", 8 * ms, ThreadState::sleep);
            job.sleep_unseen(rank, 42 * ms);
        });
        job.steps_show_running = has_running_samples;
        const Json report = job.report();
        EXPECT_EQ(kinds_about_waiting(report), Kinds{});
        const Json cause = report["waits"][0]["causes"][0];
        EXPECT_EQ(cause["activity"].dump() + cause["function"].dump(), "\"blocked\"\"nap\"");
        EXPECT_NEAR(as_ms(cause["ns"]), 60 * 50, 150);
    }
}

TEST(Waits, SleepThatAllRanksHaveExcusesNoWork) {
    JobSketch job{2};
    play_steps(job, 40, [&](int step, int rank) {
        job.work(rank, "nap", 60 * ms, ThreadState::sleep);
        job.work(rank, "solve", (step % 2 == rank ? 61 : 7) * ms);
    });
    job.steps_show_running = false;
    const Json report = job.report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"changing-imbalance"});
    EXPECT_NEAR(as_ms(finding_of(report, "changing-imbalance")["lost_ns"]), 20 * 54, 108);
}

TEST(Waits, UnmeasuredTimeDoesNotExcuseWorkThatTheSamplesShow) {
    JobSketch job{2};
    play_steps(job, 40, [&](int step, int rank) {
        job.work(rank, "solve", (step % 2 == rank ? 61 : 7) * ms);
        job.pass_unmeasured(rank, 30 * ms);
    });
    const Json report = job.report();
    ASSERT_EQ(kinds_about_waiting(report), Kinds{"changing-imbalance"});
    EXPECT_NEAR(as_ms(finding_of(report, "changing-imbalance")["lost_ns"]), 20 * 54, 108);
}

TEST(Waits, RanksThatWriteInTurnAreNotSaidToTakeTurnsAtTheirComputing) {
    for (const bool has_running_samples : {true, false}) {
        JobSketch job{4};
        for (int step = 0; step < 20; ++step) {
            for (int rank = 0; rank < 4; ++rank) {
                job.work(rank, "solve", 9 * ms);
                if (rank > 0) job.receive(rank, {rank - 1});
                job.work(rank, "save", 50 * ms, ThreadState::file);
                if (rank < 3) job.send(rank, rank + 1);
            }
            job.all_meet("MPI_Barrier");
        }
        job.steps_show_running = has_running_samples;
        const Json report = job.report();
        ASSERT_EQ(kinds_about_waiting(report), Kinds{"serialization"});
        EXPECT_EQ(finding_of(report, "serialization")["function"], "save");
    }
}

TEST(Waits, ShortSleepsThatNoLookSawAreNoWork) {
    JobSketch job{2};
    play_steps(job, 120, [&](int step, int rank) {
        job.work(rank, "solve", 230 * us);
        if (step % 2 == rank) job.sleep_unseen(rank, 300 * us);
    });
    const Json report = job.report();
    EXPECT_EQ(report["waits"][0]["causes"][0]["activity"], "blocked");
}

TEST(Waits, ALongInputPhaseIsNotWhatRanksDoInTurn) {
    JobSketch job{2};
    for (int rank = 0; rank < 2; ++rank) job.work(rank, "input", 8000 * ms, ThreadState::file);
    for (int step = 0; step < 50; ++step) {
        job.work(0, "sweep", 50 * ms);
        job.send(0, 1);
        job.receive(1, {0});
        job.work(1, "sweep", 50 * ms);
        job.all_meet("MPI_Barrier");
    }
    job.steps_show_running = false;
    EXPECT_EQ(finding_of(job.report(), "serialization")["function"], "sweep");
}

TEST(Waits, WhereNobodyIsLateTheTimeIsTransfer) {
    JobSketch job{4};
    job.latency_ns = 20 * ms;
    play_steps(job, 40, [&](int /*step*/, int rank) { job.work(rank, "solve", 20 * ms); });
    const Json report = job.report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{});
    EXPECT_TRUE(has_note(report, "Hardly any rank is late: 100% of the time in MPI is transfer"))
        << report["notes"];
    EXPECT_NEAR(report["efficiency"]["communication"], 0.5, 0.001);
}

TEST(Waits, APingPongOfSlowMessagesIsNoSerialization) {
    JobSketch job{2};
    job.latency_ns = ms;
    for (int step = 0; step < 400; ++step) {
        job.work(step % 2, "pack", 20 * us);
        job.send(step % 2, 1 - step % 2);
        job.receive(1 - step % 2, {step % 2});
    }
    EXPECT_EQ(kinds_about_waiting(job.report()), Kinds{});
}

TEST(Waits, ASlowMessageThatGoesRoundARingIsNoTurnAtWork) {
    JobSketch job{8};
    job.latency_ns = 500 * us;
    for (int phase = 0; phase < 5; ++phase) {
        for (int rank = 0; rank < 8; ++rank) job.work(rank, "solve", 100 * ms);
        for (int hop = 0; hop < 800; ++hop) {
            job.send(hop % 8, (hop + 1) % 8);
            job.receive((hop + 1) % 8, {hop % 8});
        }
    }
    const Json report = job.report();
    EXPECT_EQ(kinds_about_waiting(report), Kinds{});
    EXPECT_EQ(report["waits"][0]["causes"][0]["activity"], "mpi");
}

TEST(Waits, AJobThatCrashedGetsNoVerdictAndOneThatWasStoppedKeepsIt) {
    const auto crash = [](Rank& rank) { rank.signal = rank.number == 0 ? SIGSEGV : SIGTERM; };
    EXPECT_EQ(kinds_about_waiting(job_with_slow_rank(4, 2).report({}, crash)), Kinds{});
    const auto stop = [](Rank& rank) { rank.signal = rank.stop_signal = SIGTERM; };
    EXPECT_EQ(kinds_about_waiting(job_with_slow_rank(4, 2).report({}, stop)), Kinds{"imbalance"});
}

TEST(Waits, WithoutInstancesAnImbalanceIsFoundAndTheWaitsAreUnknown) {
    const Json report = job_with_slow_rank(4, 2).report({}, as_in_older_run);
    EXPECT_EQ(finding_of(report, "imbalance")["function"], "refine");
    EXPECT_EQ(report["imbalance"]["waiting_in"], "MPI_Allreduce");
    EXPECT_EQ(report["waits"], nullptr);
    EXPECT_EQ(report["waiting"], nullptr);
}

TEST(Waits, HostsWithDifferentClocksGiveTheSameAnswer) {
    for (const auto meet : {exchange_halos, +[](JobSketch& job) { job.all_meet(); }}) {
        JobSketch job = job_with_slow_rank(4, 2, meet);
        play_steps(job, 3, [&](int /*step*/, int rank) { job.work(rank, "solve", 900 * ms); });
        const double on_one_host = as_ms(JobSketch{job}.report()["waiting"]["wait_ns"]);
        job.move_to_host(2, "node2", 7000 * ms, 40e-6);
        job.move_to_host(3, "node3", -90'000 * ms, -25e-6);
        const Json report = job.report();
        EXPECT_NEAR(as_ms(report["waiting"]["wait_ns"]), on_one_host, 0.02 * on_one_host);
        EXPECT_EQ(report["waits"][0]["causes"][0]["ranks"].dump(), "[2]");
        EXPECT_TRUE(has_note(report, "clocks were aligned to within"));
    }
}

TEST(Clocks, TheStatedErrorCoversTheTrueOne) {
    std::minstd_rand random{3};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto clock_of = [](HostNumber host, std::int64_t ns) {
        return HostMoment{host, ns + host * (5000 * ms + ns / 20'000)};
    };
    HostClocks clocks{4};
    for (std::int64_t ns = 0; ns < 100'000 * ms; ns += 500 * ms) {
        for (const auto& [from, to] : {std::pair{0U, 1U}, {1U, 0U}, {1U, 2U}, {2U, 1U}, {2U, 3U}})
            clocks.add_order(clock_of(from, ns),
                             clock_of(to, ns + 2 * us + static_cast<std::int64_t>(random() % (50 * us))));
    }
    clocks.align();
    const double error_ns = clocks.error_ns(0, 2).value_or(0);
    EXPECT_LT(error_ns, 20 * us);
    for (const std::int64_t ns : {0 * ms, 50'000 * ms, 99'000 * ms})
        EXPECT_LE(std::abs(clocks.common_ns(clock_of(2, ns)) - ns), error_ns);
    EXPECT_FALSE(clocks.error_ns(0, 3)) << "messages in one direction bound it from one side only";
}

Json report_of_costs(const Metric& metric, int samples_of_slow) {
    ProfileSketch sketch{CostShape::stacks, metric};
    for (const int samples : {samples_of_slow / 3, samples_of_slow, samples_of_slow / 3}) {
        sketch.add_rank();
        for (int sample = 0; sample < samples_of_slow; ++sample)
            sketch.spend(sample < samples ? "main;solve" : "main;PMPI_Barrier@libmpi.so.40", ms);
    }
    return sketch.report();
}

TEST(Imbalance, OfCostsNeedsAMeasureOfWorkAndEnoughSamples) {
    EXPECT_EQ(
        finding_of(report_of_costs({"cycles:u", "events", true}, 300), "imbalance")["text"],
        "44% of the cost is lost because rank 1 computes 1.8 times the mean. It spends the extra time in solve. "
        "The others wait for it in MPI_Barrier, called from main.");
    EXPECT_EQ(report_of_costs({"cycles:u", "events", true}, 9)["imbalance"], nullptr);
    for (const char* const event : {"cache-misses", "page-faults", "stalled-cycles-backend"})
        EXPECT_EQ(report_of_costs({event, "events", true}, 300)["imbalance"], nullptr) << event;
}

}  // namespace
}  // namespace mpiprof

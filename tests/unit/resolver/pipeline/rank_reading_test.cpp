#include "resolver/pipeline/rank_reading.hpp"

#include <gtest/gtest.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "resolver/import/kinds.hpp"
#include "resolver/model/encoding.hpp"
#include "tests/unit/resolver/import/made_files.hpp"

namespace mpiprof {
namespace {

struct Mailboxes {
    std::mutex mutex;
    std::condition_variable arrived;
    std::map<std::pair<std::size_t, std::size_t>, std::deque<std::string>>
        letters;  ///< by sender and receiver
};

class ThreadTree final : public ProcessTree {
public:
    ThreadTree(Mailboxes& mail, std::size_t self, std::size_t size) : mail_{mail}, self_{self}, size_{size} {}

    std::size_t size() const override { return size_; }
    std::size_t self() const override { return self_; }

    void send(std::size_t to, std::string_view message) override {
        const std::lock_guard lock{mail_.mutex};
        mail_.letters[{self_, to}].emplace_back(message);
        mail_.arrived.notify_all();
    }

    std::string receive(std::size_t from) override {
        std::unique_lock lock{mail_.mutex};
        std::deque<std::string>& letters = mail_.letters[{from, self_}];
        mail_.arrived.wait(lock, [&] { return !letters.empty(); });
        std::string message = std::move(letters.front());
        letters.pop_front();
        return message;
    }

private:
    Mailboxes& mail_;
    std::size_t self_;
    std::size_t size_;
};

/// Also checks that every message was read.
void with_processes(std::size_t size, const std::function<void(RankReading&)>& lead) {
    Mailboxes mail;
    {
        std::vector<std::jthread> members;
        for (std::size_t member = 1; member < size; ++member) {
            members.emplace_back([&mail, member, size] {
                ThreadTree tree{mail, member, size};
                help_with_reading(tree);
            });
        }
        ThreadTree root{mail, 0, size};
        RankReading reading{root, [](const Problem& problem) { ADD_FAILURE() << problem.cause; }};
        lead(reading);
        EXPECT_TRUE(reading.dismiss());
    }
    for (const auto& [way, letters] : mail.letters) EXPECT_TRUE(letters.empty());
}

std::string encoded_profile(RankReading& reading, const Inputs& inputs) {
    ModuleStore modules{{}};
    const auto [measured, fingerprint] = reading.read(plan_import(inputs), modules, 2);
    std::string bytes = encode(measured.profile) + encode(measured.libraries) + encode(fingerprint);
    for (const RankId rank : measured.profile.ranks.ids()) bytes += encode(measured.profile.costs.get(rank));
    return bytes;
}

/// The ranks differ in their libraries, load addresses, kernels' places and events. Some are cut or empty.
std::string odd_rank(std::uint64_t rank) {
    if (rank % 9 == 0) return "";
    PerfPipe file{0, rank % 3};
    if (rank % 5 == 4) file.name_event("event" + std::to_string(rank % 3));
    const std::uint64_t base = 0x10000 * (rank + 1);
    const std::uint64_t kernel = 0xffff000000000000 + (rank % 2 << 20);
    file.map(1, 1, base, 0x1000, 0, "/lib" + std::to_string(rank % 7));
    file.map(1, 1, base + 0x1000, 0x1000, 0, "/shared");
    file.map(1, 0, kernel, 0x1000, kernel, "[kernel.kallsyms]_text", PerfPipe::in_kernel);
    file.sample(2, 1, base + 0x10, {base + 0x10, base + 0x1021 + rank % 4});
    file.sample(3, 1, kernel + rank, {}, PerfPipe::in_kernel);
    file.lose(4, rank % 2);
    return file.bytes.substr(0, file.bytes.size() - (rank % 4 == 3 ? 5 : 0));
}

TEST(ProcessTree, EveryProcessButTheRootIsItsParentsChild) {
    Mailboxes mail;
    for (std::size_t size = 1; size < 70; ++size) {
        std::vector<std::size_t> walked;
        const std::function<void(std::size_t)> walk = [&](std::size_t member) {
            walked.push_back(member);
            for (const std::size_t child : ThreadTree{mail, member, size}.children()) {
                EXPECT_EQ(ThreadTree(mail, child, size).parent(), member);
                walk(child);
            }
        };
        walk(0);
        EXPECT_EQ(walked.size(), size);
        EXPECT_TRUE(std::ranges::is_sorted(walked)) << "shares must arrive in the order of their ranks";
    }
}

TEST(RankReading, AnyNumberOfProcessesGivesTheProfileOfOne) {
    const ScratchFolder folder;
    for (std::uint64_t rank = 0; rank < 23; ++rank)
        folder.write("perf." + std::to_string(rank), odd_rank(rank));
    const Inputs inputs = find_inputs({folder.path()});
    ASSERT_EQ(inputs.ranks.size(), 23U);
    const std::string alone = encoded_profile(RankReading::alone(), inputs);
    for (const std::size_t size : {1U, 2U, 3U, 8U, 13U, 23U, 30U})
        with_processes(
            size, [&](RankReading& reading) { EXPECT_EQ(encoded_profile(reading, inputs), alone) << size; });
}

/// A rank with every shape but costs, whose libraries and call sites differ from its neighbours'.
void write_rank(const ScratchFolder& run, RankNumber rank) {
    const std::string folder = "ranks/0/" + std::to_string(rank) + '/';
    const std::string library = "/lib" + std::to_string(rank % 3) + ".so";
    run.write(folder + "start.txt",
              "rank\t" + std::to_string(rank) + "\nhost\tn\ntool\tmassif\ninterfaces\n");
    run.write(folder + "process.1.txt", "image\t/app\tauditor\nload\t" + library + "\t\ta" +
                                            std::to_string(rank % 3) + "\t1000\t1\t1\t0\t" + library +
                                            "\nsegments\t0\t0\t1000\tx\n");
    run.write(folder + "mpi.1.txt", "call\tMPI_Send\t110" + std::to_string(rank % 4) + "\t2\t3\n");
    run.write(folder + "crash.1.txt",
              "signal\t11\t1\nprocess\t1\t1\nat\t1200\nmap\t1000\t2000\t0\t" + library + '\n');
    run.write(folder + "massif.out.1",
              "desc: \ntime_unit: B\ntime=1\nmem_heap_B=" + std::to_string(rank) + '\n');
}

TEST(RankReading, EveryShapeKeepsItsRankAndItsPlaceInTheCode) {
    const ScratchFolder run;
    write_run_record(run.path(), {.size = 9});
    for (const RankNumber rank : {0U, 1U, 2U, 4U, 5U, 6U, 7U, 8U}) write_rank(run, rank);
    const Inputs inputs{.runs = {run.path()}};
    const std::string alone = encoded_profile(RankReading::alone(), inputs);
    for (const std::size_t size : {2U, 5U, 12U}) {
        with_processes(size, [&](RankReading& reading) {
            EXPECT_EQ(encoded_profile(reading, inputs), alone) << size;
            ModuleStore modules{{}};
            const ImportPlan plan = plan_import(inputs);
            const Imported imported = reading.read(plan, modules, 2);
            EXPECT_EQ(reading.fingerprint(plan, 2), imported.fingerprint);

            const Profile& profile = imported.measured.profile;
            const Rank& last = profile.ranks[RankId{8}];
            const auto path_of = [&](LocationId id) {
                return profile.modules[profile.locations[id].module].path;
            };
            EXPECT_EQ(path_of(tallies_of(last, mpi_tallies).at(0).call_site), "/lib2.so");
            EXPECT_EQ(path_of(last.snapshots.at(0).stack.at(0)), "/lib2.so");
            EXPECT_EQ(last.series.at(0).points.unpack().at(0).value, 8);
            EXPECT_EQ(imported.measured.libraries.value().objects.at(2).ranks, (Ranks{2, 5, 8}));
        });
    }
}

TEST(RankReading, AFileThatAProcessCannotSeeIsAnErrorAndNoMissingRank) {
    const ScratchFolder folder;
    for (std::uint64_t rank = 0; rank < 8; ++rank) folder.write("perf." + std::to_string(rank), odd_rank(1));
    const Inputs inputs = find_inputs({folder.path()});
    std::filesystem::remove(folder.path() / "perf.5");
    with_processes(8, [&](RankReading& reading) {
        try {
            encoded_profile(reading, inputs);
            ADD_FAILURE();
        } catch (const Error& error) {
            EXPECT_NE(error.problem().what.find("perf.5"), std::string::npos);
        }
    });
}

}  // namespace
}  // namespace mpiprof

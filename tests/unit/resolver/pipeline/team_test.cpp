#include <gtest/gtest.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "resolver/pipeline/cache_codec.hpp"
#include "resolver/pipeline/team_reading.hpp"
#include "tests/unit/resolver/import/made_files.hpp"

namespace mpiprof {
namespace {

struct Mailboxes {
    std::mutex mutex;
    std::condition_variable arrived;
    std::map<std::pair<std::size_t, std::size_t>, std::deque<std::string>>
        letters;  ///< by sender and receiver
};

class ThreadTeam final : public Team {
public:
    ThreadTeam(Mailboxes& mail, std::size_t self, std::size_t size) : mail_{mail}, self_{self}, size_{size} {}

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
void with_team(std::size_t size, const std::function<void(RankReading&)>& lead) {
    Mailboxes mail;
    {
        std::vector<std::jthread> members;
        for (std::size_t member = 1; member < size; ++member) {
            members.emplace_back([&mail, member, size] {
                ThreadTeam team{mail, member, size};
                serve_team(team);
            });
        }
        ThreadTeam root{mail, 0, size};
        TeamReading reading{root, [](const Problem& problem) { ADD_FAILURE() << problem.cause; }};
        lead(reading);
        EXPECT_TRUE(reading.dismiss());
    }
    for (const auto& [way, letters] : mail.letters) EXPECT_TRUE(letters.empty());
}

std::string encoded_profile(RankReading& reading, const Inputs& inputs) {
    ModuleStore modules{{}};
    const Profile profile = reading.profile(inputs, modules, 2);
    CacheWriter writer;
    writer.put(profile);
    for (const RankId rank : profile.ranks.ids()) writer.put(profile.costs.get(rank));
    return writer.bytes;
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

TEST(Team, EveryMemberButTheRootIsItsParentsChild) {
    Mailboxes mail;
    for (std::size_t size = 1; size < 70; ++size) {
        std::vector<std::size_t> walked;
        const std::function<void(std::size_t)> walk = [&](std::size_t member) {
            walked.push_back(member);
            for (const std::size_t child : ThreadTeam{mail, member, size}.children()) {
                EXPECT_EQ(ThreadTeam(mail, child, size).parent(), member);
                walk(child);
            }
        };
        walk(0);
        EXPECT_EQ(walked.size(), size);
        EXPECT_TRUE(std::ranges::is_sorted(walked)) << "shares must arrive in the order of their ranks";
    }
}

TEST(Team, OfAnySizeGivesTheProfileOfOneProcess) {
    const ScratchFolder folder;
    for (std::uint64_t rank = 0; rank < 23; ++rank)
        folder.write("perf." + std::to_string(rank), odd_rank(rank));
    const Inputs inputs = find_inputs({folder.path()});
    ASSERT_EQ(inputs.ranks.size(), 23U);
    const std::string alone = encoded_profile(RankReading::alone(), inputs);
    for (const std::size_t size : {1U, 2U, 3U, 8U, 13U, 23U, 30U})
        with_team(size,
                  [&](RankReading& reading) { EXPECT_EQ(encoded_profile(reading, inputs), alone) << size; });
}

TEST(Team, AFileThatAMemberCannotSeeIsAnErrorAndNoMissingRank) {
    const ScratchFolder folder;
    for (std::uint64_t rank = 0; rank < 8; ++rank) folder.write("perf." + std::to_string(rank), odd_rank(1));
    const Inputs inputs = find_inputs({folder.path()});
    std::filesystem::remove(folder.path() / "perf.5");
    with_team(8, [&](RankReading& reading) {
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

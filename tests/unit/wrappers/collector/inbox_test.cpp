#include "wrappers/collector/inbox.hpp"

#include <gtest/gtest.h>

#include <future>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/collector/file_writer.hpp"
#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

struct CountBlock {
    static constexpr const char* variable = "COUNT";
    int count;
};

enum class Way { pipe, abstract_socket };

class Requests : public testing::TestWithParam<Way> {
protected:
    void SetUp() override {
        environment_.set(rank_folder_variable, folder_.path().native());
        const std::vector<std::string> entries = environment_.entries();
        ASSERT_TRUE(link_.open({.environment = exec_array(entries).data()}));
        if (GetParam() != Way::pipe) link_.keeper.pipe = {};
    }

    template <class Result>
    Result serve_until(std::future<Result> caller) {
        while (caller.wait_for(std::chrono::seconds{0}) != std::future_status::ready)
            inbox_.take_requests(1, serve_);
        return caller.get();
    }

    ScratchFolder folder_;
    Environment environment_;
    Inbox inbox_{environment_, folder_.path()};
    RankLink link_;
    SharedMemory<CountBlock> block_;
    std::vector<std::string> texts_;
    Inbox::Serve serve_ = [this](const Request& request) {
        EXPECT_EQ(request.sender, getpid());
        texts_.push_back(request.word(WordTag::text));
        return Inbox::Answer{true,
                             request.kind == RankRequest::share_block ? block_.lend() : OwnedDescriptor{}};
    };
};

TEST_P(Requests, ThatWerePostedArriveInOrderEvenAtTheClose) {
    std::vector<std::string> sent;
    for (int number = 0; number < 100; ++number) {
        sent.push_back(std::to_string(number));
        EXPECT_TRUE(RankCall(link_, RankRequest::append_loads).add(WordTag::text, sent.back()).post());
    }
    inbox_.close(serve_);
    EXPECT_EQ(texts_, sent);
    EXPECT_FALSE(RankCall(link_, RankRequest::append_loads).post());
}

TEST_P(Requests, ThatAreInterruptedHoldUpNoOther) {
    const std::string large(1 << 20, 'a');
    EXPECT_TRUE(serve_until(std::async(std::launch::async, [&] {
        RankCall outer{link_, RankRequest::save};
        outer.add(WordTag::text, large);
        return RankCall{link_, RankRequest::save}.add(WordTag::text, "inner").finish_in_time() &&
               outer.finish_in_time();
    })));
    EXPECT_TRUE(texts_ == (std::vector<std::string>{"inner", large}));
}

TEST_P(Requests, ForABlockKeepItInUseUntilItIsClosed) {
    block_->count = 7;
    const long file = serve_until(std::async(std::launch::async, [this] {
        return RankCall{link_, RankRequest::share_block}.finish();
    }));
    inbox_.take_requests(0, serve_);
    int count = 0;
    EXPECT_EQ(pread(static_cast<int>(file), &count, sizeof count, 0), sizeof count);
    EXPECT_EQ(count, 7);
    EXPECT_TRUE(block_.is_in_use());
    close(static_cast<int>(file));
    EXPECT_FALSE(block_.is_in_use());
}

INSTANTIATE_TEST_SUITE_P(BothWays, Requests, testing::Values(Way::pipe, Way::abstract_socket));

TEST(FileWriter, KeepsTheOrderAndOnlyTheLatestOfAFile) {
    std::promise<void> stall;
    std::string done;
    FileWriter writer;
    writer.start();
    writer.add([ended = stall.get_future().share()] { ended.wait(); });
    writer.replace("whole", [&] { done += 'a'; });
    writer.add([&] { done += 'b'; });
    writer.replace("whole", [&] { done += 'c'; });
    stall.set_value();
    writer.wait();
    EXPECT_EQ(done, "bc");
}

TEST(FileWriter, TriesAFileAgainUnlessItWasReplacedSince) {
    FileWriter writer;
    writer.replace("whole", [] { throw Error{{"the disk is full"}}; });
    EXPECT_THROW(writer.retry_failed(), Error);
    writer.replace("whole", [] {});
    EXPECT_NO_THROW(writer.retry_failed());
}

}  // namespace
}  // namespace mpiprof

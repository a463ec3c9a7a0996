// The main function of every test program. It adds CI's rule on skips to GoogleTest's own.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

namespace {

bool is_allowed(std::string_view reason) {
    std::ifstream list{ALLOWED_SKIPS};
    for (std::string line; std::getline(list, line);) {
        if (reason == line || reason == line + "\n") return true;  // newer versions end it with a newline
    }
    return false;
}

/// CI installs all that the tests need, so a skip there would hide that a test has stopped running.
class FailNeedlessSkips : public testing::EmptyTestEventListener {
    void OnTestEnd(const testing::TestInfo& test) override {
        const testing::TestResult& result = *test.result();
        if (!result.Skipped()) return;
        const int parts = result.total_part_count();
        if (parts == 0 || !is_allowed(result.GetTestPartResult(parts - 1).message()))
            ADD_FAILURE() << "skipped in CI, for a reason that " ALLOWED_SKIPS " does not list";
    }
};

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const char* const ci = std::getenv("CI");
    if (ci != nullptr && std::string_view{ci} == "true")
        testing::UnitTest::GetInstance()->listeners().Append(new FailNeedlessSkips);
    return RUN_ALL_TESTS();
}

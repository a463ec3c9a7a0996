// What the tests of launcher/job share: a working directory of their own, and ways to write lines.
#pragma once

#include <gtest/gtest.h>

#include "launcher/job/job.hpp"
#include "launcher/job/loader_options.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

inline Words words_of(std::string_view text) {
    const std::vector<std::string_view> pieces = split(text, ' ');
    return text.empty() ? Words{} : Words{pieces.begin(), pieces.end()};
}

inline std::vector<OptionGroup> job_groups() {
    return {tool_options(), loader_options(), running_options()};
}

inline Options options_of(std::string_view text) {
    return Options{job_groups(), words_of(text)};
}

/// Needs no launcher on this host.
inline LaunchLine launch_line(const Dialect& dialect, std::string_view text) {
    return split_line(dialect, "launcher", words_of(text), {});
}

/// The Error that `work` throws, as "STATUS: what | cause | remedy".
inline std::string refusal(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        const auto& [what, cause, remedy] = error.problem();
        return std::to_string(error.status().value_or(0)) + ": " + what + " | " + cause + " | " + remedy;
    }
    return "no error";
}

inline testing::AssertionResult mentions(const std::string& text, std::initializer_list<std::string> parts) {
    for (const std::string& part : parts) {
        if (text.find(part) == std::string::npos)
            return testing::AssertionFailure() << text << " lacks " << part;
    }
    return testing::AssertionSuccess();
}

class InScratchFolder : public testing::Test {
protected:
    InScratchFolder() { fs::current_path(folder_.path()); }
    ~InScratchFolder() override {
        std::error_code ignored;
        fs::current_path(former_, ignored);
    }

    fs::path here() const { return fs::canonical(folder_.path()); }
    void write(const fs::path& name, std::string_view content = "") const { folder_.write(name, content); }

    void write_program(const fs::path& name) const {
        fs::permissions(folder_.write(name, "#!/bin/sh\n"), fs::perms::owner_all);
    }

private:
    fs::path former_ = fs::current_path();
    ScratchFolder folder_;
};

}  // namespace mpiprof

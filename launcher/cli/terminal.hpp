// A command's output: what the terminal can show, writing the result, and showing progress.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "resolver/report/layout.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The terminal's width, else COLUMNS, else a default. Colour only on a terminal, and not with NO_COLOR.
TextStyle text_style(int descriptor);

/// Writes to the file, or else to standard output. Throws an Error where not all of it arrives; a file is
/// then as it was before.
void write_output(std::string_view text, const std::optional<std::string>& file = std::nullopt);

/// Throws a usage Error where `file` is one of `inputs`: measurements are never overwritten.
void refuse_to_overwrite_inputs(const std::optional<std::string>& file, std::span<const std::string> inputs);

/// Shows on standard error what mpiprof is doing, once that has taken a second. On a terminal this is one
/// line, which is erased at the end. In a log it is a new line every ten seconds.
class TerminalProgress final : public Progress {
public:
    TerminalProgress();
    ~TerminalProgress() override;

    void update(std::string_view activity, std::uint64_t done, std::uint64_t total) override;

    /// Erases the line, so that output can follow.
    void finish();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof

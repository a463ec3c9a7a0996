// wrappers/message is how every part of mpiprof speaks to the user. A Problem says what happened, why, and
// what to do. It is returned as data where the work can go on, and thrown in an Error where it cannot. The
// other headers write numbers, ranks, hosts and commands in the same way everywhere.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

/// The exit statuses that scripts rely on.
namespace exit_status {
inline constexpr int unreadable_input = 1;
inline constexpr int usage = 2;
inline constexpr int check_failed = 3;
inline constexpr int hung = 124;  ///< as timeout(1) has it
inline constexpr int cannot_start = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

/// One message. As data it is a warning; inside an Error it ends the command.
struct Problem {
    std::string what;
    std::string cause;   ///< may be empty, or hold several lines
    std::string remedy;  ///< the same

    bool operator==(const Problem&) const = default;
};

/// The problem for a terminal: behind "mpiprof: ", further lines aligned, control characters escaped.
std::string format_problem(const Problem& problem);

/// Writes format_problem to standard error in one piece.
void print_problem(const Problem& problem);

/// Ends a command. Without a status of its own it gets the command's usual one for failure.
class Error : public std::runtime_error {
public:
    explicit Error(Problem problem, std::optional<int> status = std::nullopt);

    const Problem& problem() const { return problem_; }
    std::optional<int> status() const { return status_; }

private:
    Problem problem_;
    std::optional<int> status_;
};

/// An Error for a wrong command line.
Error usage_error(std::string what, std::string remedy);

/// The text for an errno value.
std::string system_message(int error_number);

/// The `usual` remedy for a failed call, unless it has failed at one of the process's limits.
std::string remedy_for_error(int error_number, std::string usual);

/// How long work reports what it is doing. The base class ignores that.
class Progress {
public:
    virtual ~Progress() = default;

    /// May be called often and from any thread. `total` is 0 where it is not known.
    virtual void update(std::string_view /*activity*/, std::uint64_t /*done*/, std::uint64_t /*total*/) {}

    static Progress& silent() {
        static Progress ignoring;
        return ignoring;
    }
};

}  // namespace mpiprof

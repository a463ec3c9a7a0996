// Reads text from a file, a pipe or a person.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mpiprof {

/// Standard input in as few pieces as can be, without making a partner wait for an answer to what it has
/// sent.
class LinesAtHand {
public:
    /// Waits for one line and adds those that have come too, without the last line end. Empty at the end.
    std::optional<std::string> next();

private:
    std::string pending_;
    bool ended_ = false;
};

struct WholeText {
    std::string text;
    std::optional<std::int64_t> modified_ns;  ///< of a regular file
};

/// "-" is standard input. Throws an Error that names the file and the cause.
WholeText read_whole_text(const std::string& path);

}  // namespace mpiprof

// The limit on a line of text, so that an endless one is refused before it fills the memory.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace mpiprof {

/// The longest real lines are folded stacks of C++ templates, with under a megabyte.
inline constexpr std::size_t max_line_size = std::size_t{64} << 20;

inline constexpr std::string_view overlong_line = "a line exceeds the limit of 64 MiB";

/// Follows a text while it grows. Of ordinary text it reads only a few bytes.
class LineWatch {
public:
    /// Where the first line begins that is too long. `text` must begin with what was given before.
    std::optional<std::size_t> find_overlong(std::string_view text) {
        while (text.size() - line_start_ > max_line_size) {
            std::size_t end = line_start_ + max_line_size + 1;
            while (end > line_start_ && text[end - 1] != '\n' && text[end - 1] != '\r') --end;
            if (end == line_start_) return line_start_;
            line_start_ = end;
        }
        return std::nullopt;
    }

private:
    std::size_t line_start_ = 0;
};

}  // namespace mpiprof

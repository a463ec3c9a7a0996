#include "wrappers/collector/collector.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

std::vector<std::string> Request::words(WordTag tag) const {
    std::vector<std::string> found;
    for (const std::string_view word : split(bytes, '\0')) {
        if (word.starts_with(static_cast<char>(tag))) found.emplace_back(word.substr(1));
    }
    return found;
}

std::string Request::word(WordTag tag) const {
    const std::vector<std::string> found = words(tag);
    return found.empty() ? "" : found.front();
}

std::uint32_t Request::own_pid() const {
    return parse_integer<std::uint32_t>(word(WordTag::pid)).value_or(0);
}

void add_warning(RankEnd& end, const Problem& warning) {
    if (std::ranges::count(end.warnings, warning) == 0) end.warnings.push_back(warning);
}

void note_incomplete(RankEnd& end, const Problem& reason) {
    end.profile_complete = false;
    add_warning(end, reason);
}

}  // namespace mpiprof

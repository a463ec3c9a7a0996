// Shortens functions' names so that they can still be recognized, and told from each other.
#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "resolver/report/layout.hpp"

namespace mpiprof {
namespace {

/// What reports add behind a name: " [OpenMP region 0] [unverified]".
std::string_view notes_of(std::string_view name) {
    std::size_t start = name.size();
    while (name.substr(0, start).ends_with(']')) {
        const std::size_t open = name.rfind(" [", start - 1);
        if (open == std::string_view::npos) break;
        start = open;
    }
    return name.substr(start);
}

/// Without the trailing "(int, double) const". Other parentheses, as in "(anonymous namespace)", stay.
std::string_view without_parameters(std::string_view name) {
    const std::size_t close = name.rfind(')');
    if (close == std::string_view::npos || name.find_first_of(":>}", close) != std::string_view::npos)
        return name;
    int depth = 0;
    for (std::size_t i = close; i > 0; --i) {
        depth += name[i] == ')' ? 1 : name[i] == '(' ? -1 : 0;
        if (depth == 0) return name.substr(0, i);
    }
    return name;
}

/// Writes template arguments nested `limit` deep as "<...>".
std::string fold_templates(std::string_view name, int limit) {
    std::string folded;
    int depth = 0;
    for (std::size_t i = 0; i < name.size(); ++i) {
        const std::string_view before = name.substr(0, i);
        const bool is_operator = before.ends_with("operator") || before.ends_with("operator<") ||
                                 before.ends_with("operator>") || before.ends_with('-');
        if (name[i] == '>' && !is_operator && depth > 0) --depth;
        if (depth < limit) folded += name[i];
        if (name[i] == '<' && !is_operator && ++depth == limit) folded += "...";
    }
    return folded;
}

bool is_in_word(char byte) {
    return (byte & 0x80) != 0 || std::isalnum(static_cast<unsigned char>(byte)) != 0;
}

using NameParts = std::vector<std::string_view>;

/// Its words, and the single characters between them. A very long word is several parts.
NameParts parts_of(std::string_view name) {
    constexpr std::size_t longest_part = 16;
    NameParts parts;
    for (std::size_t start = 0, end = 1; start < name.size(); start = end++) {
        while (end < name.size() && is_in_word(name[start]) && is_in_word(name[end]) &&
               (end - start < longest_part || (name[end] & 0x80) != 0))
            ++end;
        parts.push_back(name.substr(start, end - start));
    }
    return parts;
}

/// A name that keeps the parts in which it first differs from each of its neighbours. The room that is left
/// goes to the function's own name, from its end, and then to what follows those parts.
class DistinctName {
public:
    DistinctName(std::string_view name, const std::set<std::string_view>& neighbours)
        : name_{name}, parts_{parts_of(name)}, is_kept_(parts_.size()) {
        for (const std::string_view other : neighbours) {
            if (other == name || parts_.empty()) continue;
            const auto place =
                static_cast<std::size_t>(std::ranges::mismatch(parts_, parts_of(other)).in1 - parts_.begin());
            is_kept_[std::min(place, parts_.size() - 1)] = true;
        }
    }

    std::string shortened_to(std::size_t width) && {
        for (const std::size_t part : parts_by_worth()) {
            if (is_kept_[part]) continue;
            is_kept_[part] = true;
            if (text_width(text()) <= width) continue;
            is_kept_[part] = false;
            break;
        }
        return elide(text(), width);
    }

private:
    std::vector<std::size_t> parts_by_worth() const {
        enum Kind { indentation, own_name, detail };
        const std::size_t notes = name_.size() - notes_of(name_).size();
        const std::size_t parameters = without_parameters(name_.substr(0, notes)).size();
        std::vector<std::pair<Kind, std::size_t>> ranks;
        std::size_t depth = 0;
        std::size_t since_kept = parts_.size();
        for (std::size_t index = 0; index < parts_.size(); ++index) {
            const std::string_view part = parts_[index];
            const auto offset = static_cast<std::size_t>(part.data() - name_.data());
            if (part == ">" && depth > 0) --depth;
            since_kept = is_kept_[index] ? 0 : since_kept + 1;
            const bool is_bracket = offset == parameters || (part == ")" && offset == name_.rfind(')'));
            if (offset < name_.find_first_not_of(' ')) {
                ranks.emplace_back(indentation, index);
            } else if (is_bracket || offset >= notes || (offset < parameters && depth == 0)) {
                ranks.emplace_back(own_name, parts_.size() - index);
            } else {
                ranks.emplace_back(detail, since_kept);
            }
            if (part == "<") ++depth;
        }
        std::vector<std::size_t> order(parts_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](std::size_t index) { return ranks[index]; });
        return order;
    }

    /// Dots stand for what is left out, unless that is no longer than they are.
    std::string text() const {
        constexpr std::string_view dots = "...";
        std::string text;
        std::string gap;
        for (std::size_t index = 0; index <= parts_.size(); ++index) {
            if (index < parts_.size() && !is_kept_[index]) {
                if (gap.size() <= dots.size()) gap += parts_[index];
                continue;
            }
            text += gap.size() > dots.size() ? dots : gap;
            gap.clear();
            if (index < parts_.size()) text += parts_[index];
        }
        return text;
    }

    std::string_view name_;
    NameParts parts_;
    std::vector<bool> is_kept_;
};

}  // namespace

std::string shorten_name(std::string_view name, std::size_t width) {
    if (text_width(name) <= width) return std::string{name};
    const std::string notes{notes_of(name)};
    const std::string_view bare = without_parameters(name.substr(0, name.size() - notes.size()));
    std::string shorter = std::string{bare} + notes;
    for (int limit = 3; limit > 0 && text_width(shorter) > width; --limit)
        shorter = fold_templates(bare, limit) + notes;
    // The end of the class says more than the start of the namespace.
    const std::size_t own_name = shorter.rfind("::");
    const bool is_plain = shorter.find('<') == std::string::npos && text_width(shorter) == shorter.size();
    if (shorter.size() > width && is_plain && own_name != std::string::npos &&
        shorter.size() - own_name + 6 <= width) {
        const std::size_t start = shorter.size() - (width - 3);
        const std::size_t scope = shorter.find("::", start - 2);
        return "..." + shorter.substr(scope < own_name ? scope + 2 : start);
    }
    return elide(shorter, width);
}

std::vector<std::string> shorten_names(std::span<const std::string> names, std::size_t width) {
    // Among hundreds of instances of one template, those next to a name in the alphabet are most like it.
    constexpr std::ptrdiff_t most_neighbours = 16;
    std::vector<std::string> shortened;
    std::map<std::string, std::set<std::string_view>> alike;
    for (const std::string& name : names) {
        shortened.push_back(shorten_name(name, width));
        alike[shortened.back()].insert(name);
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
        const std::set<std::string_view>& group = alike[shortened[index]];
        if (group.size() == 1 || shortened[index] == names[index]) continue;
        auto first = group.find(names[index]);
        auto last = first;
        std::ranges::advance(first, -most_neighbours, group.begin());
        std::ranges::advance(last, most_neighbours, group.end());
        shortened[index] = DistinctName{names[index], {first, last}}.shortened_to(width);
    }
    return shortened;
}

}  // namespace mpiprof

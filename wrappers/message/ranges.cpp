#include "wrappers/message/ranges.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

void sort_unique(std::vector<RankNumber>& numbers) {
    std::ranges::sort(numbers);
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

std::string format_range(RankNumber first, RankNumber last, std::size_t width = 0) {
    const auto padded = [&](RankNumber number) {
        const std::string digits = std::to_string(number);
        return std::string(width - std::min(width, digits.size()), '0') + digits;
    };
    return first == last ? padded(first) : padded(first) + '-' + padded(last);
}

std::string format_runs(std::vector<RankNumber> numbers, std::size_t width) {
    sort_unique(numbers);
    std::vector<std::string> runs;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
        runs.push_back(format_range(numbers[first], numbers[last], width));
    }
    return join(runs, ",");
}

/// A host name around its last number: "node", 7, ".site".
struct HostPattern {
    std::string prefix;
    std::string suffix;
    std::size_t width = 0;  ///< of the number where it has leading zeros

    bool operator<(const HostPattern& other) const {
        return std::tie(prefix, suffix, width) < std::tie(other.prefix, other.suffix, other.width);
    }
};

std::map<HostPattern, std::vector<RankNumber>> group_hosts(std::vector<std::string> hosts) {
    constexpr std::string_view digits = "0123456789";
    std::ranges::sort(hosts);  // node09 comes before node10, which then joins its pattern
    std::map<HostPattern, std::vector<RankNumber>> groups;
    for (const std::string& host : hosts) {
        const std::size_t end = host.find_last_of(digits) + 1;
        const std::size_t begin = end == 0 ? 0 : host.find_last_not_of(digits, end - 1) + 1;
        const auto number = parse_integer<RankNumber>(host.substr(begin, end - begin));
        if (!number) {
            groups[{.prefix = host, .width = SIZE_MAX}];
            continue;
        }
        HostPattern pattern{host.substr(0, begin), host.substr(end), end - begin};
        if ((host[begin] != '0' || pattern.width == 1) && !groups.contains(pattern)) pattern.width = 0;
        groups[pattern].push_back(*number);
    }
    return groups;
}

std::string cut_list(const std::string& list) {
    constexpr std::size_t longest = 48;
    const std::size_t comma = list.find(',', longest);
    return comma == std::string::npos ? list : list.substr(0, comma) + ",...";
}

}  // namespace

RankSelection RankSelection::parse(std::string_view list) {
    RankSelection selection;
    for (const std::string_view item : split(list, ',')) {
        const std::vector<std::string_view> ends = split(item, '-');
        const auto first = parse_integer<RankNumber>(ends.front());
        const auto last = parse_integer<RankNumber>(ends.back());
        if (ends.size() > 2 || !first || !last || *first > *last) {
            throw usage_error("'" + std::string{list} + "' is not a list of ranks",
                              "give numbers and ranges from low to high, as in --ranks=0,4-7");
        }
        selection.ranges_.push_back({*first, *last});
    }
    return selection;
}

bool RankSelection::contains(RankNumber rank) const {
    return is_all() ||
           std::ranges::any_of(ranges_, [&](Range r) { return r.first <= rank && rank <= r.last; });
}

std::optional<RankNumber> RankSelection::highest() const {
    if (is_all()) return std::nullopt;
    return std::ranges::max(ranges_, {}, &Range::last).last;
}

std::string RankSelection::text() const {
    std::vector<std::string> items;
    for (const Range range : ranges_) items.push_back(format_range(range.first, range.last));
    return join(items, ",");
}

std::string this_host() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

std::string format_ranks(std::vector<RankNumber> ranks) {
    return format_runs(std::move(ranks), 0);
}

std::string format_hosts(const std::vector<std::string>& hosts) {
    std::vector<std::string> names;
    for (const auto& [pattern, numbers] : group_hosts(hosts)) {
        const std::string runs = format_runs(numbers, pattern.width);
        const bool several = runs.find_first_of(",-") != std::string::npos;
        const std::string name = pattern.prefix + (several ? '[' + runs + ']' : runs) + pattern.suffix;
        if (!name.empty()) names.push_back(name);
    }
    return join(names, ",");
}

std::string name_ranks(std::vector<RankNumber> ranks, const std::vector<std::string>& hosts) {
    sort_unique(ranks);
    const std::string list = format_ranks(ranks);
    const std::string shown = cut_list(list);
    std::string text = (ranks.size() == 1 ? "rank " : "ranks ") + shown;
    if (shown != list) text += " [" + std::to_string(ranks.size()) + " in all]";
    const std::string places = cut_list(format_hosts(hosts));
    return places.empty() ? text : text + " (" + places + ")";
}

}  // namespace mpiprof

#include "resolver/import/rank_numbers.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// Linux gives ordinary processes no lower id.
constexpr RankNumber lowest_pid = 300;

/// Text and runs of digits in turn, starting and ending with text that may be empty.
std::vector<std::string_view> split_at_numbers(std::string_view path) {
    std::vector<std::string_view> pieces;
    while (!path.empty() || pieces.size() % 2 == 0) {
        const bool wants_text = pieces.size() % 2 == 0;
        pieces.push_back(path.substr(
            0, wants_text ? path.find_first_of(decimal_digits) : path.find_first_not_of(decimal_digits)));
        path.remove_prefix(pieces.back().size());
    }
    return pieces;
}

std::optional<std::vector<RankNumber>> column_as_ranks(
    const std::vector<NamedProcess>& processes, const std::vector<std::vector<std::string_view>>& pieces,
    std::size_t column) {
    std::vector<RankNumber> ranks;
    bool all_pids = true;
    for (std::size_t row = 0; row < pieces.size(); ++row) {
        const auto number = parse_integer<RankNumber>(pieces[row][column]);
        if (!number) return std::nullopt;
        ranks.push_back(*number);
        all_pids = all_pids && processes[row].pid == number;
    }
    const std::set<RankNumber> distinct{ranks.begin(), ranks.end()};
    if (all_pids || distinct.size() != ranks.size() || *distinct.begin() >= lowest_pid) return std::nullopt;
    return ranks;
}

}  // namespace

std::optional<RankNumber> marked_rank(std::string_view path) {
    std::optional<RankNumber> rank;
    const std::vector<std::string_view> pieces = split_at_numbers(path);
    for (std::size_t index = 1; index < pieces.size(); index += 2) {
        std::string_view before = pieces[index - 1];
        if (before.find_last_of("-_.=") + 1 == before.size() && !before.empty()) before.remove_suffix(1);
        std::string word;
        for (; !before.empty() && std::isalpha(static_cast<unsigned char>(before.back())) != 0;
             before.remove_suffix(1)) {
            word.insert(word.begin(), static_cast<char>(std::tolower(before.back())));
        }
        if (word == "rank" || word == "slurmid") rank = parse_integer<RankNumber>(pieces[index]);
    }
    return rank;
}

std::optional<std::vector<RankNumber>> ranks_by_position(const std::vector<NamedProcess>& processes) {
    if (processes.size() < 2) return std::nullopt;
    std::vector<std::vector<std::string_view>> pieces;
    for (const NamedProcess& process : processes) {
        pieces.push_back(split_at_numbers(process.path));
        if (pieces.back().size() != pieces.front().size()) return std::nullopt;
    }
    std::vector<std::vector<RankNumber>> choices;
    for (std::size_t column = 1; column < pieces.front().size(); column += 2) {
        auto ranks = column_as_ranks(processes, pieces, column);
        if (ranks && std::ranges::find(choices, *ranks) == choices.end())
            choices.push_back(std::move(*ranks));
    }
    // In "node1.0" and "node2.1", the ranks are the numbers that start at 0.
    if (choices.size() > 1)
        std::erase_if(choices, [](const auto& ranks) { return std::ranges::min(ranks) != 0; });
    if (choices.size() != 1) return std::nullopt;
    return choices.front();
}

std::string path_pattern(std::string_view path) {
    const std::vector<std::string_view> pieces = split_at_numbers(path);
    std::string pattern;
    for (std::size_t index = 0; index < pieces.size(); ++index)
        pattern += index % 2 == 0 ? pieces[index] : "0";
    return pattern;
}

bool precedes_naturally(std::string_view one, std::string_view other) {
    const std::vector<std::string_view> left = split_at_numbers(one);
    const std::vector<std::string_view> right = split_at_numbers(other);
    const auto [mine, theirs] = std::ranges::mismatch(left, right);
    if (mine == left.end() || theirs == right.end()) return theirs != right.end();
    const bool are_numbers = (mine - left.begin()) % 2 == 1;
    return are_numbers && mine->size() != theirs->size() ? mine->size() < theirs->size() : *mine < *theirs;
}

}  // namespace mpiprof

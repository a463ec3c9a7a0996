// Sets of ranks and hosts in the compact form that stays readable for thousands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

using RankNumber = std::uint32_t;

/// The ranks that a list such as "0,4-7" names.
class RankSelection {
public:
    /// Throws a usage Error that shows the right form.
    static RankSelection parse(std::string_view list);

    /// A selection that was not parsed from a list holds every rank.
    bool is_all() const { return ranges_.empty(); }
    bool contains(RankNumber rank) const;
    std::optional<RankNumber> highest() const;

    /// What parse reads; empty for all ranks.
    std::string text() const;

private:
    struct Range {
        RankNumber first;
        RankNumber last;
    };
    std::vector<Range> ranges_;
};

/// The name by which records and messages call the machine that this process runs on.
std::string this_host();

/// "0,4-7", whatever the order and repeats.
std::string format_ranks(std::vector<RankNumber> ranks);

/// "login,node[01-03,07]", whatever the order and repeats.
std::string format_hosts(const std::vector<std::string>& hosts);

/// "rank 2" or "ranks 2-3 (node2)", for a sentence. Long lists are cut short and counted.
std::string name_ranks(std::vector<RankNumber> ranks, const std::vector<std::string>& hosts = {});

}  // namespace mpiprof

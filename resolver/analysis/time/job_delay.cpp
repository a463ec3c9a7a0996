#include "resolver/analysis/time/job_delay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Origin = Origins::Origin;

bool is_system_file(std::string_view path) {
    return std::ranges::any_of(std::array{"/usr/include/", "/usr/lib", "/lib", "/usr/bin/"},
                               [path](const char* folder) { return path.starts_with(folder); });
}

/// Libraries for input and output, and those of the languages, only pass a request on.
bool is_users_code(const Analysis& analysis, const Frame& frame) {
    const Function& function = analysis.symbols.functions[frame.function];
    const std::string& module = analysis.profile.modules[function.module].path;
    const auto names = [file = base_name(module)](std::string_view stem) { return file.starts_with(stem); };
    const std::string source = source_path(analysis.symbols, frame.file);
    return !is_system_file(module) && !is_system_file(source) &&
           source.find("/include/c++/") == std::string::npos &&
           std::ranges::none_of(std::array<std::string_view, 6>{"libstdc++", "libc++", "libgfortran",
                                                                "libifcore", "libhdf5", "libnetcdf"},
                                names);
}

/// `stack` is innermost first. Where all code is the system's, its innermost part outside libc has to do.
std::optional<Origin> origin_of(const Analysis& analysis, const std::vector<LocationId>& stack) {
    std::optional<Origin> in_library;
    FunctionId callee;
    for (const LocationId location : stack) {
        if (!location) break;
        if (analysis.profile.modules[analysis.profile.locations[location].module].kind == ModuleKind::unknown)
            continue;
        for (const Frame& frame : analysis.symbols.locations[location].frames) {
            const bool is_program = analysis.summary.roles[frame.function] == Role::program;
            if (is_program && is_users_code(analysis, frame)) return Origin{frame, callee};
            if (is_program && !in_library) in_library = {frame, callee};
            callee = frame.function;
        }
    }
    return in_library;
}

/// As the source has it.
std::string callee_name(const Analysis& analysis, FunctionId callee) {
    const std::string& name = analysis.symbols.functions[callee].name;
    return analysis.summary.roles[callee] == Role::system ? std::string{plain_libc_name(name)} : name;
}

}  // namespace

std::optional<JobDelay> find_delay(const Analysis& analysis,
                                   const std::function<std::int64_t(const RankCost&)>& avoidable,
                                   Spent spent) {
    std::vector<std::pair<RankId, std::int64_t>> amounts;
    std::int64_t busiest_ns = 0;
    std::int64_t busiest_after_ns = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        if (!row.wall || !row.is_watched) continue;
        const std::int64_t ns = amounts.emplace_back(row.rank, avoidable(row)).second;
        const std::int64_t busy_ns = row.wall->outside_mpi() + (spent == Spent::inside_mpi ? ns : 0);
        busiest_ns = std::max(busiest_ns, busy_ns);
        busiest_after_ns = std::max(busiest_after_ns, busy_ns - ns);
    }
    if (amounts.empty()) return std::nullopt;
    const auto [worst, most_ns] =
        std::ranges::max(amounts, {}, [](const auto& amount) { return amount.second; });
    JobDelay delay{.lost_ns = busiest_ns - busiest_after_ns, .worst = worst, .all_ranks = amounts.size()};
    if (!is_worth_a_finding(delay.lost_ns, job_wall_ns(analysis)) || delay.lost_ns < most_ns / 4)
        return std::nullopt;
    for (const auto& [rank, ns] : amounts) {
        if (ns >= most_ns / 2) delay.ranks.push_back(analysis.profile.ranks[rank].number);
    }
    return delay;
}

std::vector<LocationId> locations_of(const Profile& profile, StackId stack) {
    std::vector<LocationId> locations;
    for (; stack; stack = profile.stacks[stack].caller) locations.push_back(profile.stacks[stack].location);
    return locations;
}

std::string describe_who(const JobDelay& delay) {
    return delay.ranks.size() == delay.all_ranks ? "" : " on " + name_ranks(delay.ranks);
}

void Origins::add(const std::vector<LocationId>& stack, std::int64_t ns) {
    total_ns_ += ns;
    const std::optional<Origin> origin = origin_of(analysis_, stack);
    if (!origin) return;
    Line& line = lines_[{origin->site.function, origin->site.line}];
    line.site = origin->site;
    line.ns += ns;
    line.ns_by_callee[origin->callee] += ns;
}

std::string Origins::describe_longest(std::string& function) const {
    const auto longest =
        std::ranges::max_element(lines_, {}, [](const auto& line) { return line.second.ns; });
    if (longest == lines_.end() || longest->second.ns < total_ns_ / 5) return "";
    const auto& [site, ns, ns_by_callee] = longest->second;
    const FunctionId callee =
        std::ranges::max_element(ns_by_callee, {}, [](const auto& one) { return one.second; })->first;
    const Symbols& symbols = analysis_.symbols;
    function = symbols.functions[site.function].name;
    const std::string source = short_source(symbols, site.file, site.line);
    const bool names_callee = callee && symbols.functions[callee].named_by != NamedBy::address;
    return fmt::format(
        "{} in {}{}{}",
        ns > total_ns_ / 10 * 9 ? ""
        : ns > total_ns_ / 2    ? ", most of it"
                                : ", much of it",
        shorten_name(marked_name(symbols, site.function), 60), source.empty() ? "" : " at " + source,
        names_callee ? ", which calls " + shorten_name(callee_name(analysis_, callee), 40) : "");
}

}  // namespace mpiprof

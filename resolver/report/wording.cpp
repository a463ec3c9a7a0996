#include "resolver/report/wording.hpp"

#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <map>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string describe_ranks(const Report& report) {
    std::vector<std::string> hosts;
    std::size_t measured = 0;
    for (const RankCost& row : report.summary.ranks) {
        hosts.push_back(report.profile.ranks[row.rank].host);
        measured += row.cost ? 1 : 0;
    }
    const std::size_t all = report.profile.ranks.size();
    const auto is_spawned = [](const Rank& rank) { return rank.spawned_by.has_value(); };
    const auto spawned = static_cast<std::size_t>(std::ranges::count_if(report.profile.ranks, is_spawned));
    const std::string ranks =
        count_of(all - spawned, "rank") + (spawned == 0 ? "" : " and " + count_of(spawned, "spawned rank"));
    const std::string some = measured == all || measured == 0 ? "" : std::to_string(measured) + " of ";
    const std::string places = elide(format_hosts(hosts), 40);
    return some + ranks + (places.empty() ? "" : " on " + places);
}

std::string describe_metric(const Report& report) {
    const Metric& metric = report.profile.metrics[report.summary.metric];
    const auto [total, samples] = report.summary.metrics[report.summary.metric];
    if (metric.unit == "samples") return count_of(samples, "sample");
    const std::string amount = metric.unit == "ns" || metric.unit == "bytes"
                                   ? format_cost(metric, static_cast<double>(total))
                                   : format_count(total);
    const std::string name =
        metric.unit == "instructions" ? "instructions (" + metric.name + ")" : metric.name;
    return amount + ' ' + name + (metric.sampled ? " in " + count_of(samples, "sample") : "");
}

}  // namespace

std::string_view name_of(NamedBy source) {
    switch (source) {
        case NamedBy::debuginfo: return "debuginfo";
        case NamedBy::symbols: return "symbols";
        case NamedBy::code_match: return "code-match";
        case NamedBy::profile: return "profile";
        case NamedBy::address: break;
    }
    return "address";
}

std::string_view name_of(RankData data) {
    switch (data) {
        case RankData::complete: return "complete";
        case RankData::partial: return "partial";
        case RankData::skipped: return "skipped";
        case RankData::missing: break;
    }
    return "missing";
}

std::string signal_name(int signal) {
    // glibc has sigabbrev_np only from 2.32, which many clusters lack.
    static const std::map<int, std::string_view> names{
        {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
        {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
        {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
        {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGPROF, "PROF"}, {SIGSYS, "SYS"}};
    const auto name = names.find(signal);
    return "SIG" + (name != names.end() ? std::string{name->second} : std::to_string(signal));
}

std::string trust_mark(const Symbols& symbols, FunctionId function) {
    const Function& named = symbols.functions[function];
    if (named.named_by == NamedBy::address) return "";
    if (named.named_by == NamedBy::profile && !symbols.misattributed) return "";
    std::vector<std::string> marks;
    if (named.named_by == NamedBy::code_match) marks.emplace_back(name_of(named.named_by));
    if (!symbols.modules[named.module].verified) marks.emplace_back("unverified");
    return join(marks, ",");
}

std::string source_path(const Symbols& symbols, SourceFileId file) {
    return file ? symbols.files[file].path : "";
}

std::string short_source(const Symbols& symbols, SourceFileId file, std::uint32_t line) {
    const std::string name{base_name(source_path(symbols, file))};
    return name.empty() || line == 0 ? name : name + ':' + std::to_string(line);
}

std::string short_module(const Profile& profile, ModuleId module) {
    const std::string& path = profile.modules[module].path;
    return path.empty() ? "[unknown]" : std::string{base_name(path)};
}

std::string format_cost(const Metric& metric, double cost) {
    if (metric.unit == "bytes")
        return (cost < 0 ? "-" : "") + format_size(static_cast<std::uint64_t>(std::abs(cost)));
    return metric.unit == "ns" ? format_duration(std::llround(cost)) : format_rounded(cost);
}

std::string format_cost(const Report& report, double cost) {
    return format_cost(report.summary.metric ? report.profile.metrics[report.summary.metric] : Metric{},
                       cost);
}

std::string format_share(const Report& report, Cost cost) {
    return format_percent(static_cast<double>(cost), static_cast<double>(report.summary.cost.total));
}

std::string describe_job(const Report& report) {
    const std::string& tool = report.profile.job.tool;
    return describe_ranks(report) + (tool.empty() || tool == "none" ? "" : ", under " + tool) +
           (report.summary.metric ? ": " + describe_metric(report) : "");
}

std::string marked_name(const Symbols& symbols, FunctionId function) {
    const std::string mark = trust_mark(symbols, function);
    return symbols.functions[function].name + (mark.empty() ? "" : " [" + mark + ']');
}

std::string describe_imbalance(const Report& report, const Imbalance& imbalance) {
    std::string text = fmt::format("rank {} computes {:.1f} times the mean",
                                   report.profile.ranks[imbalance.rank].number, imbalance.ratio);
    if (imbalance.waiting_call.empty()) return text;
    text += "; the others wait for it in " + imbalance.waiting_call;
    if (!imbalance.waiting_site) return text;
    const auto [function, file, line] = *imbalance.waiting_site;
    if (file) return text + " at " + short_source(report.symbols, file, line);
    return text + ", called from " + shorten_name(report.symbols.functions[function].name, 60);
}

}  // namespace mpiprof

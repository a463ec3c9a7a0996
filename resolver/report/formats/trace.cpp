// The Trace Event format, which Perfetto and speedscope read. Each rank is a process with one track of calls,
// and with counters for its memory, its traffic and its regions.
#include <fmt/format.h>

#include <map>
#include <utility>

#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// Whole microseconds add up exactly, so no call sticks out of its caller.
std::int64_t microseconds(std::int64_t ns) {
    return ns / 1000;
}

class TraceWriter {
public:
    explicit TraceWriter(const Report& report) : report_{report} {}

    void add(const Rank& rank, const RankTrace& trace) {
        // Viewers take process 0 for the kernel's.
        const std::string track = fmt::format(R"("pid":{0},"tid":{0})", std::uint64_t{rank.number} + 1);
        const std::string name = "rank " + std::to_string(rank.number);
        add_fact(track, "process_name", {{"name", rank.host.empty() ? name : name + " on " + rank.host}});
        add_fact(track, "process_sort_index", {{"sort_index", rank.number}});
        add_fact(track, "thread_name", {{"name", report_.view.metric.value_or("samples")}});
        for (const auto& [function, start_ns, end_ns] : trace.spans) {
            const std::int64_t length = microseconds(end_ns) - microseconds(start_ns);
            if (length == 0) continue;
            add_event(fmt::format(R"("ph":"X",{},"ts":{},"dur":{},"name":{})", track, microseconds(start_ns),
                                  length, quoted_name(function)));
        }
        for (const Track& quantity : trace.tracks) add_counter(track, quantity, trace.edges_ns);
        const std::vector<std::int64_t>& edges = trace.edges_ns;
        slice_ns_ = edges.size() > 3 ? edges[2] - edges[1] : edges[1] - edges[0];
    }

    std::string finish() && {
        const Json about{{"command", report_.title},
                         {"profile", report_.subtitle},
                         {"resolution", "The calls within each slice of " + format_duration(slice_ns_) +
                                            " are sorted by their cost, and not by their time."}};
        return R"({"displayTimeUnit":"ms","otherData":)" + format_json(about, -1) + R"(,"traceEvents":[)" +
               events_ + "\n]}\n";
    }

private:
    void add_event(std::string_view members) {
        events_.append(events_.empty() ? "\n{" : ",\n{").append(members).append(1, '}');
    }

    void add_fact(const std::string& track, std::string_view name, const Json& arguments) {
        add_event(
            fmt::format(R"("ph":"M",{},"name":"{}","args":{})", track, name, format_json(arguments, -1)));
    }

    /// An amount becomes a rate.
    void add_counter(const std::string& track, const Track& quantity,
                     const std::vector<std::int64_t>& edges_ns) {
        const bool is_region = quantity.kind == Track::Kind::region;
        const bool is_level = quantity.kind == Track::Kind::level;
        const std::string name = format_json((is_region ? "region " : "") + quantity.label, -1);
        const std::string unit = is_region ? "%"
                                           : std::string{quantity.unit == Unit::bytes ? "bytes" : "count"} +
                                                 (is_level ? "" : "/s");
        double last = -1;
        for (std::size_t slice = 0; slice <= quantity.sum.size(); ++slice) {
            double value = 0;
            if (slice < quantity.sum.size()) {
                const auto length_ns = static_cast<double>(edges_ns[slice + 1] - edges_ns[slice]);
                value = static_cast<double>(quantity.sum[slice]) *
                        (is_level ? 1 : (is_region ? 100 : 1e9) / length_ns);
            }
            if (std::exchange(last, value) == value) continue;
            add_event(fmt::format(R"("ph":"C",{},"ts":{},"name":{},"args":{{"{}":{:.1f}}})", track,
                                  microseconds(edges_ns[slice]), name, unit, value));
        }
    }

    const std::string& quoted_name(FunctionId function) {
        std::string& name = names_[function];
        if (name.empty())
            name = format_json(function ? marked_name(*report_.symbols, function) : cut_stacks_name, -1);
        return name;
    }

    const Report& report_;
    std::string events_;
    std::map<FunctionId, std::string> names_;
    std::int64_t slice_ns_ = 0;
};

}  // namespace

std::string trace_report(Report& report, const OutputOptions& /*options*/) {
    TraceWriter writer{report};
    report.trace_ranks(
        [&](RankId id, const RankTrace& trace) { writer.add(report.profile->ranks[id], trace); });
    return std::move(writer).finish();
}

}  // namespace mpiprof

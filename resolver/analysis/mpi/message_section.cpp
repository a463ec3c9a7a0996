#include "resolver/analysis/mpi/message_section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "resolver/analysis/losses.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {
namespace {

using SiteEntry = const SiteSums::value_type*;

/// The page is one file, which must not grow with the square of the ranks.
constexpr std::size_t most_pairs_on_page = 1000;

std::int64_t bytes_moved(const MpiTraffic& traffic) {
    return traffic.bytes_sent + traffic.bytes_received;
}

/// "up to 8 B"
std::string describe_size_class(std::size_t number) {
    const auto largest = [](std::size_t of) {
        return format_size(static_cast<std::uint64_t>(largest_of_size_class(of)));
    };
    if (number == 0) return "empty";
    return number + 1 == size_classes ? "over " + largest(number - 1) : "up to " + largest(number);
}

std::size_t commonest_size_class(const MpiTraffic& traffic, std::size_t classes = size_classes) {
    return static_cast<std::size_t>(std::max_element(traffic.sizes.begin(), traffic.sizes.begin() + classes) -
                                    traffic.sizes.begin());
}

std::vector<std::size_t> largest_pairs(const std::vector<RankPair>& pairs, std::size_t most) {
    std::vector<std::size_t> rows(pairs.size());
    std::iota(rows.begin(), rows.end(), 0);
    const auto last = rows.begin() + static_cast<std::ptrdiff_t>(std::min(most, rows.size()));
    std::partial_sort(rows.begin(), last, rows.end(), [&](std::size_t one, std::size_t other) {
        return std::pair{pairs[other].total.bytes, one} < std::pair{pairs[one].total.bytes, other};
    });
    rows.erase(last, rows.end());
    return rows;
}

DataTable pair_table(const Analysis& analysis, const std::string& key,
                     const std::shared_ptr<const std::vector<RankPair>>& pairs, const std::string& caption) {
    DataTable table{.key = key, .size = pairs->size()};
    const auto add = [&](const Column& column, auto get) {
        table.add_column(column, [pairs, get](std::size_t row) { return std::invoke(get, (*pairs)[row]); });
    };
    add({"from", "from", Unit::rank}, &RankPair::from);
    add({"to", "to", Unit::id}, &RankPair::to);
    add({"count", "messages", Unit::count}, [](const RankPair& pair) { return pair.total.count; });
    add({"bytes", "bytes", Unit::bytes}, [](const RankPair& pair) { return pair.total.bytes; });
    add({"", "mean size", Unit::bytes},
        [](const RankPair& pair) { return pair.total.bytes / pair.total.count; });
    table.caption = caption;
    table.usual_rows = analysis.view.explore ? 8 : 20;
    table.noun = "pair";
    table.widget = analysis.view.shows(Grouping::peer) && !pairs->empty() ? Widget::table : Widget::hidden;
    if (table.widget == Widget::table)
        table.chosen_rows = largest_pairs(*pairs, analysis.view.explore ? most_pairs_on_page : pairs->size());
    return table;
}

/// All pairs, with neighbouring ranks joined into so few groups that the page can draw them.
DataTable message_matrix(const Analysis& analysis, const std::vector<RankPair>& pairs) {
    constexpr RankNumber most_groups = 64;
    if (!analysis.view.explore || analysis.summary.ranks.size() < 2)
        return {.in_json = false, .widget = Widget::hidden};
    RankNumber last = 0;
    for (const RankPair& pair : pairs) last = std::max({last, pair.from, pair.to});
    const RankNumber width = last / most_groups + 1;

    std::map<std::pair<RankNumber, RankNumber>, MessageTotal> totals;
    for (const RankPair& pair : pairs) {
        MessageTotal& total = totals[{pair.from / width, pair.to / width}];
        total.count += pair.total.count;
        total.bytes += pair.total.bytes;
    }
    std::vector<RankPair> cells;
    for (const auto& [groups, total] : totals) cells.push_back({groups.first, groups.second, total});
    const auto name = [=](RankNumber group) {
        const RankNumber first = group * width;
        const RankNumber end = std::min(first + width - 1, last);
        return first == end ? std::to_string(first) : fmt::format("{}-{}", first, end);
    };
    TableOf<RankPair> table{"", std::move(cells)};
    table.add({"", "from"}, [=](const RankPair& cell) { return name(cell.from); });
    table.add({"", "to"}, [=](const RankPair& cell) { return name(cell.to); });
    table.add({"", "bytes", Unit::bytes}, [](const RankPair& cell) { return cell.total.bytes; });
    table.add({"", "messages", Unit::count}, [](const RankPair& cell) { return cell.total.count; });
    table.in_json = false;
    table.widget = Widget::matrix;
    table.caption = "Who sends to whom";
    return table;
}

std::vector<SiteEntry> sites_with_messages(const MessageSums& sums) {
    std::vector<SiteEntry> rows;
    for (const SiteSums* const sites : {&sums.sites, &sums.thread_sites}) {
        for (const auto& entry : *sites) {
            if (entry.second.traffic.messages() > 0) rows.push_back(&entry);
        }
    }
    std::ranges::stable_sort(rows, std::greater{},
                             [](SiteEntry row) { return bytes_moved(row->second.traffic); });
    return rows;
}

DataTable traffic_table(const Analysis& analysis, const std::shared_ptr<const MessageSums>& sums) {
    TableOf<SiteEntry> table{"message_sites", sites_with_messages(*sums)};
    table.add({"bytes_sent", "sent", Unit::bytes},
              [sums](SiteEntry row) { return row->second.traffic.bytes_sent; });
    table.add({"bytes_received", "received", Unit::bytes},
              [](SiteEntry row) { return row->second.traffic.bytes_received; });
    table.add({"count", "messages", Unit::count},
              [](SiteEntry row) { return row->second.traffic.messages(); });
    table.add({.label = "usual size", .dispensable = 1},
              [](SiteEntry row) { return describe_size_class(commonest_size_class(row->second.traffic)); });
    table.add({.key = "ranks",
               .label = "ranks",
               .unit = Unit::count,
               .meaning = "How many make the call",
               .dispensable = 2},
              [](SiteEntry row) { return row->second.ranks; });
    table.add(
        {.label = "max/mean",
         .unit = Unit::ratio,
         .meaning = "The bytes of the rank that moves most, against the mean of those that make the call",
         .dispensable = 3},
        [](SiteEntry row) {
            const CallerSpread& bytes = row->second.bytes;
            const double mean = static_cast<double>(bytes.sum) / static_cast<double>(row->second.ranks);
            return mean > 0 ? Json(static_cast<double>(bytes.max) / mean) : Json();
        });
    table.add({"name", "MPI call"}, [](SiteEntry row) { return row->first.call; });
    add_site_columns(table, analysis, table.of_row([](SiteEntry row) { return row->first.caller; }));
    table.caption = "Bytes by call site, with collectives";
    table.in_json = false;
    table.usual_rows = 12;
    table.noun = "call site";
    table.widget = analysis.view.shows(Grouping::peer) && table.size != 0 ? Widget::table : Widget::hidden;
    return table;
}

DataTable size_table(const Analysis& analysis, const MessageSums& sums) {
    MpiTraffic all;
    for (const SiteEntry site : sites_with_messages(sums)) all += site->second.traffic;
    std::vector<std::size_t> classes;
    for (std::size_t number = 0; number < size_classes; ++number) {
        if (all.sizes[number] > 0) classes.push_back(number);
    }
    TableOf<std::size_t> table{"message_sizes", classes};
    table.add({"size", "size"}, describe_size_class);
    table.add({"count", "messages", Unit::count}, [all](std::size_t number) { return all.sizes[number]; });
    table.add({"", "share", Unit::share, "", static_cast<double>(all.messages())},
              [all](std::size_t number) { return all.sizes[number]; });
    table.caption = "Sizes of all sends, receives and collectives";
    table.in_json = false;
    table.widget = analysis.view.shows(Grouping::peer) && table.size != 0 ? Widget::table : Widget::hidden;
    return table;
}

/// The job lasts as long as its busiest rank, so the small messages of a rank that has time to spare cost
/// nothing.
std::int64_t time_lost_to_small_messages(const std::vector<RankSmallTime>& ranks) {
    std::int64_t with_ns = 0;
    std::int64_t without_ns = 0;
    for (const auto& [rank, outside_ns, small_ns] : ranks) {
        with_ns = std::max(with_ns, outside_ns + small_ns);
        without_ns = std::max(without_ns, outside_ns);
    }
    return with_ns - without_ns;
}

std::string remedy_for_small(const std::string& call) {
    const std::optional<MpiFunction> function = MpiSymbol::parse(call).value_or(MpiSymbol{}).function();
    const MpiKind kind = function ? kind_of(*function) : MpiKind::other;
    if (kind == MpiKind::all_reduce || kind == MpiKind::reduce)
        return "Combine them: reduce an array of several values in one call, or reduce less often.";
    if (kind >= MpiKind::barrier)
        return "Combine them: pass several values in one call, or call it less often.";
    return "Combine them: pack the values for each neighbour into one buffer, and send that once.";
}

std::optional<Finding> find_small_messages(const Analysis& analysis, const MessageSums& sums,
                                           const SiteCallers& callers) {
    constexpr std::int64_t fewest_messages = 1000;  // of a rank; fewer cannot be combined to much effect
    const std::int64_t lost_ns = time_lost_to_small_messages(sums.small_times);
    const std::int64_t wall_ns = job_wall_ns(analysis);
    if (!is_worth_a_finding(lost_ns, wall_ns)) return std::nullopt;

    // A wait has the time of its messages, but only the call that starts them is a place to look at.
    const auto weight = [&](const SiteSums::value_type& entry) {
        const auto& [site, sum] = entry;
        return small_messages_of(sum.traffic) >= fewest_messages * sum.ranks
                   ? small_transfer_ns(analysis, site, sum)
                   : -1;
    };
    const auto worst = std::ranges::max_element(sums.sites, {}, weight);
    if (worst == sums.sites.end() || weight(*worst) < 0) return std::nullopt;
    const auto& [site, sum] = *worst;
    const std::int64_t calls = std::min(sum.calls, small_messages_of(sum.traffic));
    const std::size_t usual_size = commonest_size_class(sum.traffic, size_class(largest_small_message) + 1);
    const std::int64_t messages = site.call.starts_with("MPI_Start") ? small_messages_of(sum.traffic) : calls;

    Finding finding{.kind = "small-messages", .lost_ns = lost_ns};
    finding.problem.what = fmt::format(
        "{} to many small messages. {} passes {} of them on each of {}, most of them {}. The time goes into the "
        "number of messages, not into their bytes.",
        describe_loss(lost_ns, wall_ns), describe_site(analysis.symbols, callers, site),
        format_count(messages / sum.ranks), count_of(static_cast<std::uint64_t>(sum.ranks), "rank"),
        usual_size == 0 ? "empty" : "of " + describe_size_class(usual_size));
    finding.problem.remedy = remedy_for_small(site.call);
    if (site.caller) finding.function = analysis.symbols.functions[site.caller->function].name;
    for (const RankSmallTime& time : sums.small_times) {
        if (time.small_ns >= lost_ns / 2) finding.ranks.push_back(time.rank);
    }
    return finding;
}

void explain_gaps(Section& section, const Analysis& analysis, const MessageSums& sums) {
    const auto note = [&](const std::string& text) { section.blocks.emplace_back(Note{text}); };
    if (!sums.with_unknown_abi.empty()) {
        note(
            "On " + name_ranks(sums.with_unknown_abi) +
            ", MPI calls have times only, without bytes, peers and waits: the MPI library has none of the binary "
            "interfaces that mpiprof knows (those of Open MPI, MPICH and MPI 5). To get them, run with an MPI that has.");
    } else if (!sums.is_measured && analysis.view.by == Grouping::peer) {
        note(
            "These inputs hold no messages. mpiprof measures them when it runs an MPI program under the tools "
            "sample, perf, pprof and py-spy, unless --no-mpi-timing is given.");
    } else if (sums.messages.empty() && analysis.view.by == Grouping::peer) {
        note("The chosen ranks sent no point-to-point messages.");
    }
    if (!sums.partly_read.empty()) {
        section.warnings.push_back(
            {.what = name_ranks(sums.partly_read) + ": some messages are missing from the bytes and peers",
             .cause =
                 "a rank had over 16,384 peers or open requests, or over 4,096 communicators and windows",
             .remedy =
                 "the times are complete; if the program has that many by mistake, free each when it is done"});
    }
}

}  // namespace

void add_messages(Section& section, const Analysis& analysis, const std::shared_ptr<const MessageSums>& sums,
                  const SiteCallers& callers) {
    explain_gaps(section, analysis, *sums);
    DataTable messages = pair_table(analysis, "messages", {sums, &sums->messages}, "Point-to-point messages");
    DataTable one_sided =
        pair_table(analysis, "one_sided", {sums, &sums->one_sided}, "Data moved by one-sided calls");
    messages.is_main = analysis.view.by == Grouping::peer;
    messages.in_json = one_sided.in_json = sums->is_measured;
    if (!sums->is_measured) section.fields = {{"messages", nullptr}, {"one_sided", nullptr}};
    for (DataTable table : {message_matrix(analysis, sums->messages), messages, one_sided,
                            traffic_table(analysis, sums), size_table(analysis, *sums)}) {
        table.card = "Messages";
        section.blocks.emplace_back(std::move(table));
    }
    if (const std::optional<Finding> finding = find_small_messages(analysis, *sums, callers))
        section.findings.push_back(*finding);
}

void add_site_columns(DataTable& table, const Analysis& analysis,
                      const std::function<std::optional<Frame>(std::size_t row)>& caller) {
    const Symbols& symbols = analysis.symbols;
    const auto add = [&](const Column& column, auto get) {
        table.add_column(column, [caller, get](std::size_t row) {
            const std::optional<Frame> frame = caller(row);
            return frame ? get(*frame) : "";
        });
    };
    add({"caller", "called from", Unit::function},
        [&](const Frame& frame) { return symbols.functions[frame.function].name; });
    add({"source", "source", Unit::text},
        [&](const Frame& frame) { return short_source(symbols, frame.file, frame.line); });
    add({"mark", "mark"}, [&](const Frame& frame) { return trust_mark(symbols, frame.function); });
}

Json size_records(const MpiTraffic& traffic) {
    Json records = Json::array();
    for (std::size_t number = 0; number < size_classes; ++number) {
        if (traffic.sizes[number] == 0) continue;
        const Json largest = number + 1 < size_classes ? Json(largest_of_size_class(number)) : Json();
        records.push_back({{"max_bytes", largest}, {"count", traffic.sizes[number]}});
    }
    return records;
}

}  // namespace mpiprof

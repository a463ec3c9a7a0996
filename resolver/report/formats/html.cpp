// The report for a browser: one file with the page's sources and the sections as data, which needs no server
// and no network. It is pruned so that it stays small at any number of ranks.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "resolver/parallel/parallel_for.hpp"
#include "resolver/report/formats/page_blocks.hpp"
#include "resolver/report/formats/page_slices.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_findings_on_page = 20;
constexpr std::size_t most_outliers_in_detail = 8;

constexpr PageLimits job_limits{.rows = 1000, .lines = 3000, .frames = 5000, .slice_values = 100'000};
constexpr PageLimits rank_limits{.rows = 300, .lines = 500, .frames = 1500, .slice_values = 12'000};

/// Beyond this, the limits are halved, but only twice: the tables with a row for each rank are never cut.
constexpr std::size_t most_page_bytes = 9'500'000;
constexpr std::size_t largest_page_divisor = 4;

/// All that the page shows of the job, or of one rank.
struct PageScope {
    Report report;
    std::optional<Timeline> timeline;
    std::vector<Section> sliced;
    Report wall;  ///< with the metric wall-time, and only the sections of code
    std::vector<Section> sliced_wall;
};

bool shows_code(const Section& section) {
    return section.key == "stacks" || section.key == "functions";
}

PageScope scope_of(Report report) {
    PageScope scope;
    if (report.timeline) scope.timeline = report.timeline();
    if (report.sliced_sections) scope.sliced = report.sliced_sections();
    if (report.has_wall_time) {
        View view = report.view;
        view.metric = "wall-time";
        scope.wall = report.with_view(view);
        std::erase_if(scope.wall.sections, std::not_fn(shows_code));
        if (scope.wall.sliced_sections) scope.sliced_wall = scope.wall.sliced_sections();
    }
    scope.report = std::move(report);
    return scope;
}

/// Those that stand for all, and those that a finding or the timeline singles out.
std::vector<RankNumber> ranks_with_details(const PageScope& job) {
    const Report& report = job.report;
    if (report.ranks.size() < 2) return {};
    std::vector<RankNumber> outliers;
    for (const Finding* finding : report.findings()) {
        if (finding->ranks.size() <= 2) std::ranges::copy(finding->ranks, std::back_inserter(outliers));
    }
    if (job.timeline) {
        for (const Lane& lane : job.timeline->lanes) {
            if (lane.is_outlier) outliers.push_back(lane.ranks.front());
        }
    }
    std::set<RankNumber> chosen;
    for (const RankNumber rank : first_rows(outliers, most_outliers_in_detail)) {
        if (report.view.ranks.contains(rank)) chosen.insert(rank);
    }
    for (const RankId id : report.ranks_in_detail) chosen.insert(report.profile->ranks[id].number);
    return {chosen.begin(), chosen.end()};
}

std::map<RankNumber, PageScope> scopes_of_ranks(const PageScope& job) {
    const std::vector<RankNumber> numbers = ranks_with_details(job);
    std::map<RankNumber, PageScope> scopes;
    for (const RankNumber number : numbers) scopes[number];
    parallel_for(numbers.size(), job.report.jobs, [&](std::size_t i) {
        View view = job.report.view;
        view.ranks = RankSelection::parse(std::to_string(numbers[i]));
        scopes.at(numbers[i]) = scope_of(job.report.with_view(view));
    });
    return scopes;
}

std::string metric_of(const Report& report) {
    const auto job = std::ranges::find(report.sections, "job", &Section::key);
    const Json metric = job == report.sections.end() ? Json() : job->fields.value("metric", Json());
    return metric.is_string() ? printable(metric.get<std::string>()) : "";
}

class PageDocument {
public:
    PageDocument(const PageScope& job, const std::map<RankNumber, PageScope>& ranks, std::size_t divisor)
        : job_{job}, ranks_{ranks}, divisor_{divisor} {}

    Json make() {
        page_.limits = job_limits.divided_by(divisor_);
        Json document = findings();
        document["job"] = scope_record(job_);
        const std::string cuts =
            page_.cuts.empty() ? "" : "To stay small, this page keeps " + join(page_.cuts, ", ") + ". ";
        page_.limits = rank_limits.divided_by(divisor_);
        document["ranks"] = rank_records();
        document["pruned"] = cuts + what_ranks_lack();
        document["title"] =
            report_.title.empty() ? "Profile" : elide(printable(report_.title), longest_page_text);
        document["window"] = printable(report_.window);
        document["metric"] = metric_of(report_);
        document["sources"] = page_.sources(report_);
        document["texts"] = page_.texts();
        return document;
    }

private:
    Json findings() {
        const std::vector<const Finding*> found = report_.findings();
        Json list = Json::array();
        for (const Finding* finding : first_rows(found, most_findings_on_page))
            list.push_back(finding_record(*finding));
        if (found.size() > list.size())
            page_.cuts.push_back(fmt::format("{} of {}", list.size(), count_of(found.size(), "finding")));
        for (const Problem& warning : report_.other_warnings())
            list.push_back(finding_record({.problem = warning}));
        return {{"findings", std::move(list)},
                {"withoutFindings", found.empty() ? report_.without_findings : ""}};
    }

    Json finding_record(const Finding& finding) {
        return {{"kind", finding.kind},
                {"what", printable_lines(finding.problem.what)},
                {"cause", printable_lines(finding.problem.cause)},
                {"remedy", printable_lines(finding.problem.remedy)},
                {"isFailure", finding.is_failure},
                {"lost", or_null(finding.lost_ns)},
                {"ranks", format_ranks(finding.ranks)},
                {"function", shorten_name(printable(finding.function), longest_page_text)},
                {"window", or_null(finding.window_ns)},
                {"blocks", page_.blocks(finding.evidence)}};
    }

    Json scope_record(const PageScope& scope) {
        Json record{{"subtitle", printable(scope.report.subtitle)},
                    {"timeline", scope.timeline ? page_timeline(*scope.timeline) : Json()},
                    {"costs", cost_record(scope.report, scope.sliced)},
                    {"wall", nullptr}};
        // The limits are the same, and need not be told twice.
        const std::size_t cuts = page_.cuts.size();
        if (!scope.wall.sections.empty()) record["wall"] = cost_record(scope.wall, scope.sliced_wall);
        page_.cuts.resize(cuts);
        return record;
    }

    Json cost_record(const Report& report, std::span<const Section> sliced) {
        return {{"sections", section_records(report.sections)},
                {"sliced", section_records(sliced)},
                {"wholeBySlice", whole_by_slice(sliced)}};
    }

    Json section_records(std::span<const Section> sections) {
        Json list = Json::array();
        for (const Section& section : sections) {
            list.push_back({{"key", section.key},
                            {"title", section.title},
                            {"opens", section.opens_report},
                            {"blocks", page_.blocks(section.blocks)}});
        }
        return list;
    }

    Json rank_records() {
        Json list = Json::array();
        for (const RankId id : report_.ranks) {
            const Rank& rank = report_.profile->ranks[id];
            Json& made = list.emplace_back(Json{{"number", rank.number},
                                                {"host", printable(rank.host)},
                                                {"data", name_of(rank.data)},
                                                {"spawned", rank.spawned_by.has_value()}});
            if (const auto own = ranks_.find(rank.number); own != ranks_.end())
                made["own"] = scope_record(own->second);
        }
        return list;
    }

    std::string what_ranks_lack() const {
        if (report_.ranks.size() < 2) return "";
        std::string text =
            fmt::format("A single rank shows at most {} functions, {} lines and {} frames or calls.",
                        page_.limits.rows, page_.limits.lines, page_.limits.frames);
        if (ranks_.size() == report_.ranks.size()) return text;
        std::vector<RankNumber> numbers;
        for (const auto& [number, scope] : ranks_) numbers.push_back(number);
        return text + " Only ranks " + format_ranks(numbers) +
               " have them: the outliers, and a choice from the slowest to the fastest. The others were pruned, "
               "and appear only in the timeline and the tables of ranks.";
    }

    const PageScope& job_;
    const Report& report_ = job_.report;
    const std::map<RankNumber, PageScope>& ranks_;
    std::size_t divisor_;
    PageBlocks page_;
};

std::string page_around(const Json& document) {
    constexpr std::string_view page =
#include "page_source.inc"
        ;
    constexpr std::string_view slot = "%DATA%";
    const std::size_t place = page.find(slot);

    std::string html{page.substr(0, place)};
    for (const char c : format_json(document, -1)) {
        // With no "<" left, no name can end the script element or open a comment.
        if (c == '<') {
            html += "\\u003c";
        } else {
            html += c;
        }
    }
    return html += page.substr(place + slot.size());
}

}  // namespace

std::string html_report(Report& report, const OutputOptions& /*options*/) {
    report.add_further_sections();
    const PageScope job = scope_of(report);
    const std::map<RankNumber, PageScope> ranks = scopes_of_ranks(job);
    for (std::size_t divisor = 1;; divisor *= 2) {
        std::string html = page_around(PageDocument{job, ranks, divisor}.make());
        if (html.size() <= most_page_bytes || divisor == largest_page_divisor) return html;
    }
}

}  // namespace mpiprof

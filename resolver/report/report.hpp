// This folder writes reports, and analyses nothing. A report is a list of sections (section.hpp) about one
// view of the measurements. Each file in formats/ writes it in one format; page/ holds the page's sources.
#pragma once

#include <array>
#include <span>

#include "resolver/report/layout.hpp"
#include "resolver/report/section.hpp"
#include "resolver/report/timeline.hpp"
#include "resolver/report/view.hpp"

namespace mpiprof {

struct SourceText {
    std::vector<std::string> lines;  ///< line 1 first, printable, with tabs expanded
    std::string remark;              ///< why there is no text, or why it may not be what was compiled
};

struct Report {
    std::string title;
    std::string subtitle;
    std::vector<Section> sections;
    std::string window;  ///< says which part of the run the report is limited to; empty for the whole
    std::string without_findings;  ///< is said if there are none; empty where that would prove nothing

    /// The sections that a terminal leaves out. They take time, so they are made when a format asks.
    std::function<std::vector<Section>()> further_sections;

    // The rest belongs to the report of a profile. `profile` keeps alive all that its tables refer to.
    std::shared_ptr<const Profile> profile;
    const Symbols* symbols = nullptr;
    View view;
    unsigned jobs = 0;
    std::vector<RankId> ranks;            ///< those of the view
    std::vector<RankId> ranks_in_detail;  ///< a few that stand for all, if each cannot have its own report
    std::function<Report(const View& other)> with_view;
    bool has_wall_time = false;  ///< whether with_view also takes the metric wall-time, in place of this one
    std::function<SourceText(FunctionId function, const std::string& path)> read_source;

    // These read all slices of the view's ranks. They are unset where the measurements have no times.
    std::function<Timeline()> timeline;

    /// The call tree, the functions and the lines, with the columns that can follow a window.
    std::function<std::vector<Section>()> sliced_sections;

    /// Calls `visit` for each of the view's ranks. With very many, it joins slices.
    std::function<void(const std::function<void(RankId, const RankTrace&)>& visit)> trace_ranks;

    void add_further_sections();

    /// Failures first, and then by the time that they cost.
    std::vector<const Finding*> findings() const;
    std::vector<Problem> warnings() const;

    /// Those that no finding repeats.
    std::vector<Problem> other_warnings() const;

    std::vector<const DataTable*> tables() const;

    /// Throws a usage Error where there is none with that key. An empty key takes the main table.
    const DataTable& table(std::string_view key);
};

struct OutputOptions {
    TextStyle style;
    std::optional<std::size_t> top;  ///< rows for each list; 0 is all, and unset the format's own default
    bool verbose = false;
    std::string table;  ///< for CSV; empty for the report's main table
};

std::string text_report(Report& report, const OutputOptions& options);
std::string json_report(Report& report, const OutputOptions& options);
std::string csv_report(Report& report, const OutputOptions& options);
std::string html_report(Report& report, const OutputOptions& options);
std::string folded_report(Report& report, const OutputOptions& options);
std::string pprof_report(Report& report, const OutputOptions& options);
std::string callgrind_report(Report& report, const OutputOptions& options);
std::string trace_report(Report& report, const OutputOptions& options);

struct ReportFormat {
    std::string_view name;
    std::string (*write)(Report& report, const OutputOptions& options);
    bool folds = false;         ///< by default; the formats for programs keep every function
    bool for_terminal = false;  ///< its reader sees the warnings in it
    bool is_binary = false;
    bool has_one_table = false;
    bool has_any_table = false;  ///< it writes what the view asks for, and not one shape of its own
    void (*adjust)(View& view) = [](View&) {};  ///< asks for what the format always needs
};

/// The first is the default.
inline constexpr std::array report_formats{
    ReportFormat{
        .name = "text", .write = text_report, .folds = true, .for_terminal = true, .has_any_table = true},
    ReportFormat{.name = "json", .write = json_report, .has_any_table = true},
    ReportFormat{.name = "csv", .write = csv_report, .has_one_table = true, .has_any_table = true},
    ReportFormat{.name = "html",
                 .write = html_report,
                 .folds = true,
                 .adjust = [](View& view) { view.explore = true; }},
    ReportFormat{.name = "folded", .write = folded_report, .adjust = [](View& view) { view.tree = true; }},
    ReportFormat{.name = "pprof", .write = pprof_report, .is_binary = true},
    ReportFormat{.name = "callgrind", .write = callgrind_report},
    ReportFormat{.name = "trace",
                 .write = trace_report,
                 .folds = true,
                 .adjust = [](View& view) { view.traces = true; }},
};

/// A gzipped profile.proto with a sample type for each metric. It carries its names, so pprof needs no
/// binaries. Samples are labelled with their rank, host and thread. The format has no call arcs, so such a
/// profile gives its self costs. A viewer opens with the metric `shown`, or else with the first.
std::string pprof_profile(const Profile& profile, const Symbols& symbols, std::span<const RankId> ranks,
                          const std::optional<std::string>& shown = {});

}  // namespace mpiprof

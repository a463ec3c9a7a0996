// The time in which the ranks' main threads used files or were blocked: the bytes, the files, and the
// findings.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/time/io_findings.hpp"
#include "resolver/import/run/watch_kinds.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_listed_files = 10;

struct FileRow {
    std::string path;
    std::int64_t wall_ns = 0;
    std::vector<RankNumber> ranks;
};

/// Of all chosen ranks that were watched.
struct JobFiles {
    std::optional<FileTraffic> traffic;
    std::int64_t longest_io_ns = 0;  ///< with MPI-IO, whose bytes count too
    std::vector<FileRow> files;      ///< the longest first
    std::vector<RankNumber> hidden_ranks;
};

JobFiles add_up_files(const Analysis& analysis) {
    JobFiles job;
    std::map<std::string, FileRow> files;
    const bool has_mpi_io = uses_mpi_io(analysis.summary);
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        const std::optional<WatchRecord> watch = watch_of(rank);
        if (!watch || !row.wall) continue;
        job.longest_io_ns = std::max(job.longest_io_ns, row.wall->io + (has_mpi_io ? mpi_io_ns(rank) : 0));
        if (watch->was_forbidden && is_worth_a_finding(row.wall->io + row.wall->blocked, row.wall->total()))
            job.hidden_ranks.push_back(rank.number);
        if (watch->traffic) {
            const FileTraffic sum = job.traffic.value_or(FileTraffic{});
            job.traffic = {sum.read_bytes + watch->traffic->read_bytes,
                           sum.written_bytes + watch->traffic->written_bytes};
        }
        for (const FileTime& file : watch->files) {
            if (file.ns < row.wall->total() / 1000) break;
            files[file.path].wall_ns += file.ns;
            files[file.path].ranks.push_back(rank.number);
        }
    }
    for (auto& [path, file] : files) job.files.push_back({path, file.wall_ns, std::move(file.ranks)});
    std::ranges::stable_sort(job.files, std::greater{}, &FileRow::wall_ns);
    job.files.resize(std::min(job.files.size(), most_listed_files));
    return job;
}

/// Of all ranks together.
std::optional<std::int64_t> bytes_per_second(const JobFiles& job) {
    const std::int64_t ns = job.longest_io_ns;
    if (!job.traffic || ns < 10'000'000) return std::nullopt;
    return portion_of(job.traffic->read_bytes + job.traffic->written_bytes, 1'000'000'000, ns);
}

std::string size_text(std::int64_t bytes) {
    return format_size(static_cast<std::uint64_t>(bytes));
}

std::string short_file(const std::string& path) {
    return printable(base_name(path));
}

/// "1.2 GiB written and 3 MiB read, at 120 MiB/s; the longest in ckpt.0 (2.4 s) and ckpt.1 (2.3 s)"
std::string describe_traffic(const JobFiles& job, std::optional<std::int64_t> rate) {
    std::vector<std::string> clauses;
    if (job.traffic) {
        clauses.push_back(fmt::format("{} written and {} read{}", size_text(job.traffic->written_bytes),
                                      size_text(job.traffic->read_bytes),
                                      rate > 0 ? ", at " + size_text(rate.value_or(0)) + "/s" : ""));
    }
    std::vector<std::string> names;
    for (const FileRow& file : first_rows(job.files, 2))
        names.push_back(short_file(file.path) + " (" +
                        format_duration(file.wall_ns / std::ssize(file.ranks)) + ")");
    if (!names.empty()) clauses.push_back(join(names, " and ") + " took longest");
    return join(clauses, "; ");
}

DataTable file_table(const Analysis& analysis, const JobFiles& job) {
    TableOf<FileRow> table{"files", job.files};
    table.add({"wall_ns", "time", Unit::nanoseconds, "Summed over the ranks"}, &FileRow::wall_ns);
    table.add({"path", "file", Unit::text}, &FileRow::path);
    table.add({"ranks", "ranks", Unit::ranks}, &FileRow::ranks);
    table.widget = analysis.view.explore && !job.files.empty() ? Widget::table : Widget::hidden;
    return table;
}

Problem hidden_waits(const std::vector<RankNumber>& ranks) {
    return {
        .what = "the kernel did not show where " + name_ranks(ranks) +
                " waited, so I/O and blocked time have no call sites. "
                "Their sum is right, but a wait for a file server may count as blocked",
        .cause =
            "kernel.yama.ptrace_scope is 2 or 3, or the program is setuid or has made itself not dumpable",
        .remedy =
            "ask the administrator for ptrace_scope 1, or run a copy of the program that is not setuid"};
}

}  // namespace

Section io_section(const Analysis& analysis) {
    const JobFiles job = add_up_files(analysis);
    const std::optional<std::int64_t> rate = bytes_per_second(job);
    Section section{.key = "io", .title = "Files"};
    section.fields["io"] = job.traffic ? Json{{"read_bytes", job.traffic->read_bytes},
                                              {"written_bytes", job.traffic->written_bytes},
                                              {"bytes_per_second", or_null(rate)}}
                                       : Json();
    const std::string traffic = describe_traffic(job, rate);
    const bool is_shown =
        analysis.view.shows(Grouping::function) && job.longest_io_ns > job_wall_ns(analysis) / 100;
    if (is_shown && !traffic.empty()) section.blocks.emplace_back(Note{.text = traffic, .label = "Files"});
    section.blocks.emplace_back(file_table(analysis, job));
    if (!job.hidden_ranks.empty()) section.warnings.push_back(hidden_waits(job.hidden_ranks));
    section.findings = find_io_and_blocking(analysis);
    return section;
}

}  // namespace mpiprof

#include <sys/random.h>

#include "launcher/job/job.hpp"
#include "launcher/job/job_options.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/programs.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

RankSelection selected_ranks(const JobLine& given) {
    const auto list = given.options.value("ranks");
    if (!list) return {};
    RankSelection ranks = RankSelection::parse(*list);
    const auto size = given.line.has_launcher() ? stated_size(given.line) : std::nullopt;
    if (size && ranks.highest() >= size) {
        throw usage_error("--ranks names rank " + std::to_string(ranks.highest().value_or(0)) +
                              ", but the job has " + count_of(*size, "rank"),
                          "ranks count from 0 to " + std::to_string(*size - 1));
    }
    return ranks;
}

/// What this host lacks, a node may have. Then only the ranks can tell.
std::vector<std::filesystem::path> locate_programs(LaunchLine& line, bool only_this_host) {
    std::vector<std::filesystem::path> programs;
    for (LineSection& section : line.sections) {
        if (const auto file = locate_program(line, section)) {
            programs.push_back(*file);
        } else if (only_this_host) {
            throw missing_program(line, section);
        }
    }
    return programs;
}

std::optional<Problem> data_rate_note(const Job& job) {
    const auto allocated = Environment::current().get("SLURM_NTASKS");
    const RankNumber size =
        stated_size(job.line).value_or(parse_integer<RankNumber>(allocated.value_or("")).value_or(0));
    if (size <= large_job_ranks) return std::nullopt;
    RankNumber profiled = 0;
    for (RankNumber rank = 0; rank < size; ++rank) profiled += job.plan.ranks.contains(rank) ? 1U : 0U;
    const std::uint64_t rate = expected_bytes_per_minute(job.plan.tool) * profiled;
    if (rate == 0) return std::nullopt;
    return Problem{.what = "profiling " + count_of(profiled, "rank") + " writes about " + format_size(rate) +
                           " a minute, with one busy thread each",
                   .remedy = "--ranks=LIST profiles fewer, and --max-size=SIZE bounds each"};
}

}  // namespace

std::string random_run_id() {
    std::uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) throw Error{{.what = "the kernel gives no random numbers"}};
    return format_hex(bits).substr(2);
}

Job plan_job(const JobLine& given) {
    const Options& options = given.options;
    // Not in one initializer: GCC 12 destroys a nested aggregate twice when a later member throws.
    Job job{.line = given.line, .quiet = options.has("quiet"), .verbose = options.has("verbose")};
    job.plan.run_id = random_run_id();
    job.plan.launched = given.line.has_launcher();
    job.plan.rank_variables = rank_variables(given.line);
    job.plan.ranks = selected_ranks(given);
    job.plan.tool = tool_plan(options);
    job.output = options.value("output");
    job.remote_prefix = remote_prefix(options);
    job.repetitions = options.number("repeat", 1, most_repetitions).value_or(1);
    if (job.quiet && job.verbose)
        throw usage_error("--quiet and --verbose contradict each other", "give one");
    if (job.output == "") throw usage_error("--output is empty", "name a new or empty folder");

    LoaderChoice loader = choose_loader_plan(options, line_variables(job.line));
    job.plan.loader = std::move(loader.plan);
    job.notes = std::move(loader.notes);
    job.programs = locate_programs(job.line, !may_use_other_hosts(job.line, Environment::current()));
    if (const auto note = data_rate_note(job)) job.notes.push_back(*note);
    return job;
}

}  // namespace mpiprof

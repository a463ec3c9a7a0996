#include "launcher/hosts/gather.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view retry_opening = "to try again: ";

}  // namespace

std::size_t gather_again(const std::filesystem::path& run, const Route& route) {
    RunRecord record = read_run_record(run);
    const Gathering gathering = gather_ranks(run, record, route);
    if (gathering.uninstalled) throw Error{*gathering.uninstalled};
    if (gathering.failure) throw Error{*gathering.failure};
    if (const auto failure = gather_objects(run, route)) throw Error{*failure};

    const auto is_void = [](const Problem& warning) { return warning.remedy.starts_with(retry_opening); };
    if (std::erase_if(record.warnings, is_void) > 0) write_run_record(run, record);
    return gathering.ranks;
}

std::string retry_remedy(const std::filesystem::path& run, const Route& route) {
    std::vector<std::string> words{"mpiprof", "gather"};
    if (route.remote_prefix) words.push_back("--remote-prefix=" + *route.remote_prefix);
    words.push_back(run);
    std::string remedy = std::string{retry_opening} + shell_line(words);
    if (route.line.dialect == &slurm()) {
        remedy += "\nin another allocation, add the job's nodes: " + shell_line(words) + " srun -w NODES";
    }
    return remedy;
}

}  // namespace mpiprof

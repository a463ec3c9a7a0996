#include "resolver/import/loads/census_inputs.hpp"

#include <algorithm>

#include "resolver/import/inputs.hpp"
#include "resolver/import/mapped_modules.hpp"
#include "resolver/import/profile_file.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

void warn_of_unknown_hosts(const LibraryCensus& census, std::vector<Problem>& warnings) {
    Ranks ranks;
    for (const auto& [rank, host] : census.hosts) {
        if (host.empty()) ranks.push_back(rank);
    }
    if (ranks.empty()) return;
    warnings.push_back(
        {.what = name_ranks(ranks) + ": start.txt is missing or damaged, so the host is unknown",
         .remedy = "if the run was copied, copy it again; if it is starting, look again later"});
}

LibraryCensus census_of_files(const std::vector<RankFiles>& ranks, std::vector<Problem>& warnings) {
    LibraryCensus census;
    for (const RankFiles& files : ranks) {
        try {
            const MappedModules mapped = list_mapped_modules(files);
            add_mapped_modules(census, mapped.rank, mapped.host, mapped.modules);
            for (const Problem& warning : mapped.warnings) {
                if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
            }
        } catch (const Error& error) {
            warnings.push_back(error.problem());
        }
    }
    return census;
}

}  // namespace

bool is_recording(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::status(path, ignored);
    if (!is_regular_file(status)) return is_directory(status);
    try {
        const ProfileFile file{path, ProfileFile::Extent::start};
        const std::string_view start = as_text(file.bytes());
        const bool is_executable =
            (status.permissions() & std::filesystem::perms::owner_exec) != std::filesystem::perms::none;
        return file.format() != nullptr ||
               !(is_executable || start.starts_with("\177ELF") || start.starts_with("#!"));
    } catch (const Error&) {
        return (status.permissions() & std::filesystem::perms::owner_exec) == std::filesystem::perms::none;
    }
}

LibraryCensus read_census_of(const std::vector<std::string>& names, std::vector<Problem>& warnings) {
    const Inputs inputs = find_inputs(names);
    if (!inputs.runs.empty()) {
        if (inputs.runs.size() > 1 || !inputs.ranks.empty()) {
            throw usage_error("libs reads one run at a time",
                              "mpiprof libs " + shell_quote(inputs.runs.front()));
        }
        warnings = read_run_record(inputs.runs.front()).warnings;
        LibraryCensus census = read_census(inputs.runs.front());
        warn_of_unknown_hosts(census, warnings);
        return census;
    }
    LibraryCensus census = census_of_files(inputs.ranks, warnings);
    if (census.hosts.empty() && !warnings.empty()) throw Error{warnings.front()};
    warnings.insert(warnings.end(), inputs.warnings.begin(), inputs.warnings.end());
    return census;
}

std::vector<LibraryCensus> read_each_census(const std::string& name) {
    const Inputs inputs = find_inputs({name});
    std::vector<LibraryCensus> censuses;
    for (const std::string& run : inputs.runs) censuses.push_back(read_census(run));
    if (inputs.ranks.empty()) return censuses;
    std::vector<Problem> flaws;
    LibraryCensus& census = censuses.emplace_back(census_of_files(inputs.ranks, flaws));
    for (Problem& flaw : flaws) census.damage.emplace_back(std::move(flaw), Ranks{});
    return censuses;
}

}  // namespace mpiprof

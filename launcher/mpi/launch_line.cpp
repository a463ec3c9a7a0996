#include "launcher/mpi/launch_line.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "wrappers/message/numbers.hpp"
#include "wrappers/plan/literal_words.hpp"

namespace mpiprof {
namespace {

using Words = std::vector<std::string>;

/// `command_of` gives the words that follow a section's options.
template <class CommandOf>
Words assemble(const LaunchLine& line, Names left_out, CommandOf command_of) {
    Words words;
    for (const Section& section : line.sections) {
        if (line.has_launcher()) words.push_back(words.empty() ? line.launcher : ":");
        for (const LauncherOption& option : section.options) {
            if (!left_out.contains(option.name)) std::ranges::copy(option.words, std::back_inserter(words));
        }
        std::ranges::copy(command_of(section), std::back_inserter(words));
    }
    return words;
}

bool names_host_file(std::string_view text) {
    return text.find("hostfile") != std::string_view::npos || text.find("file=") != std::string_view::npos;
}

}  // namespace

const LauncherOption* Section::find(Names names) const {
    const auto option = std::find_if(options.rbegin(), options.rend(), [names](const LauncherOption& each) {
        return names.contains(each.name);
    });
    return option == options.rend() ? nullptr : &*option;
}

Words plain_words(const LaunchLine& line) {
    return assemble(line, {}, [](const Section& section) { return section.command; });
}

Words wrapped_words(const LaunchLine& line, Arguments wrapper) {
    return assemble(line, {}, [wrapper](const Section& section) {
        Words words{wrapper.begin(), wrapper.end()};
        std::ranges::transform(section.command, std::back_inserter(words), disguise_word);
        return words;
    });
}

Words errand_words(const LaunchLine& line, Arguments command) {
    const Names streams = line.has_launcher() ? line.dialect->streams : Names{};
    return assemble(line, streams, [command](const Section&) { return command; });
}

std::optional<RankNumber> stated_size(const LaunchLine& line) {
    if (!line.has_launcher()) return 1;
    RankNumber size = 0;
    for (const Section& section : line.sections) {
        const LauncherOption* option = section.find(line.dialect->rank_counts);
        const auto count =
            option != nullptr ? parse_integer<RankNumber>(option->values.front()) : std::nullopt;
        if (count.value_or(0) == 0) return std::nullopt;
        size += count.value_or(0);
    }
    return size;
}

std::vector<LineVariable> line_variables(const LaunchLine& line, const Section& section) {
    std::vector<LineVariable> variables;
    for (const LauncherOption& option : section.options) {
        std::ranges::copy(line.dialect->variables(option), std::back_inserter(variables));
    }
    return variables;
}

bool may_use_other_hosts(const LaunchLine& line, const Environment& environment) {
    if (!line.has_launcher()) return false;
    if (line.dialect == &slurm() || line.dialect == &standard_mpiexec()) return true;
    const auto places_ranks = [&line](const LauncherOption& option) {
        return option.name.empty() || line.dialect->hosts.contains(option.name) ||
               std::ranges::any_of(option.values, names_host_file);
    };
    const auto has_hosts = [&](const Section& section) {
        return std::ranges::any_of(section.options, places_ranks);
    };
    constexpr std::array host_lists{"SLURM_JOB_ID",
                                    "PBS_NODEFILE",
                                    "LSB_JOBID",
                                    "PE_HOSTFILE",
                                    "HYDRA_HOST_FILE",
                                    "I_MPI_HYDRA_HOST_FILE",
                                    "OMPI_MCA_orte_default_hostfile",
                                    "PRTE_MCA_prte_default_hostfile"};
    return std::ranges::any_of(line.sections, has_hosts) ||
           std::ranges::any_of(host_lists,
                               [&](const char* name) { return environment.get(name).has_value(); });
}

}  // namespace mpiprof

#include "launcher/dialects/launch_line.hpp"

#include <algorithm>
#include <iterator>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {
namespace {

using Words = std::vector<std::string>;

/// Inside a job of Slurm, PBS, LSF or Grid Engine, every launcher uses the hosts of that job.
constexpr Names batch_job_variables{"SLURM_JOB_ID PBS_NODEFILE LSB_JOBID PE_HOSTFILE"};

/// `command_of` gives the words that follow a section's options.
template <class CommandOf>
Words assemble(const LaunchLine& line, Names left_out, CommandOf command_of) {
    Words words;
    for (const LineSection& section : line.sections) {
        if (line.has_launcher()) words.push_back(words.empty() ? line.launcher : ":");
        for (const LauncherOption& option : section.options) {
            if (!left_out.contains(option.name)) std::ranges::copy(option.words, std::back_inserter(words));
        }
        std::ranges::copy(command_of(section), std::back_inserter(words));
    }
    return words;
}

/// One of mpiprof's own commands, written so that it reaches the nodes as it is.
Words own_command(const LaunchLine& line, Arguments command) {
    Words words{command.begin(), command.end()};
    if (!line.has_launcher()) return words;
    if (line.dialect->shell_reads_command) std::ranges::transform(words, words.begin(), shell_quote);
    if (!line.dialect->end_of_options.empty()) words.emplace(words.begin(), line.dialect->end_of_options);
    return words;
}

bool names_host_file(std::string_view text) {
    return text.find("hostfile") != std::string_view::npos || text.find("file=") != std::string_view::npos;
}

}  // namespace

const LauncherOption* LineSection::find(Names names) const {
    const auto option = std::find_if(options.rbegin(), options.rend(), [names](const LauncherOption& each) {
        return names.contains(each.name);
    });
    return option == options.rend() ? nullptr : &*option;
}

Words plain_words(const LaunchLine& line) {
    return assemble(line, {}, [](const LineSection& section) {
        Words words = section.command;
        const auto is_unread = [](const LauncherOption& option) { return option.name.empty(); };
        if (std::ranges::any_of(section.options, is_unread)) words.insert(words.begin(), "--");
        return words;
    });
}

Words wrapped_words(const LaunchLine& line, Arguments wrapper) {
    return assemble(line, {}, [&](const LineSection& section) {
        Words words = own_command(line, wrapper);
        std::ranges::transform(section.command, std::back_inserter(words), escape_argument);
        return words;
    });
}

Words agent_words(const LaunchLine& line, Arguments command) {
    if (!line.has_launcher()) return {command.begin(), command.end()};
    Words words = assemble(line, line.dialect->only_for_job,
                           [&](const LineSection&) { return own_command(line, command); });
    if (!line.dialect->agent_option.empty()) words.emplace(words.begin() + 1, line.dialect->agent_option);
    return words;
}

std::optional<RankNumber> stated_size(const LaunchLine& line) {
    if (!line.has_launcher()) return 1;
    RankNumber size = 0;
    for (const LineSection& section : line.sections) {
        const LauncherOption* option = section.find(line.dialect->rank_counts);
        const auto count =
            option != nullptr ? parse_integer<RankNumber>(option->values.front()) : std::nullopt;
        if (count.value_or(0) == 0) return std::nullopt;
        size += count.value_or(0);
    }
    return size;
}

std::optional<RankNumber> expected_size(const LaunchLine& line, const Environment& environment) {
    const auto stated = stated_size(line);
    return stated ? stated : parse_integer<RankNumber>(environment.get("SLURM_NTASKS").value_or(""));
}

std::vector<LineVariable> line_variables(const LaunchLine& line) {
    std::vector<LineVariable> variables;
    for (const LineSection& section : line.sections) {
        for (const LauncherOption& option : section.options) {
            std::ranges::copy(line.dialect->variables(option), std::back_inserter(variables));
        }
    }
    return variables;
}

std::vector<std::string> rank_variables(const LaunchLine& line) {
    return line.has_launcher() ? line.dialect->rank_variables.all() : Words{};
}

std::string key_variable(const LaunchLine& line) {
    return std::string{(line.has_launcher() ? *line.dialect : Dialect{}).key_variable};
}

void let_through(LaunchLine& line, const std::string& variable) {
    if (!line.has_launcher() || line.dialect->let_through == nullptr) return;
    for (LineSection& section : line.sections) {
        for (LauncherOption& option : section.options) line.dialect->let_through(option, variable);
    }
}

bool may_use_other_hosts(const LaunchLine& line, const Environment& environment) {
    if (!line.has_launcher()) return false;
    if (line.dialect->finds_hosts_itself) return true;
    const auto places_ranks = [&line](const LauncherOption& option) {
        return option.name.empty() || line.dialect->hosts.contains(option.name) ||
               std::ranges::any_of(option.values, names_host_file);
    };
    const auto has_hosts = [&](const LineSection& section) {
        return std::ranges::any_of(section.options, places_ranks);
    };
    const auto is_set = [&](const std::string& name) { return environment.get(name).has_value(); };
    return std::ranges::any_of(line.sections, has_hosts) ||
           std::ranges::any_of(batch_job_variables.all(), is_set) ||
           std::ranges::any_of(line.dialect->host_file_variables.all(), is_set);
}

}  // namespace mpiprof

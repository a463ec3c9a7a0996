#include "wrappers/container/container_line.hpp"

#include <algorithm>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view running_subcommands = "exec run shell test";
constexpr std::string_view other_subcommands =
    "build cache capability checkpoint config delete help inspect instance key keyserver oci overlay plugin "
    "pull push registry remote run-help search sif sign verify version";

constexpr std::string_view valued_global_options = "-c --config";
constexpr std::string_view valued_options =
    "-B -H -S -W -o -s --add-caps --app --apply-cgroups --authfile --bind --blkio-weight "
    "--blkio-weight-device --cdi-dirs --cpu-shares --cpus --cpuset-cpus --cpuset-mems --cwd --data --device "
    "--dns --docker-host --docker-password --docker-username --drop-caps --env --env-file --fusemount --home "
    "--hostname --memory --memory-reservation --memory-swap --mount --netns-path --network --network-args "
    "--no-mount --overlay --pem-path --pids-limit --pwd --runscript-timeout --scratch --security --shell "
    "--tmpdir --workdir";

/// An option that keeps mpiprof out, and the end of the name of the variable that stands for it.
struct ClosingOption {
    std::string_view names;
    std::string_view variable;
    std::string_view cause;
    std::string_view remedy;
};

constexpr std::array<ClosingOption, 2> closing_options{{
    {"--writable -w", "WRITABLE", "with --writable, the image has no place to mount mpiprof's folders",
     "use --writable-tmpfs or --overlay in its place"},
    {"--sharens", "SHARENS", "with --sharens, the ranks join a container that is already running",
     "leave out --sharens"},
}};

/// Adds the options that start at `place`, and returns the place behind them.
std::size_t read_options(std::span<const std::string> words, std::size_t place, std::string_view valued,
                         std::vector<std::string>& options) {
    for (; place < words.size() && words[place].starts_with('-') && words[place] != "--"; ++place) {
        const std::string& word = words[place];
        if (word.starts_with("--")) {
            options.push_back(word.substr(0, word.find('=')));
            if (lists(valued, " ", word)) ++place;
            continue;
        }
        for (std::size_t letter = 1; letter < word.size(); ++letter) {
            options.push_back({'-', word[letter]});
            if (!lists(valued, " ", options.back())) continue;
            if (letter + 1 == word.size()) ++place;
            break;
        }
    }
    return std::min(place, words.size());
}

bool is_switched_on(const Environment& environment, std::string_view variable) {
    return std::ranges::any_of(std::array{"APPTAINER_", "SINGULARITY_"}, [&](const char* prefix) {
        return lists("1 t T true True TRUE", " ",
                     environment.get(prefix + std::string{variable}).value_or(""));
    });
}

}  // namespace

std::optional<ContainerLine> read_container_line(std::span<const std::string> words) {
    std::vector<std::string> global_options;
    const std::size_t subcommand = read_options(words, 1, valued_global_options, global_options);
    if (subcommand == words.size()) return std::nullopt;
    if (lists(other_subcommands, " ", words[subcommand])) return ContainerLine{};
    if (!lists(running_subcommands, " ", words[subcommand])) return std::nullopt;

    ContainerLine line;
    line.options_end = read_options(words, subcommand + 1, valued_options, line.options);
    std::span<const std::string> operands = words.subspan(line.options_end);
    if (!operands.empty() && operands.front() == "--") operands = operands.subspan(1);
    if (!operands.empty()) line.image = operands.front();
    if (operands.size() > 1 && words[subcommand] == "exec") line.program = operands[1];
    return line;
}

std::optional<ContainerLine> container_line_of(std::span<const std::string> command) {
    return is_container_runtime(base_name(command.front())) ? read_container_line(command) : std::nullopt;
}

std::string program_behind(std::span<const std::string> command) {
    const ContainerLine line = container_line_of(command).value_or(ContainerLine{});
    if (!line.program.empty()) return line.program;
    const std::string image = line.image.substr(0, line.image.find_last_not_of('/') + 1);
    return image.empty() ? command.front() : image;
}

std::optional<Obstacle> find_obstacle(const ContainerLine& line, const Environment& environment) {
    if (line.image.starts_with("instance://")) {
        return Obstacle{"an instance is already running, and nothing can be mounted in it",
                        "name the image in place of the instance"};
    }
    if (environment.get(container_variable)) {
        return Obstacle{"it is started from another container", "start it from the host"};
    }
    for (const ClosingOption& closing : closing_options) {
        const auto is_closing = [&](const std::string& option) { return lists(closing.names, " ", option); };
        if (std::ranges::any_of(line.options, is_closing) || is_switched_on(environment, closing.variable))
            return Obstacle{std::string{closing.cause}, std::string{closing.remedy}};
    }
    return std::nullopt;
}

std::vector<std::string> mount_options(const std::string& source, const std::string& target) {
    // --bind has no quoting, and Singularity knows --mount only since version 3.9.
    if ((source + target).find_first_of(",:\\") == std::string::npos)
        return {"--bind", source + ':' + target};
    const auto quoted = [](const std::string& field) {
        std::string text;
        for (const char c : field) text.append(c == '"' ? 2 : 1, c);
        return '"' + text + '"';
    };
    return {"--mount", "type=bind," + quoted("source=" + source) + ',' + quoted("destination=" + target)};
}

}  // namespace mpiprof

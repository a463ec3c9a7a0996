#include "launcher/dialects/dialect.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {

constexpr Dialect dialects::standard_mpiexec{
    .title = "an mpiexec that mpiprof does not know",
    .matches_version = [](std::string_view) { return true; },
    .with_one_value = {"n np soft host arch wdir path file configfile"},
    .rank_counts = {"n np"},
    .hosts = {"host"},
    .program_files = {"configfile"},
    .directories = {"wdir"},
    .search_paths = {"path"},
    .finds_hosts_itself = true,
    .read_option = read_tabled_option,
    .variables = [](const LauncherOption&) { return std::vector<LineVariable>{}; }};

namespace {

/// The first that matches wins. Intel's version text may mention Hydra too.
constexpr std::array dialect_table{&dialects::intel_hydra, &dialects::hydra,           &dialects::pals,
                                   &dialects::open_mpi_5,  &dialects::open_mpi_4,      &dialects::mpirun_rsh,
                                   &dialects::slurm,       &dialects::standard_mpiexec};

constexpr Names unsupported_launchers{"aprun flux ibrun jsrun lrun"};

template <class Matches>
const Dialect* find_dialect(const Matches& matches) {
    const auto found =
        std::ranges::find_if(dialect_table, [&](const Dialect* dialect) { return matches(*dialect); });
    return found != dialect_table.end() ? *found : nullptr;
}

bool has_command(const Dialect& dialect, std::string_view path) {
    const std::string_view name = base_name(path);
    return std::ranges::any_of(dialect.commands.all(), [name](const std::string& stem) {
        return name.starts_with(stem) && (name.size() == stem.size() ||
                                          std::isalpha(static_cast<unsigned char>(name[stem.size()])) == 0);
    });
}

}  // namespace

std::vector<std::string> Names::all() const {
    if (text.empty()) return {};
    const std::vector<std::string_view> names = split(text, ' ');
    return {names.begin(), names.end()};
}

bool Names::contains(std::string_view name) const {
    return !name.empty() && std::ranges::count(split(text, ' '), name) > 0;
}

std::optional<std::size_t> Dialect::count_values(std::string_view option) const {
    if (switches.contains(option)) return 0;
    if (with_one_value.contains(option)) return 1;
    if (with_two_values.contains(option)) return 2;
    return std::nullopt;
}

std::span<const Dialect* const> all_dialects() {
    return dialect_table;
}

bool is_launcher_name(std::string_view path) {
    return find_dialect([path](const Dialect& dialect) { return has_command(dialect, path); }) != nullptr;
}

bool is_unsupported_launcher(std::string_view path) {
    return unsupported_launchers.contains(base_name(path));
}

std::string default_launcher() {
    return find_on_path("mpirun") || !find_on_path("mpiexec") ? "mpirun" : "mpiexec";
}

const Dialect* dialect_of_name(std::string_view path) {
    return find_dialect([path](const Dialect& dialect) {
        return dialect.matches_version == nullptr && has_command(dialect, path);
    });
}

const Dialect* dialect_of_link_target(std::string_view path) {
    std::error_code broken_link;
    const std::string target =
        std::filesystem::canonical(find_on_path(std::string{path}).value_or(""), broken_link).filename();
    return find_dialect(
        [&](const Dialect& dialect) { return !target.empty() && dialect.link_target == target; });
}

const Dialect& dialect_of_version(std::string_view text) {
    return *find_dialect([text](const Dialect& dialect) {
        return dialect.matches_version != nullptr && dialect.matches_version(text);
    });
}

const Dialect& dialect_of_rank_variable(std::string_view variable) {
    const Dialect* const found = find_dialect(
        [variable](const Dialect& dialect) { return dialect.rank_variables.contains(variable); });
    return found != nullptr ? *found : dialects::standard_mpiexec;
}

std::optional<LauncherOption> read_tabled_option(const Dialect& dialect, Arguments words) {
    const std::string& word = words.front();
    const std::size_t start = word.starts_with("--") ? 2 : 1;
    const std::size_t equals = word.find('=');
    LauncherOption option{.name = word.substr(start, equals - start), .words = {word}};
    const auto count = dialect.count_values(option.name);
    if (!count) return std::nullopt;
    if (equals != std::string::npos) option.values.push_back(word.substr(equals + 1));
    while (option.values.size() < *count) {
        if (option.words.size() == words.size()) {
            throw usage_error(word + " needs " + count_of(*count, "value"),
                              "give each of the launcher's options its values, and then name the program");
        }
        option.values.push_back(words[option.words.size()]);
        option.words.push_back(option.values.back());
    }
    return option;
}

LineVariable parse_line_variable(std::string_view text) {
    const std::size_t equals = text.find('=');
    LineVariable variable{.name = std::string{text.substr(0, equals)}};
    if (equals != std::string_view::npos) variable.value = text.substr(equals + 1);
    return variable;
}

std::vector<LineVariable> parse_line_variables(std::string_view list, char separator) {
    std::vector<LineVariable> variables;
    for (const std::string_view entry : split(list, separator))
        variables.push_back(parse_line_variable(entry));
    return variables;
}

}  // namespace mpiprof

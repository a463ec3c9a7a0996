#include "launcher/dialects/dialect.hpp"

#include <algorithm>
#include <cctype>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool is_named(std::string_view path, std::string_view stem) {
    const std::string_view name = base_name(path);
    return name.starts_with(stem) &&
           (name.size() == stem.size() || std::isalpha(static_cast<unsigned char>(name[stem.size()])) == 0);
}

std::optional<std::size_t> count_values(const Dialect& dialect, std::string_view name) {
    if (dialect.switches.contains(name)) return 0;
    if (dialect.with_one_value.contains(name)) return 1;
    if (dialect.with_two_values.contains(name)) return 2;
    return std::nullopt;
}

}  // namespace

bool Names::contains(std::string_view name) const {
    const std::vector<std::string_view> names = split(text, ' ');
    return !name.empty() && std::ranges::find(names, name) != names.end();
}

const Dialect& standard_mpiexec() {
    static constexpr Dialect dialect{
        .title = "an mpiexec that mpiprof does not know",
        .with_one_value = {"n np soft host arch wdir path file configfile"},
        .rank_counts = {"n np"},
        .hosts = {"host"},
        .program_files = {"configfile"},
        .directories = {"wdir"},
        .search_paths = {"path"},
        .finds_hosts_itself = true,
        .read_option = read_tabled_option,
        .variables = [](const LauncherOption&) { return std::vector<LineVariable>{}; }};
    return dialect;
}

bool is_launcher_name(std::string_view path) {
    return is_named(path, "mpirun") || is_named(path, "mpiexec") || is_named(path, "orterun") ||
           is_named(path, "prterun") || dialect_of_name(path) != nullptr;
}

const Dialect* dialect_of_name(std::string_view path) {
    if (is_named(path, "srun")) return &slurm();
    return is_named(path, "mpirun_rsh") ? &mpirun_rsh() : nullptr;
}

const Dialect& dialect_of_version(std::string_view text) {
    const auto mentions = [text](std::string_view part) { return text.find(part) != std::string_view::npos; };
    if (mentions("Intel(R) MPI")) return intel_hydra();
    if (mentions("HYDRA")) return hydra();
    if (mentions("mpiexec version ")) return pals();
    if (mentions("(PRRTE)")) return open_mpi_5();
    for (const std::string_view product : {"(Open MPI) ", "(OpenRTE) ", "(IBM Spectrum MPI) "}) {
        if (!mentions(product)) continue;
        const std::string_view version = text.substr(text.find(product) + product.size());
        const int major = parse_integer<int>(version.substr(0, version.find('.'))).value_or(0);
        return major >= 5 && product == "(Open MPI) " ? open_mpi_5() : open_mpi_4();
    }
    return standard_mpiexec();
}

std::optional<LauncherOption> read_tabled_option(const Dialect& dialect, Arguments words) {
    const std::string& word = words.front();
    const std::size_t start = word.starts_with("--") ? 2 : 1;
    const std::size_t equals = word.find('=');
    LauncherOption option{.name = word.substr(start, equals - start), .words = {word}};
    const auto count = count_values(dialect, option.name);
    if (!count) return std::nullopt;
    if (equals != std::string::npos) option.values.push_back(word.substr(equals + 1));
    while (option.values.size() < *count) {
        if (option.words.size() == words.size()) {
            throw usage_error(word + " needs " + count_of(*count, "value"),
                              "give the launcher's options in full, and then the program");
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

}  // namespace mpiprof

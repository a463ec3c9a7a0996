// Has llvm-mca simulate a loop on a model of the processor.
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <sstream>

#include "resolver/analysis/loops/loops.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// Enough to make the filling of the pipeline count for little, and still quick for a long body.
constexpr std::size_t simulated_instructions = 20'000;

using OwnedFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// The simulation ignores where branches lead, so every target becomes one label.
std::string loop_assembly(const Loop& loop) {
    std::string text = loop.architecture == Architecture::x86_64 ? ".intel_syntax noprefix\n" : "";
    text += "top:\n";
    for (const auto& [range, assembly, operation, dataflow, file, line] : loop.body) {
        const bool has_address = (operation && operation->target) || assembly.starts_with("adr");
        if (!assembly.starts_with("nop"))
            text += has_address ? assembly.substr(0, assembly.rfind(' ')) + " top\n" : assembly + '\n';
    }
    return text;
}

std::vector<std::string> words_of(const std::string& line) {
    std::istringstream stream{line};
    std::vector<std::string> words;
    for (std::string word; stream >> word;) words.push_back(word);
    return words;
}

double number_in(const std::string& word) {
    return std::strtod(word.c_str(), nullptr);
}

struct BusiestPort {
    std::string name;
    double cycles = 0;
    std::size_t column = 0;
};

/// The table has a row of resources' numbers, such as "[12.0]", and below it the cycles that each is busy.
BusiestPort busiest_resource(std::span<const std::string> lines) {
    std::map<std::string, std::string> names;
    BusiestPort busiest;
    for (std::size_t i = 0; i + 1 < lines.size(); ++i) {
        const std::vector<std::string> words = words_of(lines[i]);
        if (words.size() == 3 && words[1] == "-") names[words[0]] = words[2];
        if (i == 0 || !lines[i - 1].starts_with("Resource pressure per iteration")) continue;
        const std::vector<std::string> cycles = words_of(lines[i + 1]);
        for (std::size_t column = 0; column < std::min(words.size(), cycles.size()); ++column) {
            if (number_in(cycles[column]) > busiest.cycles)
                busiest = {names[words[column]], number_in(cycles[column]), column};
        }
    }
    return busiest;
}

std::string work_of(const Operation& operation) {
    if (operation.divides || operation.takes_root) return "divisions";
    if (operation.flops > 0) return "floating-point arithmetic";
    return operation.flow != Flow::next ? "branches" : "moves and integer instructions";
}

/// The next table has the same columns, and a row for each instruction.
std::string work_on_port(std::span<const std::string> lines, std::size_t column, const Loop& loop) {
    auto row = std::ranges::find_if(
        lines, [](const std::string& line) { return line.starts_with("Resource pressure by instruction"); });
    row = std::ranges::next(row, 2, lines.end());
    std::map<std::string, double> cycles;
    bool all_load = true;
    bool all_store = true;
    bool all_access = true;
    for (const ListedInstruction& instruction : loop.body) {
        if (instruction.text.starts_with("nop") || row == lines.end()) continue;
        const std::vector<std::string> words = words_of(*row++);
        if (column >= words.size() || number_in(words[column]) == 0) continue;
        const Operation operation = instruction.operation.value_or(Operation{});
        cycles[work_of(operation)] += number_in(words[column]);
        all_load &= operation.bytes_loaded > 0 && !operation.divides && !operation.takes_root;
        all_store &= operation.bytes_stored > 0;
        all_access &= operation.bytes_loaded + operation.bytes_stored > 0 && !operation.divides &&
                      !operation.takes_root;
    }
    if (cycles.empty()) return "instructions";
    if (all_access) return all_store ? "stores" : all_load ? "loads" : "loads and stores";
    return std::ranges::max_element(cycles, {}, [](const auto& entry) { return entry.second; })->first;
}

std::vector<std::string> output_of(const std::vector<std::string>& command) {
    // NOLINTNEXTLINE(cert-env33-c): every word is quoted
    const OwnedFile pipe{popen((shell_line(command) + " 2>&1").c_str(), "r"), pclose};
    std::string text;
    for (int byte = 0; pipe && (byte = std::fgetc(pipe.get())) != EOF;) text += static_cast<char>(byte);
    const std::vector<std::string_view> lines = split(text, '\n');
    return {lines.begin(), lines.end()};
}

std::string host_cpu_name(const std::string& llvm_mca) {
    for (const std::string& line : output_of({llvm_mca, "--version"})) {
        if (line.find("Host CPU:") != std::string::npos) return words_of(line).back();
    }
    return "native";
}

std::optional<CycleEstimate> parse_llvm_mca(std::span<const std::string> lines, const Loop& loop) {
    const auto figure = [&](std::string_view title) {
        const auto line =
            std::ranges::find_if(lines, [&](const std::string& text) { return text.starts_with(title); });
        return line != lines.end() ? number_in(line->substr(title.size())) : 0;
    };
    // It goes on after an instruction that it cannot read, and would simulate a loop that is not ours.
    const bool skipped_some = std::ranges::any_of(lines, [](const std::string& line) {
        return line.find("error:") != std::string::npos ||
               line.find("not a recognized processor") != std::string::npos;
    });
    const double iterations = figure("Iterations:");
    if (skipped_some || iterations == 0) return std::nullopt;

    const auto [port, port_cycles, column] = busiest_resource(lines);
    const double dispatch_cycles =
        figure("Total uOps:") / iterations / std::max(1.0, figure("Dispatch Width:"));
    CycleEstimate estimate{.cycles = figure("Total Cycles:") / iterations,
                           .busiest_port = port,
                           .port_work = work_on_port(lines, column, loop)};
    // Scheduling is never perfect, so only a clear excess over what the units need shows a chain.
    constexpr double chain_excess = 1.5;
    if (estimate.cycles > chain_excess * std::max({port_cycles, dispatch_cycles, 1.0})) {
        estimate.bottleneck = CycleEstimate::Bottleneck::dependency;
    } else if (dispatch_cycles > port_cycles) {
        estimate.bottleneck = CycleEstimate::Bottleneck::dispatch;
    }
    return estimate;
}

}  // namespace

std::optional<std::string> find_llvm_mca() {
    constexpr int oldest = 11;
    constexpr int beyond_newest = 40;
    for (int version = beyond_newest; version >= oldest; --version) {
        if (const auto found = find_on_path("llvm-mca-" + std::to_string(version))) return found->string();
    }
    const auto found = find_on_path("llvm-mca");
    return found ? std::optional{found->string()} : std::nullopt;
}

std::optional<CycleEstimate> estimate_cycles(const std::string& llvm_mca, const Loop& loop,
                                             const std::string& cpu) {
    const OwnedFile input{std::tmpfile(), std::fclose};
    if (!input || std::fputs(loop_assembly(loop).c_str(), input.get()) < 0 || std::fflush(input.get()) != 0)
        return std::nullopt;

    const std::size_t iterations = std::max<std::size_t>(20, simulated_instructions / loop.body.size());
    const std::vector<std::string> lines = output_of(
        {llvm_mca, loop.architecture == Architecture::x86_64 ? "-mtriple=x86_64" : "-mtriple=aarch64",
         "-mcpu=" + cpu, "-iterations=" + std::to_string(iterations), "-instruction-info=0",
         "/dev/fd/" + std::to_string(fileno(input.get()))});
    std::optional<CycleEstimate> estimate = parse_llvm_mca(lines, loop);
    if (estimate) {
        static const std::string host_cpu = host_cpu_name(llvm_mca);
        estimate->cpu = cpu == "native" ? host_cpu : cpu;
    }
    return estimate;
}

}  // namespace mpiprof

// The table of tools: what each one produces, which files it leaves in a rank's folder, and who reads them.
// Other code asks this table, and never compares a tool's name.
//
// A new tool is a row here and a file in wrappers/tools that defines its Tool. If it writes a new kind of
// file, it also needs a file in resolver/import that defines its FileFormat.
#pragma once

#include <array>
#include <string_view>

namespace mpiprof {

enum class ToolOutput {
    unknown,  ///< the name is "auto", or is lost, or comes from a later mpiprof
    nothing,  ///< no profiler runs
    profile,
    counts,
    memory_errors,
    system_calls,
};

struct ToolInfo {
    std::string_view name;  ///< as --tool spells it
    ToolOutput output = ToolOutput::unknown;
    std::string_view files;  ///< how the names of its files begin; empty where measured.txt has it all
    bool uses_valgrind = false;
    bool checked_by_doctor = false;
    bool needs_core = false;        ///< it runs beside the program, for a noticeable time
    bool sees_only_python = false;  ///< compiled code counts for the line of Python that calls it
    std::string_view stacks_option = "--tool=sample";  ///< records call stacks, if a run has none
};

struct Tool;        // runs the tool on a rank; see wrappers/tools/recording.hpp
struct FileFormat;  // reads the tool's files; see resolver/import/recording.hpp

extern const Tool sample_tool, perf_tool, pprof_tool, callgrind_tool, cachegrind_tool, memcheck_tool,
    massif_tool, stat_tool, strace_tool, py_spy_tool, none_tool;
extern const FileFormat perf_format, gperftools_format, callgrind_format, memcheck_format, massif_format,
    counts_format, strace_format, folded_format;

struct ToolRow {
    ToolInfo info;
    const Tool* tool = nullptr;
    const FileFormat* format = nullptr;
};

consteval auto tool_table() {
    // clang-format off
    return std::to_array<ToolRow>({
        {{.name = "sample", .output = ToolOutput::profile, .checked_by_doctor = true},
         &sample_tool},
        {{.name = "perf", .output = ToolOutput::profile, .files = "perf.data", .checked_by_doctor = true,
          .stacks_option = "--call-graph=dwarf"},
         &perf_tool, &perf_format},
        {{.name = "pprof", .output = ToolOutput::profile, .files = "cpu.prof.", .checked_by_doctor = true},
         &pprof_tool, &gperftools_format},
        {{.name = "callgrind", .output = ToolOutput::profile, .files = "callgrind.out.", .uses_valgrind = true,
          .checked_by_doctor = true},
         &callgrind_tool, &callgrind_format},
        {{.name = "cachegrind", .output = ToolOutput::profile, .files = "cachegrind.out.", .uses_valgrind = true},
         &cachegrind_tool, &callgrind_format},
        {{.name = "memcheck", .output = ToolOutput::memory_errors, .files = "memcheck.xml.", .uses_valgrind = true},
         &memcheck_tool, &memcheck_format},
        {{.name = "massif", .output = ToolOutput::profile, .files = "massif.out.", .uses_valgrind = true},
         &massif_tool, &massif_format},
        {{.name = "stat", .output = ToolOutput::counts, .files = "counts.txt"},
         &stat_tool, &counts_format},
        {{.name = "strace", .output = ToolOutput::system_calls, .files = "strace.txt"},
         &strace_tool, &strace_format},
        {{.name = "py-spy", .output = ToolOutput::profile, .files = "py-spy.folded", .needs_core = true,
          .sees_only_python = true},
         &py_spy_tool, &folded_format},
        {{.name = "none", .output = ToolOutput::nothing},
         &none_tool},
    });
    // clang-format on
}

/// One column of the table. The table exists only while compiling, so a program links just the columns that
/// it takes: mpiprof-rank has no readers, and the resolver runs no tools.
template <class Cell>
consteval auto tool_column(Cell ToolRow::*column) {
    constexpr auto rows = tool_table();
    std::array<Cell, rows.size()> cells{};
    for (std::size_t row = 0; row < rows.size(); ++row) cells[row] = rows[row].*column;
    return cells;
}

inline constexpr auto tool_infos = tool_column(&ToolRow::info);

/// A name that is not in the table gets the defaults.
inline const ToolInfo& tool_info(std::string_view name) {
    static constexpr ToolInfo unknown;
    for (const ToolInfo& tool : tool_infos) {
        if (tool.name == name) return tool;
    }
    return unknown;
}

/// Whether the tool writes files of this name into a rank's folder.
inline bool is_file_of(const ToolInfo& tool, std::string_view file_name) {
    return !tool.files.empty() && file_name.starts_with(tool.files);
}

}  // namespace mpiprof

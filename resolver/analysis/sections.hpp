// The sections of a report. One that has nothing to say returns no blocks.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

using SectionMaker = Section(const Analysis& analysis);

// clang-format off
SectionMaker count_section, crash_section, function_section, heat_section, job_section;
SectionMaker library_findings, library_section, loop_section, module_section, python_section;
SectionMaker flag_section, loop_findings, memory_error_section, probe_section, system_call_section;
SectionMaker memory_section, placement_section, thread_balance_section;
SectionMaker mpi_section, stack_section, wait_section;
SectionMaker io_section, rank_section, series_section, thread_section, time_section, tree_section;
SectionMaker callers_section, memory_growth_section, slice_section, slowdown_section, window_section;

/// In the order of reading.
inline constexpr std::array summary_sections{
    library_findings,
    job_section,
    crash_section,
    stack_section,
    time_section,
    placement_section,
    thread_balance_section,
    count_section,
    probe_section,
    flag_section,
    loop_findings,
    memory_error_section,
    system_call_section,
    slowdown_section,
    memory_growth_section,
    slice_section,
    io_section,
    rank_section,
    mpi_section,
    wait_section,
    tree_section,
    callers_section,
    heat_section,
    python_section,
    function_section,
    thread_section,
    module_section,
    memory_section,
    series_section,
};

/// Those of them that hold for a part of the run.
inline constexpr std::array window_sections{
    library_findings,
    job_section,
    crash_section,
    window_section,
    time_section,
    slice_section,
    rank_section,
    mpi_section,
    tree_section,
    callers_section,
    heat_section,
    function_section,
    thread_section,
    module_section,
};
// clang-format on

/// See Report::further_sections. Both open the files that ran.
inline constexpr std::array further_sections{loop_section, library_section};

}  // namespace mpiprof

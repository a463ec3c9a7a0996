// The sections of a report. One that has nothing to say returns no blocks.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

using SectionMaker = Section(const Analysis& analysis);

SectionMaker library_findings, job_section, crash_section, stack_section, time_section, count_section,
    memory_error_section, system_call_section, io_section, rank_section, mpi_section, wait_section,
    tree_section, heat_section, function_section, thread_section, module_section, series_section,
    loop_section, library_section;

/// In the order of reading.
inline constexpr std::array summary_sections{
    library_findings, job_section,          crash_section,       stack_section, time_section,
    count_section,    memory_error_section, system_call_section, io_section,    rank_section,
    mpi_section,      wait_section,         tree_section,        heat_section,  function_section,
    thread_section,   module_section,       series_section};

/// See Report::further_sections. Both open the files that ran.
inline constexpr std::array further_sections{loop_section, library_section};

}  // namespace mpiprof

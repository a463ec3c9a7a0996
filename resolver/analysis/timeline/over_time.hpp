// This folder shows the run over time: in slices, in a window, and as findings about trends.
// resolver/analysis/time/time_axis.hpp says what the slices are.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

// All of these need a job with a time axis, and read all slices of the view's ranks.

Timeline make_timeline(const Analysis& analysis);

/// Of one rank: its memory, its traffic and its regions.
std::vector<Track> tracks_of(const Rank& rank, const TimeAxis& axis);

/// Whether the costs of the view's metric have times.
bool has_sliced_metric(const Analysis& analysis);

/// See Report::sliced_sections.
std::vector<Section> sliced_sections(const Analysis& analysis);

/// See Report::trace_ranks.
void trace_ranks(const Analysis& analysis, const std::function<void(RankId, const RankTrace&)>& visit);

/// For each stack of a profile with stacks, or a flat one: what a thread does there.
Table<StackNode, Activity> activities_of_stacks(const Analysis& analysis);

}  // namespace mpiprof

// How counts are put in words, for the terminal and the page alike.
#pragma once

#include <string>
#include <vector>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// "ns", "events", "ratio" or "share", for the data formats.
std::string_view name_of(FigureUnit unit);

enum class Digits { all, three };

/// One of the figure's values, marked where it is an estimate.
std::string figure_text(const Figure& figure, std::optional<double> value, Digits digits = Digits::three);

/// How far the repetitions lie below and above their median.
std::string repetition_range(const Figure& figure);

/// What the figure leaves out or estimates.
std::string figure_notes(const Figure& figure);

std::size_t ranks_with(const Figure& figure);

/// The places of the figures that the program or any region has.
std::vector<std::size_t> counted_figures(const Counts& counts);

/// "partial", "missing" or nothing, for a place in Counts::ranks.
std::string count_state(const Counts& counts, std::size_t rank);

/// Without the regions around it.
std::string own_name(const CountedScope& region);

/// The longest rank's time in the region over the mean; none for a single rank.
std::optional<double> region_imbalance(const Counts& counts, const CountedScope& region);

/// Whether some rank entered a region on several threads.
bool has_threaded_regions(const Counts& counts);

std::string counts_caption(const Counts& counts);

inline constexpr std::string_view regions_caption =
    "Regions, with those inside them and without the cost of measuring";

/// Sentences that explain the marks and notes in use.
std::vector<std::string> count_explanations(const Counts& counts);

/// Each of these is a sentence, or empty.
std::string short_region_note(std::span<const CountedScope> regions);
std::string first_repetition_note(const JobDescription& job);

}  // namespace mpiprof

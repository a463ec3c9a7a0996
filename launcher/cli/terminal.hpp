// What the place that output goes to can show, and writing a command's result there.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "resolver/report/layout.hpp"

namespace mpiprof {

/// The terminal's width, else COLUMNS, else a default. Colour only on a terminal, and not with NO_COLOR.
TextStyle text_style(int descriptor);

/// Writes to the file, or else to standard output. Throws an Error where not all of it arrives.
void write_output(std::string_view text, const std::optional<std::string>& file = std::nullopt);

/// Throws a usage Error where `file` is one of `inputs`: measurements are never overwritten.
void refuse_to_overwrite_inputs(const std::optional<std::string>& file, std::span<const std::string> inputs);

}  // namespace mpiprof

// What it means when perf gives up, and what to do about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The option that an older or smaller perf does not know, without its dashes.
std::optional<std::string> unknown_perf_option(std::string_view log);

bool perf_lacked_locked_memory(std::string_view log);

/// For a perf that ended before it began to record.
Problem explain_perf_refusal(std::string_view log, std::string_view events = {});

Problem perf_cannot_pause();
Problem perf_cannot_compress(std::uint64_t bytes_per_minute);

/// The first lines of what perf said, to quote as a cause.
std::string quote_perf(std::string_view log);

}  // namespace mpiprof

// What the section on MPI calls says of their messages.
#pragma once

#include "resolver/analysis/mpi/message_callers.hpp"
#include "resolver/analysis/mpi/message_sums.hpp"

namespace mpiprof {

/// Adds who sends how much to whom, the sizes, the finding of many small messages, and why any is missing.
void add_messages(Section& section, const Analysis& analysis, const std::shared_ptr<const MessageSums>& sums,
                  const SiteCallers& callers);

/// The function, the source line and the mark of a call site.
void add_site_columns(DataTable& table, const Analysis& analysis,
                      const std::function<std::optional<Frame>(std::size_t row)>& caller);

/// The classes that have messages, each as `max_bytes` and `count`.
Json size_records(const MpiTraffic& traffic);

}  // namespace mpiprof

// What a perf.data holds that could change its report, and that mpiprof does not read. It becomes warnings.
//
// The other records that the reader ignores change no cost and no name: exits, context switches, namespaces,
// cgroups, final counts, patches of the kernel's text, and perf's maps of CPUs and threads. The same holds
// for a sample's fields behind its copy of the stack, such as weights, data sources and page sizes.
#pragma once

#include <set>
#include <vector>

#include "resolver/import/perf/events.hpp"

namespace mpiprof::perf {

class PassedOver {
public:
    /// For any record but a sample.
    void note(const Record& record);

    /// `samples` is how many the file has.
    std::vector<Problem> warnings(const std::vector<Event>& events, std::uint64_t samples) const;

private:
    std::uint64_t throttles_ = 0;
    bool has_trace_ = false;
    bool has_counts_ = false;
    bool lacks_mappings_ = false;
    std::set<RecordType> unknown_;
};

}  // namespace mpiprof::perf

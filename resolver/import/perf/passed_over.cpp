#include "resolver/import/perf/passed_over.hpp"

#include <string>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof::perf {
namespace {

/// Each stop loses at most one tick of the kernel, so rarer ones change no share that is shown.
constexpr std::uint64_t samples_for_each_throttle = 100;

bool is_known(RecordType type) {
    return type < RecordType::beyond_kernels ||
           (type >= RecordType::attribute && type < RecordType::beyond_tools);
}

}  // namespace

void PassedOver::note(const Record& record) {
    const bool is_mapping = record.type == RecordType::mmap || record.type == RecordType::mmap2;
    if (is_mapping && (record.misc & misc::maps_timed_out) != 0) lacks_mappings_ = true;
    if (record.type == RecordType::throttle) ++throttles_;
    if (record.type == RecordType::auxtrace) has_trace_ = true;
    if (record.type == RecordType::stat) has_counts_ = true;
    if (!is_known(record.type)) unknown_.insert(record.type);
}

std::vector<Problem> PassedOver::warnings(const std::vector<Event>& events, std::uint64_t samples) const {
    std::vector<Problem> found;
    if (throttles_ > samples / samples_for_each_throttle) {
        found.push_back({"the kernel throttled the sampling, so costs are too low",
                         "it stopped an event " + count_of(throttles_, "time") +
                             " for sampling faster than kernel.perf_event_max_sample_rate allows",
                         "sample less often, with a lower frequency or a longer period"});
    }
    if (has_trace_) {
        found.push_back(
            {"the perf.data holds a hardware trace, which was passed over",
             "mpiprof reads samples, and does not decode Intel PT, CoreSight or Arm SPE",
             "turn it into samples: perf inject --itrace=i100usg --strip -i perf.data -o samples.data"});
    }
    if (has_counts_) {
        found.push_back({.what = "the perf.data holds the counts of perf stat, which were passed over",
                         .remedy = "perf stat report shows them; mpiprof --tool=stat counts on every rank"});
    }
    if (lacks_mappings_) {
        found.push_back({"some code may have no name, since perf did not list all mappings of a process",
                         "reading its /proc/PID/maps took too long",
                         "record with a larger --proc-map-timeout"});
    }

    std::vector<std::string> newer;
    for (const RecordType type : unknown_)
        newer.push_back("records of type " + std::to_string(static_cast<std::uint32_t>(type)));
    std::uint64_t fields = 0;
    for (const Event& event : events) fields |= event.attribute.fields & ~known_fields;
    if (fields != 0) newer.push_back("the sample fields " + format_hex(fields));
    if (!newer.empty()) {
        found.push_back({"parts of the perf.data are newer than this mpiprof, and were passed over",
                         "it does not know " + join(newer, ", "),
                         "compare the result with that of perf report, or use a newer mpiprof"});
    }
    return found;
}

}  // namespace mpiprof::perf

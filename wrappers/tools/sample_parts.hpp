// Turns one process's samples into files in gperftools' format, each a part of its profile.
//
// A file has one list of mappings for all of its samples. But after an unload, the next library takes the
// free addresses. So a sample is kept with the mappings of its own time, and samples share a part only where
// their mappings agree on all the code that they ran.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

class SampleParts {
public:
    using Stack = std::vector<std::uint64_t>;

    /// `maps` is /proc/self/maps after so many loads and unloads. 0 stands for an unknown number.
    void add_mappings(std::uint64_t loader_changes, std::string_view maps);

    /// False where the sample's own instruction lies in no known mapping.
    bool add_sample(std::uint64_t loader_changes, const Stack& stack, std::uint64_t count = 1);

    /// Roughly the size of the files that take_files would return.
    std::size_t pending_bytes() const { return pending_bytes_; }

    /// The contents of the files for the samples since the last call; none without samples.
    std::vector<std::string> take_files(std::int64_t period_ns);

    std::string empty_file(std::int64_t period_ns) const { return format({}, period_ns); }

private:
    struct Mapping {
        std::uint64_t end = 0;
        std::string line;

        bool operator==(const Mapping&) const = default;
    };
    using Mappings = std::map<std::uint64_t, Mapping>;  ///< the executable ones, by their start

    struct Part {
        Mappings mappings;
        std::map<Stack, std::uint64_t> counts;
        bool is_certain = true;  ///< the mappings are known to be those of the samples' time
    };

    static const Mappings::value_type* find_overlap(const Mappings& mappings, std::uint64_t begin,
                                                    std::uint64_t end);
    static void fill_gaps(Mappings& mappings, const Mappings& others);

    Part& state(std::uint64_t loader_changes);
    void move_to_parts(std::uint64_t loader_changes, Part& samples);
    std::string format(Part part, std::int64_t period_ns) const;

    std::map<std::uint64_t, Part> states_;  ///< the latest few, each with all the mappings of its time
    std::vector<Part> parts_;               ///< each with only the mappings that its samples use
    Mappings latest_;
    std::size_t pending_bytes_ = 0;
};

}  // namespace mpiprof

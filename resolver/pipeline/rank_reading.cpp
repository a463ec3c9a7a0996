#include "resolver/pipeline/rank_reading.hpp"

#include "resolver/import/import.hpp"
#include "resolver/unwind/frame_unwinder.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

class ReadingAlone final : public RankReading {
public:
    RunFingerprint fingerprint(const std::string& run, unsigned jobs) override {
        const Ranks ranks = list_ranks(run);
        return fingerprint_run(run, ranks, fingerprint_ranks(run, ranks, jobs));
    }

    Profile profile(const Inputs& inputs, ModuleStore& modules, unsigned jobs) override {
        const Importer importer{inputs};
        return importer.finish(importer.read(0, importer.rank_count(), make_frame_unwinder(modules).get(),
                                             jobs, modules.progress()));
    }

    LibraryCensus census(const std::string& run, unsigned jobs) override { return read_census(run, jobs); }
};

}  // namespace

RankReading& RankReading::alone() {
    static ReadingAlone reading;
    return reading;
}

}  // namespace mpiprof

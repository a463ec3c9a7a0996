#include "resolver/pipeline/rank_reading.hpp"

#include "resolver/import/import.hpp"
#include "resolver/symbols/outlines.hpp"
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

    Profile profile(const Inputs& inputs, Grain grain, ModuleStore& modules, unsigned jobs) override {
        const std::unique_ptr<Outliner> outliner = outliner_for(grain, modules);
        const Importer importer{inputs, outliner.get()};
        return importer.finish(importer.read(0, importer.rank_count(), make_frame_unwinder(modules).get(),
                                             jobs, modules.progress()));
    }

    LibraryCensus census(const std::string& run, unsigned jobs) override { return read_census(run, jobs); }
};

}  // namespace

std::unique_ptr<Outliner> outliner_for(Grain grain, const ModuleStore& modules) {
    return grain == Grain::functions ? make_frame_outliner(modules.finder().originals()) : nullptr;
}

RankReading& RankReading::alone() {
    static ReadingAlone reading;
    return reading;
}

}  // namespace mpiprof

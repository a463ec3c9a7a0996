#include "launcher/job/lone_ranks.hpp"

#include <algorithm>

#include "launcher/dialects/mpi_library.hpp"
#include "wrappers/rundir/mpi_record.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/spawn_record.hpp"

namespace mpiprof {
namespace {

struct LoadedLibraries {
    std::optional<MpiLibrary> mpi;
    std::vector<std::string> paths;
};

LoadedLibraries loaded_libraries(const RankOutcome& rank) {
    LoadedLibraries loaded;
    for (const ProcessImage& image : read_process_images(rank.folder)) {
        for (const Load& load : image.loads) {
            if (!loaded.mpi) loaded.mpi = recognize_mpi_library(load.soname, load.path);
            loaded.paths.push_back(load.path);
        }
    }
    return loaded;
}

}  // namespace

std::optional<Problem> explain_lone_ranks(std::span<const RankOutcome> ranks, const Dialect& dialect) {
    while (!ranks.empty() && read_parent(ranks.back().folder)) ranks = ranks.first(ranks.size() - 1);
    if (ranks.size() < 2) return std::nullopt;
    const auto profiled =
        std::ranges::find_if(ranks, [](const RankOutcome& rank) { return !rank.start.skipped; });
    const RankOutcome& rank = profiled != ranks.end() ? *profiled : ranks.front();

    // MPI's own word is recorded only where its calls are timed. Elsewhere, the library tells what is likely.
    const auto world_size = read_world_size(rank.folder);
    if (world_size > 1U) return std::nullopt;
    const auto [library, paths] = loaded_libraries(rank);
    if (!world_size && (!library || can_connect(*library, paths, rank.start.interfaces))) return std::nullopt;

    const std::string count = std::to_string(ranks.size());
    return Problem{.what = (world_size ? "this was " : "this was probably ") + count +
                           " jobs of one rank each, not one job of " + count + " ranks",
                   .cause = "the program's MPI" + (library ? ", " + library->title() + ',' : "") +
                            " does not speak to this launcher, " + std::string{dialect.title},
                   .remedy = matching_launcher_remedy(library, dialect)};
}

}  // namespace mpiprof

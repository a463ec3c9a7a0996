#include "resolver/pipeline/lost_returns.hpp"

#include <algorithm>
#include <unordered_set>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {
namespace {

/// Static functions of one name and longjmp give a few in a hundred, the fault more than a third.
constexpr std::size_t entries_for_each_repeat = 5;
constexpr std::size_t fewest_repeats = 5;

/// The sign of the fault is functions that seem to have many entries.
bool has_repeated_entries(const Profile& profile) {
    std::size_t named = 0;
    std::size_t repeats = 0;
    for (const Module& module : profile.modules) {
        std::unordered_set<std::string_view> names;
        for (const KnownEntry& entry : module.evidence.entries) {
            if (entry.name.empty()) continue;
            ++named;
            if (!names.insert(entry.name).second) ++repeats;
        }
    }
    return repeats >= std::max(fewest_repeats, named / entries_for_each_repeat);
}

/// A callgrind file does not say. The names of the loader and of valgrind's library do, or else a file that
/// ran.
bool ran_on_aarch64(const Profile& profile, ModuleStore& modules) {
    for (const Module& module : profile.modules) {
        if (module.path.ends_with("/ld-linux-aarch64.so.1") || module.path.ends_with("-arm64-linux.so"))
            return true;
    }
    for (const Module& module : profile.modules) {
        if (module.kind != ModuleKind::file) continue;
        const ModuleFiles& files = modules.files(module, Reach::local);
        if (const auto& file = files.code ? files.code : files.debug)
            return file->architecture() == Architecture::aarch64;
    }
    return false;
}

void drop_calls(Profile& profile) {
    profile.shape = CostShape::flat;
    for (const RankId rank : profile.ranks.ids()) {
        RankCosts costs = profile.costs.get(rank);
        for (Stream& stream : costs) stream.arcs.clear();
        profile.costs.put(rank, costs);
    }
}

}  // namespace

void distrust_lost_returns(Profile& profile, ModuleStore& modules) {
    if (profile.shape != CostShape::arcs || !has_repeated_entries(profile) ||
        !ran_on_aarch64(profile, modules))
        return;
    drop_calls(profile);
    profile.misattributed = true;
    profile.warnings.push_back(
        {.what =
             "callgrind lost track of returns, so a function's cost may appear under a function that it called",
         .cause =
             "on AArch64, this valgrind mistakes branches for calls. All names are marked unverified, and "
             "reports leave out callers and totals",
         .remedy = "use --tool=cachegrind for exact costs by function, or --tool=sample for call stacks"});
}

}  // namespace mpiprof

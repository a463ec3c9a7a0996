#include "resolver/export/resolve.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "resolver/bytes/decompress.hpp"
#include "resolver/export/batches.hpp"
#include "resolver/export/perf_repack.hpp"
#include "resolver/export/viewer_files.hpp"
#include "resolver/import/profile_file.hpp"
#include "resolver/report/report.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// One file to write, from some ranks of a batch.
struct Target {
    std::string name;
    std::vector<BatchFile> files;
};

struct Export {
    const Batch& batch;
    const std::vector<Target>& targets;
    const SymbolSearch& search;
    OutputFolder& output;
    Progress& progress;
};

/// What one tool's viewers need. Names are planned first, so that a clash is found before any work.
struct Viewer {
    std::string_view tool;
    std::vector<Target> (*plan)(const Batch& batch);
    void (*write)(const Export& job, Resolution& result);
};

RankId rank_id(const Profile& profile, RankNumber number) {
    const auto found =
        std::lower_bound(profile.ranks.begin(), profile.ranks.end(), number,
                         [](const Rank& rank, RankNumber wanted) { return rank.number < wanted; });
    if (found == profile.ranks.end() || found->number != number) return {};
    return {static_cast<std::uint32_t>(found - profile.ranks.begin())};
}

void save(const Export& job, const Target& target, std::string_view contents, Resolution& result,
          Readers readers = Readers::as_usual) {
    job.output.write(target.name, contents, readers);
    result.written.push_back(job.output.path_of(target.name));
    job.progress.update("writing the files for the viewers", result.written.size(), job.targets.size());
}

std::vector<Target> plan_callgrind(const Batch& batch) {
    std::vector<Target> targets;
    for (const BatchFile& file : batch.files) targets.push_back({file.name, {file}});
    return targets;
}

void write_callgrind(const Export& job, Resolution& result) {
    bool lacks_addresses = false;
    for (const Target& target : job.targets) {
        const RankId rank = rank_id(result.resolved.profile, target.files.front().rank);
        if (!rank) continue;
        const ProfileFile original{target.files.front().path};
        const RewrittenCallgrind rewritten =
            rewrite_callgrind(as_text(original.bytes()), result.resolved, rank);
        lacks_addresses = lacks_addresses || !rewritten.has_addresses;
        save(job, target, rewritten.text, result);
    }
    if (result.written.empty()) return;
    const std::string first = shell_quote(result.written.front());
    result.commands = {"callgrind_annotate " + first, "kcachegrind " + first};
    if (!lacks_addresses) return;
    result.warnings.push_back(
        {.what = "the profile has no instruction addresses, so only whole functions could be named",
         .cause =
             "each function's cost is shown at its first line, and the cost after a tail call stays with the caller",
         .remedy = "record with valgrind --tool=callgrind --dump-instr=yes"});
}

/// A run's ranks go into one file, where labels tell them apart. Loose files give one each.
std::vector<Target> plan_pprof(const Batch& batch) {
    if (!batch.run_name.empty()) return {{batch.run_name + ".pb.gz", batch.files}};
    std::vector<Target> targets;
    for (const BatchFile& file : batch.files) {
        const bool is_further_part = !targets.empty() && targets.back().files.front().rank == file.rank;
        if (!is_further_part) targets.push_back({file.name + ".pb.gz", {file}});
    }
    return targets;
}

void write_pprof(const Export& job, Resolution& result) {
    const auto& [profile, symbols] = result.resolved;
    for (const Target& target : job.targets) {
        std::vector<RankId> ranks;
        for (const BatchFile& file : target.files) {
            const RankId rank = rank_id(profile, file.rank);
            if (rank && (ranks.empty() || ranks.back() != rank)) ranks.push_back(rank);
        }
        save(job, target, pprof_profile(profile, symbols, ranks), result);
    }
    const std::string first = shell_quote(result.written.front());
    result.commands = {"pprof -top " + first, "go tool pprof -http=localhost: " + first};
}

/// perf reads its own files, unless they are packed, or of a kind that it refuses.
std::vector<Target> plan_perf(const Batch& batch) {
    std::vector<Target> targets;
    for (const BatchFile& file : batch.files) {
        const MappedFile content{file.path};
        if (compression_of(content.bytes()) || perf_may_refuse(content.bytes()))
            targets.push_back({file.name, {file}});
    }
    return targets;
}

std::string copy_for_perf(const std::string& path) {
    const ProfileFile original{path};
    if (!perf_may_refuse(original.bytes())) return std::string{as_text(original.bytes())};
    std::ostringstream copy;
    repack_perf_data(original.bytes(), copy);  // the import has told of any damage
    return std::move(copy).str();
}

void write_perf(const Export& job, Resolution& result) {
    const std::string tree = "buildid";
    std::string first = job.batch.files.front().path;
    for (const Target& target : job.targets) {
        // It may hold copies of the stack, and so secrets.
        save(job, target, copy_for_perf(target.files.front().path), result, Readers::owner_only);
        if (target.files.front().path == first) first = result.written.back();
    }
    job.progress.update("writing the build-id folder for perf", 0, 0);
    const auto warnings =
        write_perf_tree(result.resolved, FileFinder{job.search, job.progress}, job.output, tree);
    result.warnings.insert(result.warnings.end(), warnings.begin(), warnings.end());
    result.written.insert(result.written.begin(), job.output.path_of(tree));
    result.commands = {"perf --buildid-dir " + shell_quote(job.output.path_of(tree)) + " report -i " +
                       shell_quote(first)};
}

const Viewer* viewer_for(const Batch& batch) {
    static constexpr std::array<Viewer, 4> viewers{{{"callgrind", plan_callgrind, write_callgrind},
                                                    {"pprof", plan_pprof, write_pprof},
                                                    {"folded", plan_pprof, write_pprof},
                                                    {"perf", plan_perf, write_perf}}};
    const auto* const found = std::ranges::find(viewers, batch.tool, &Viewer::tool);
    return found != viewers.end() ? found : nullptr;
}

std::vector<Target> claim_targets(const Batch& batch, OutputFolder& output) {
    const Viewer* const viewer = viewer_for(batch);
    std::vector<Target> targets = viewer != nullptr ? viewer->plan(batch) : std::vector<Target>{};
    for (Target& target : targets) target.name = output.claim(target.name);
    return targets;
}

Resolution load_batch(const Batch& batch, const LoadRequest& request, Progress& progress) {
    LoadRequest own = request;
    own.inputs = batch.inputs;
    Resolution result{.subject = batch.inputs.size() == 1
                                     ? batch.inputs.front()
                                     : count_of(batch.inputs.size(), batch.tool + " file"),
                      .resolved = load_profile(own, progress)};
    if (viewer_for(batch) == nullptr) {
        throw Error{
            {.what = result.subject + " contains no profile of the sampler, perf, callgrind or gperftools",
             .remedy = "mpiprof report " + shell_line(batch.inputs) + " shows what it has"}};
    }
    for (const auto* warnings : {&result.resolved.profile.warnings, &result.resolved.symbols.warnings}) {
        result.warnings.insert(result.warnings.end(), warnings->begin(), warnings->end());
    }
    return result;
}

}  // namespace

std::vector<Resolution> resolve_profiles(const LoadRequest& request, const std::string& folder,
                                         Progress& progress) {
    std::vector<Problem> left_out;
    const std::vector<Batch> batches = make_batches(request.inputs, left_out);
    OutputFolder output{folder};
    for (const Batch& batch : batches) {
        for (const std::string& input : batch.inputs) output.protect(input);
    }
    std::vector<std::vector<Target>> targets;
    for (const Batch& batch : batches) targets.push_back(claim_targets(batch, output));

    std::vector<Resolution> results;
    for (const Batch& batch : batches) {
        Resolution result = load_batch(batch, request, progress);
        viewer_for(batch)->write({batch, targets[results.size()], request.search, output, progress}, result);
        for (Problem& warning : std::exchange(left_out, {})) {
            if (std::ranges::count(result.warnings, warning) == 0)
                result.warnings.push_back(std::move(warning));
        }
        results.push_back(std::move(result));
    }
    return results;
}

}  // namespace mpiprof

#include "resolver/import/loads/census.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>
#include <unordered_map>

#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

/// Ranks are read this many at a time, so that memory does not grow with their number.
constexpr std::size_t ranks_in_a_batch = 64;

struct Sighting {
    LoadedObject object;
    const LibraryCopy* expected_instead = nullptr;
};

struct RankLoads {
    std::string host;
    LoaderRecord setting;
    std::vector<std::vector<Sighting>> processes;
    bool not_started = false;
    bool stopped = false;
    std::vector<Problem> damage;
};

void add_rank(Ranks& ranks, RankNumber rank) {
    if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

/// One entry for each kind of record, with the first cause that was seen.
Ranks& damaged_ranks(LibraryCensus& census, const Problem& problem) {
    for (auto& [known, ranks] : census.damage) {
        if (known.what == problem.what) return ranks;
    }
    return census.damage.emplace_back(problem, Ranks{}).second;
}

/// What mpiprof, valgrind and the kernel put into a process is not the user's concern.
bool is_instrument(const std::string& path) {
    const std::string_view name = base_name(path);
    return name.starts_with("libmpiprof-") || name.starts_with("vgpreload_") || name == "[vdso]";
}

LoadedObject object_of(const ProcessImage& image, const Load& load) {
    const bool is_program = load.opened_as.empty();
    return {.name = is_program ? load.path : load.name(),
            .is_program = is_program,
            .module = {.path = load.path,
                       .build_id = load.build_id,
                       .stamp = FileStamp{load.file_size, load.modified_ns, load.code_hash}},
            .found_by = find_rule(image, load),
            .opened_as = load.opened_as,
            .library_path = image.library_path,
            .dlopened = load.dlopened};
}

const LibraryCopy* expected_instead_of(const Load& load, const ExpectedLibraries& expected) {
    const auto copy = std::ranges::find(expected.libraries, load.name(), &LibraryCopy::name);
    const bool differs = copy != expected.libraries.end() && !copy->path.empty() && !copy->is_like(load);
    return differs && !load.forced ? &*copy : nullptr;
}

std::vector<Sighting> sightings_of(const ProcessImage& image,
                                   const std::vector<ExpectedLibraries>& programs) {
    const auto expected = std::ranges::find(programs, image.program, &ExpectedLibraries::program);
    std::vector<Sighting> sightings;
    sightings.reserve(image.loads.size());
    for (const Load& load : image.loads) {
        if (is_instrument(load.path)) continue;
        sightings.push_back({object_of(image, load),
                             expected != programs.end() ? expected_instead_of(load, *expected) : nullptr});
    }
    return sightings;
}

/// The loader ends with 127 where it misses a library. Without the auditor it leaves no record at all.
bool loader_gave_up(const std::filesystem::path& folder, const std::vector<ProcessImage>& images) {
    if (!images.empty() && std::ranges::all_of(images, &ProcessImage::started)) return false;
    const std::optional<RankEnd> end = read_rank_end(folder);
    const auto lacks_tls = [](const ProcessImage& image) { return image.tls_wanted != 0; };
    return end && !end->failure && end->exit_code == exit_status::not_found &&
           std::ranges::none_of(images, lacks_tls);
}

RankLoads read_rank_loads(const std::filesystem::path& folder,
                          const std::vector<ExpectedLibraries>& expected) {
    std::vector<Problem> damage;
    const std::vector<ProcessImage> images = read_process_images(folder, &damage);
    RankLoads loads{.host = read_rank_start(folder).value_or(RankStart{}).host,
                    .setting = read_loader_record(folder, &damage),
                    .not_started = loader_gave_up(folder, images),
                    .stopped = std::ranges::any_of(images, &ProcessImage::stopped)};
    loads.damage = std::move(damage);
    for (const ProcessImage& image : images) loads.processes.push_back(sightings_of(image, expected));
    return loads;
}

auto object_identity(const LoadedObject& object) {
    const FileStamp stamp = object.module.stamp.value_or(FileStamp{});
    return std::tuple_cat(std::tie(object.name, object.module.build_id, object.found_by),
                          std::tuple{stamp.size, stamp.code_hash});
}

/// Gives equal objects one place in a census.
class ObjectInterner {
public:
    explicit ObjectInterner(LibraryCensus& census) : census_{census} {
        for (ObjectIndex i = 0; i < census.objects.size(); ++i)
            by_path_.emplace(census.objects[i].module.path, i);
    }

    ObjectIndex add(LoadedObject object, RankNumber rank) {
        const ObjectIndex index = index_of(std::move(object));
        add_rank(census_.objects[index].ranks, rank);
        return index;
    }

    ObjectIndex index_of(LoadedObject object) {
        const auto [first, last] = by_path_.equal_range(object.module.path);
        for (auto known = first; known != last; ++known) {
            if (object_identity(census_.objects[known->second]) == object_identity(object))
                return known->second;
        }
        by_path_.emplace(object.module.path, census_.objects.size());
        census_.objects.push_back(std::move(object));
        return census_.objects.size() - 1;
    }

private:
    LibraryCensus& census_;
    std::unordered_multimap<std::string, ObjectIndex> by_path_;
};

void merge_rank(RankLoads loads, RankNumber rank, ObjectInterner& interner, LibraryCensus& census) {
    census.hosts[rank] = std::move(loads.host);
    census.settings[std::move(loads.setting)].push_back(rank);
    if (loads.not_started) census.not_started.push_back(rank);
    census.stopped = census.stopped || loads.stopped;
    for (const Problem& problem : loads.damage) add_rank(damaged_ranks(census, problem), rank);
    for (std::vector<Sighting>& process : loads.processes) {
        std::vector<ObjectIndex> order;
        for (Sighting& sighting : process) {
            order.push_back(interner.add(std::move(sighting.object), rank));
            if (sighting.expected_instead != nullptr)
                add_rank(census.unexpected[{order.back(), *sighting.expected_instead}], rank);
        }
        add_rank(census.load_orders[std::move(order)], rank);
    }
}

/// A profile holds no soname, but by convention it is the file's name up to the major version.
std::string likely_soname(const std::string& path) {
    const std::string name{base_name(path)};
    const std::size_t version = name.find(".so.");
    return version == std::string::npos ? name : name.substr(0, name.find('.', version + 4));
}

}  // namespace

LibraryCensus read_census(const std::string& run, unsigned jobs) {
    read_run_record(run);
    LibraryCensus census = read_census_part(run, list_ranks(run), jobs);
    attach_saved_objects(census, run);
    return census;
}

LibraryCensus read_census_part(const std::string& run, std::span<const RankNumber> ranks, unsigned jobs) {
    std::vector<Problem> damage;
    const std::vector<ExpectedLibraries> expected = read_expected_libraries(run, &damage);
    LibraryCensus census;
    for (const Problem& problem : damage) damaged_ranks(census, problem);
    ObjectInterner interner{census};
    for (std::size_t first = 0; first < ranks.size(); first += ranks_in_a_batch) {
        std::vector<RankLoads> batch(std::min(ranks_in_a_batch, ranks.size() - first));
        parallel_for(batch.size(), jobs, [&](std::size_t i) {
            batch[i] = read_rank_loads(rank_folder(run, ranks[first + i]), expected);
        });
        for (std::size_t i = 0; i < batch.size(); ++i)
            merge_rank(std::move(batch[i]), ranks[first + i], interner, census);
    }
    return census;
}

void append_census(LibraryCensus& census, LibraryCensus later) {
    const auto append = [](Ranks& ranks, const Ranks& more) {
        ranks.insert(ranks.end(), more.begin(), more.end());
    };
    ObjectInterner interner{census};
    std::vector<ObjectIndex> indexes;
    for (LoadedObject& object : later.objects) {
        const Ranks ranks = std::exchange(object.ranks, {});
        indexes.push_back(interner.index_of(std::move(object)));
        append(census.objects[indexes.back()].ranks, ranks);
    }
    for (const auto& [foreign_order, ranks] : later.load_orders) {
        std::vector<ObjectIndex> order;
        for (const ObjectIndex index : foreign_order) order.push_back(indexes.at(index));
        append(census.load_orders[std::move(order)], ranks);
    }
    for (const auto& [load, ranks] : later.unexpected)
        append(census.unexpected[{indexes.at(load.first), load.second}], ranks);
    for (const auto& [setting, ranks] : later.settings) append(census.settings[setting], ranks);
    for (const auto& [problem, ranks] : later.damage) append(damaged_ranks(census, problem), ranks);
    census.hosts.merge(later.hosts);
    append(census.not_started, later.not_started);
    census.stopped = census.stopped || later.stopped;
}

void attach_saved_objects(LibraryCensus& census, const std::string& run) {
    for (LoadedObject& object : census.objects) {
        if (object.module.build_id.empty()) continue;
        const std::filesystem::path copy = saved_object_path(run, object.module.build_id);
        std::error_code ignored;
        if (std::filesystem::exists(copy, ignored)) object.module.saved_copy = copy;
    }
}

void add_mapped_modules(LibraryCensus& census, RankNumber rank, const std::string& host,
                        const std::vector<Module>& modules) {
    census.hosts[rank] = host;
    ObjectInterner interner{census};
    std::vector<ObjectIndex> order;
    for (const Module& module : modules) {
        if (module.kind != ModuleKind::file || is_instrument(module.path)) continue;
        const bool is_program = base_name(module.path).find(".so") == std::string_view::npos;
        const std::string name = is_program ? module.path : likely_soname(module.path);
        order.push_back(interner.add({.name = name, .is_program = is_program, .module = module}, rank));
    }
    add_rank(census.load_orders[std::move(order)], rank);
}

std::vector<std::string> hosts_of(const LibraryCensus& census, const Ranks& ranks) {
    std::set<std::string_view> hosts;
    for (const RankNumber rank : ranks) hosts.insert(census.hosts.at(rank));
    hosts.erase("");
    return {hosts.begin(), hosts.end()};
}

std::string name_ranks(const LibraryCensus& census, const Ranks& ranks) {
    const auto is_elsewhere = [&](const auto& entry) { return entry.second != census.hosts.begin()->second; };
    return name_ranks(ranks, std::ranges::any_of(census.hosts, is_elsewhere) ? hosts_of(census, ranks)
                                                                             : std::vector<std::string>{});
}

bool matches(const LoadedObject& object, const std::string& text) {
    return strcasestr(object.name.c_str(), text.c_str()) != nullptr ||
           strcasestr(object.module.path.c_str(), text.c_str()) != nullptr;
}

}  // namespace mpiprof

#include "resolver/import/loads/libraries.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>

#include "resolver/import/inputs.hpp"
#include "resolver/import/profile_file.hpp"
#include "resolver/import/saved_copies.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

/// Ranks are read this many at a time, so that memory does not grow with their number.
constexpr std::size_t ranks_in_a_batch = 64;

void add_ranks(Ranks& ranks, const Ranks& later) {
    for (const RankNumber rank : later) {
        if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }
}

/// One entry for each kind of record, with the first cause that was seen.
Ranks& damaged_ranks(LoadedLibraries& loads, const Problem& problem) {
    for (auto& [known, ranks] : loads.damage) {
        if (known.what == problem.what) return ranks;
    }
    return loads.damage.emplace_back(problem, Ranks{}).second;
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

void add_process(LoadedLibraries& libraries, RankNumber rank, const ProcessImage& image,
                 const std::vector<ExpectedLibraries>& programs) {
    const auto expected = std::ranges::find(programs, image.program, &ExpectedLibraries::program);
    std::vector<ObjectIndex> order;
    if (libraries.objects.empty()) libraries.objects.reserve(image.loads.size());
    for (const Load& load : image.loads) {
        if (is_instrument(load.path)) continue;
        order.push_back(libraries.objects.size());
        libraries.objects.emplace_back(object_of(image, load)).ranks = {rank};
        const LibraryCopy* const other =
            expected != programs.end() ? expected_instead_of(load, *expected) : nullptr;
        if (other != nullptr) libraries.unexpected[{order.back(), *other}] = {rank};
    }
    libraries.load_orders[std::move(order)] = {rank};
}

/// The loader ends with 127 where it misses a library. Without the auditor it leaves no record at all.
bool loader_gave_up(const std::optional<RankEnd>& end, const std::vector<ProcessImage>& images) {
    if (!images.empty() && std::ranges::all_of(images, &ProcessImage::started)) return false;
    const auto lacks_tls = [](const ProcessImage& image) { return image.tls_wanted != 0; };
    return end && !end->failure && end->exit_code == exit_status::not_found &&
           std::ranges::none_of(images, lacks_tls);
}

auto object_identity(const LoadedObject& object) {
    const FileStamp stamp = object.module.stamp.value_or(FileStamp{});
    return std::tuple_cat(std::tie(object.name, object.module.build_id, object.found_by),
                          std::tuple{stamp.size, stamp.code_hash});
}

/// A profile holds no soname, but by convention it is the file's name up to the major version.
std::string likely_soname(const std::string& path) {
    const std::string name{base_name(path)};
    const std::size_t version = name.find(".so.");
    return version == std::string::npos ? name : name.substr(0, name.find('.', version + 4));
}

void warn_of_unknown_hosts(const LoadedLibraries& loads, std::vector<Problem>& warnings) {
    Ranks ranks;
    for (const auto& [rank, host] : loads.hosts) {
        if (host.empty()) ranks.push_back(rank);
    }
    if (ranks.empty()) return;
    warnings.push_back(
        {.what = name_ranks(ranks) + ": start.txt is missing or damaged, so the host is unknown",
         .remedy = "if the run was copied, copy it again; if it is starting, look again later"});
}

/// The programs and libraries that profilers' own files show, whether or not they had cost. callgrind knows
/// only those that ran code.
LoadedLibraries libraries_of_files(const std::vector<RankFiles>& ranks, std::vector<Problem>& warnings) {
    LibraryMerger merger;
    for (const RankFiles& files : ranks) {
        Recording recording;
        ReadOutcome outcome;
        for (const std::string& path : files.paths)
            read_profile_file(path, path, {.keeps_idle_modules = true}, recording, outcome);
        Profile tables;
        std::move(recording.tables).move_into(tables);
        if (!tables.modules.empty() || outcome.unreadable.empty())
            merger.add(libraries_of_profile(files.number, recording.rank.host, tables.modules));
        for (const auto* problems : {&recording.warnings, &outcome.unreadable}) {
            for (const Problem& problem : *problems) {
                if (std::ranges::count(warnings, problem) == 0) warnings.push_back(problem);
            }
        }
    }
    return std::move(merger).take();
}

}  // namespace

RankRecords read_rank_records(const RankFolder& folder) {
    RankRecords records;
    // The end comes first: a rank that ends while it is read must not pass for complete.
    records.end = read_rank_end(folder, &records.end_damage);
    records.start = read_rank_start(folder, &records.start_damage);
    records.images = read_process_images(folder, &records.load_damage);
    records.loader = read_loader_record(folder, &records.load_damage);
    return records;
}

LoadedLibraries libraries_of_rank(RankNumber rank, const RankRecords& records,
                                  const std::vector<ExpectedLibraries>& expected) {
    LoadedLibraries libraries{.stopped = std::ranges::any_of(records.images, &ProcessImage::stopped)};
    libraries.hosts[rank] = records.start ? records.start->host : "";
    libraries.settings[records.loader] = {rank};
    if (loader_gave_up(records.end, records.images)) libraries.not_started = {rank};
    for (const Problem& problem : records.load_damage) libraries.damage.emplace_back(problem, Ranks{rank});
    for (const ProcessImage& image : records.images) add_process(libraries, rank, image, expected);
    return libraries;
}

LoadedLibraries libraries_of_run(const std::vector<Problem>& damage) {
    LoadedLibraries libraries;
    for (const Problem& problem : damage) libraries.damage.emplace_back(problem, Ranks{});
    return libraries;
}

LoadedLibraries libraries_of_profile(RankNumber rank, const std::string& host, const Table<Module>& modules) {
    LoadedLibraries libraries;
    libraries.hosts[rank] = host;
    std::vector<ObjectIndex> order;
    for (const Module& module : modules) {
        if (module.kind != ModuleKind::file || is_instrument(module.path)) continue;
        const bool is_program = base_name(module.path).find(".so") == std::string_view::npos;
        const std::string name = is_program ? module.path : likely_soname(module.path);
        order.push_back(libraries.objects.size());
        libraries.objects.push_back(
            {.name = name, .is_program = is_program, .module = module, .ranks = {rank}});
    }
    libraries.load_orders[std::move(order)] = {rank};
    return libraries;
}

ObjectIndex LibraryMerger::index_of(LoadedObject object) {
    const auto [first, last] = by_path_.equal_range(object.module.path);
    for (auto known = first; known != last; ++known) {
        if (object_identity(all_.objects[known->second]) == object_identity(object)) return known->second;
    }
    by_path_.emplace(object.module.path, all_.objects.size());
    all_.objects.push_back(std::move(object));
    return all_.objects.size() - 1;
}

void LibraryMerger::add(LoadedLibraries later) {
    std::vector<ObjectIndex> indexes;
    for (LoadedObject& object : later.objects) {
        const Ranks ranks = std::exchange(object.ranks, {});
        indexes.push_back(index_of(std::move(object)));
        add_ranks(all_.objects[indexes.back()].ranks, ranks);
    }
    for (const auto& [foreign_order, ranks] : later.load_orders) {
        std::vector<ObjectIndex> order;
        for (const ObjectIndex index : foreign_order) order.push_back(indexes.at(index));
        add_ranks(all_.load_orders[std::move(order)], ranks);
    }
    for (const auto& [load, ranks] : later.unexpected)
        add_ranks(all_.unexpected[{indexes.at(load.first), load.second}], ranks);
    for (const auto& [setting, ranks] : later.settings) add_ranks(all_.settings[setting], ranks);
    for (const auto& [problem, ranks] : later.damage) add_ranks(damaged_ranks(all_, problem), ranks);
    all_.hosts.merge(later.hosts);
    add_ranks(all_.not_started, later.not_started);
    all_.stopped = all_.stopped || later.stopped;
}

LoadedLibraries read_libraries(const std::string& run, unsigned jobs) {
    read_run_record(run);
    const Ranks ranks = list_ranks(run);
    std::vector<Problem> damage;
    const std::vector<ExpectedLibraries> expected = read_expected_libraries(run, &damage);
    LibraryMerger merger;
    merger.add(libraries_of_run(damage));
    for (std::size_t first = 0; first < ranks.size(); first += ranks_in_a_batch) {
        std::vector<LoadedLibraries> batch(std::min(ranks_in_a_batch, ranks.size() - first));
        parallel_for(batch.size(), jobs, [&](std::size_t index) {
            const RankNumber rank = ranks[first + index];
            batch[index] = libraries_of_rank(
                rank, read_rank_records(RankFolder::listed(rank_folder(run, rank))), expected);
        });
        for (LoadedLibraries& of_rank : batch) merger.add(std::move(of_rank));
    }
    LoadedLibraries libraries = std::move(merger).take();
    const SavedCopies copies = find_saved_copies(run);
    for (LoadedObject& object : libraries.objects) attach_saved_copy(object.module, copies);
    return libraries;
}

std::vector<std::string> hosts_of(const LoadedLibraries& loads, const Ranks& ranks) {
    std::set<std::string_view> hosts;
    for (const RankNumber rank : ranks) hosts.insert(loads.hosts.at(rank));
    hosts.erase("");
    return {hosts.begin(), hosts.end()};
}

std::string name_ranks(const LoadedLibraries& loads, const Ranks& ranks) {
    const auto is_elsewhere = [&](const auto& entry) { return entry.second != loads.hosts.begin()->second; };
    return name_ranks(ranks, std::ranges::any_of(loads.hosts, is_elsewhere) ? hosts_of(loads, ranks)
                                                                            : std::vector<std::string>{});
}

bool matches(const LoadedObject& object, const std::string& text) {
    return strcasestr(object.name.c_str(), text.c_str()) != nullptr ||
           strcasestr(object.module.path.c_str(), text.c_str()) != nullptr;
}

bool is_recording(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::status(path, ignored);
    if (!is_regular_file(status)) return is_directory(status);
    try {
        const ProfileFile file{path, ProfileFile::Extent::start};
        const std::string_view start = as_text(file.bytes());
        const bool is_executable =
            (status.permissions() & std::filesystem::perms::owner_exec) != std::filesystem::perms::none;
        return file.format() != nullptr ||
               !(is_executable || start.starts_with("\177ELF") || start.starts_with("#!"));
    } catch (const Error&) {
        return (status.permissions() & std::filesystem::perms::owner_exec) == std::filesystem::perms::none;
    }
}

LoadedLibraries read_libraries_of(const std::vector<std::string>& names, std::vector<Problem>& warnings) {
    const Inputs inputs = find_inputs(names);
    if (!inputs.runs.empty()) {
        if (inputs.runs.size() > 1 || !inputs.ranks.empty()) {
            throw usage_error("libs reads one run at a time",
                              "mpiprof libs " + shell_quote(inputs.runs.front()));
        }
        warnings = read_run_record(inputs.runs.front()).warnings;
        LoadedLibraries loads = read_libraries(inputs.runs.front());
        warn_of_unknown_hosts(loads, warnings);
        return loads;
    }
    LoadedLibraries loads = libraries_of_files(inputs.ranks, warnings);
    if (loads.hosts.empty() && !warnings.empty()) throw Error{warnings.front()};
    warnings.insert(warnings.end(), inputs.warnings.begin(), inputs.warnings.end());
    return loads;
}

std::vector<LoadedLibraries> read_libraries_of_each(const std::string& name) {
    const Inputs inputs = find_inputs({name});
    std::vector<LoadedLibraries> all_loads;
    for (const std::string& run : inputs.runs) all_loads.push_back(read_libraries(run));
    if (inputs.ranks.empty()) return all_loads;
    std::vector<Problem> flaws;
    LoadedLibraries& loads = all_loads.emplace_back(libraries_of_files(inputs.ranks, flaws));
    for (Problem& flaw : flaws) loads.damage.emplace_back(std::move(flaw), Ranks{});
    return all_loads;
}

}  // namespace mpiprof

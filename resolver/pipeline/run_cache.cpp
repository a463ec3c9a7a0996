#include "resolver/pipeline/run_cache.hpp"

#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>

#include "resolver/bytes/mapped_file.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_magic = "mpiprof cache ";

fs::path cache_path(const std::string& run) {
    return cache_folder(run) / "resolved";
}

unsigned version_in(std::string_view first_line) {
    if (!first_line.starts_with(cache_magic)) return 0;
    return parse_integer<unsigned>(first_line.substr(cache_magic.size())).value_or(0);
}

std::uint32_t extend_checksum(std::uint32_t checksum, std::string_view bytes) {
    return libdeflate_crc32(checksum, bytes.data(), bytes.size());
}

std::uint32_t checksum_of_mapped(std::string_view content) {
    std::uint32_t checksum = 0;
    PageReturn pages{bytes_of(content)};
    for (std::size_t position = 0; position < content.size(); position += PageReturn::step) {
        checksum = extend_checksum(checksum, content.substr(position, PageReturn::step));
        pages.advance_to(position);
    }
    return checksum;
}

// The analyses follow ids without checking them, so those of a cache are checked once, here.

void require(bool condition) {
    if (!condition) throw MalformedInput{"its tables do not fit together"};
}

template <class Row>
void require_row(Id<Row> id, const Table<Row>& table) {
    require(id.index < table.size());
}

template <class Row>
void require_row_or_none(Id<Row> id, const Table<Row>& table) {
    if (id) require_row(id, table);
}

template <class Enum>
void require_at_most(Enum value, Enum last) {
    require(value >= Enum{} && value <= last);
}

void check_rank(const Rank& rank, const Table<Location>& locations) {
    require_at_most(rank.data, RankData::skipped);
    for (const auto& [kind, tallies] : rank.tallies) {
        for (const LocationId place : tallies.places) require_row(place, locations);
        tallies.for_each([](const Tally& /*readable*/) {});
    }
    for (const Series& series : rank.series) series.points.unpack();
    for (const Snapshot& snapshot : rank.snapshots) {
        for (const LocationId frame : snapshot.stack) require_row(frame, locations);
        require_row_or_none(snapshot.details.place, locations);
    }
}

void check_profile(const Profile& profile) {
    require_at_most(profile.shape, CostShape::arcs);
    require_at_most(profile.job.stack_source, StackSource::branch_records);
    for (const Module& module : profile.modules) {
        require_at_most(module.kind, ModuleKind::unknown);
        require_at_most(module.architecture, Architecture::arm);
    }
    for (const Location& location : profile.locations) {
        require_row(location.module, profile.modules);
        require_row_or_none(location.label, profile.labels);
    }
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& node = profile.stacks[id];
        require(!node.caller || (node.caller < id && node.location));
        require_row_or_none(node.location, profile.locations);
    }
    for (const Rank& rank : profile.ranks) check_rank(rank, profile.locations);
}

void check_libraries(const LoadedLibraries& libraries) {
    const auto require_known = [&](const Ranks& ranks) {
        for (const RankNumber rank : ranks) require(libraries.hosts.contains(rank));
    };
    const auto require_some = [&](const Ranks& ranks) {
        require(!ranks.empty());
        require_known(ranks);
    };
    for (const LoadedObject& object : libraries.objects) {
        require_at_most(object.found_by.rule, SearchRule::unknown);
        require_some(object.ranks);
    }
    for (const auto& [order, ranks] : libraries.load_orders) {
        for (const ObjectIndex index : order) require(index < libraries.objects.size());
        require_some(ranks);
    }
    for (const auto& [load, ranks] : libraries.unexpected) {
        require(load.first < libraries.objects.size());
        require_some(ranks);
    }
    for (const auto& [setting, ranks] : libraries.settings) require_some(ranks);
    for (const auto& [problem, ranks] : libraries.damage) require_known(ranks);
    require_known(libraries.not_started);
}

void check_symbols(const Profile& profile, const Symbols& symbols) {
    require(symbols.locations.size() == profile.locations.size() &&
            symbols.modules.size() == profile.modules.size());
    for (const Function& function : symbols.functions) {
        require_row(function.module, profile.modules);
        require_row_or_none(function.file, symbols.files);
        require_at_most(function.named_by, NamedBy::address);
    }
    for (const ResolvedLocation& location : symbols.locations) {
        require(!location.frames.empty());
        for (const Frame& frame : location.frames) {
            require_row(frame.function, symbols.functions);
            require_row_or_none(frame.file, symbols.files);
        }
    }
}

void check_costs(const Profile& profile, const RankCosts& costs) {
    for (const Stream& stream : costs) {
        for (const StackCost& entry : stream.stacks) {
            require_row(entry.stack, profile.stacks);
            require_row(profile.stacks[entry.stack].location, profile.locations);
            require_row(entry.metric, profile.metrics);
        }
        for (const ArcCost& arc : stream.arcs) {
            require_row(arc.call_site, profile.locations);
            require_row(arc.callee, profile.locations);
            require_row(arc.metric, profile.metrics);
        }
    }
}

/// root may write anywhere, but would leave a folder that the run's owner cannot remove.
bool may_write_into(const std::string& run) {
    struct stat status {};
    if (stat(run.c_str(), &status) != 0 || (status.st_mode & S_IWUSR) == 0) return false;
    return geteuid() != 0 || status.st_uid == 0;
}

/// Takes the descriptor. Returns whether all reached the file.
bool write_content(int descriptor, const CacheOrigin& origin, const Measurements& measured,
                   const Symbols& symbols) {
    const auto close_file = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close_file)> file{fdopen(descriptor, "wb"), close_file};
    if (!file) {
        close(descriptor);
        return false;
    }
    std::uint32_t checksum = 0;
    const auto write = [&](const std::string& bytes) {
        checksum = extend_checksum(checksum, bytes);
        std::fwrite(bytes.data(), 1, bytes.size(), file.get());
    };
    write(std::string{cache_magic} + std::to_string(cache_version) + '\n');
    static_assert(field_count<CachedRun>() == 4, "write each of its fields");
    write(encode(origin));
    write(encode(measured.profile));
    write(encode(measured.libraries));
    write(encode(symbols));
    for (const RankId rank : measured.profile.ranks.ids()) write(encode(measured.profile.costs.get(rank)));
    std::fwrite(&checksum, sizeof checksum, 1, file.get());
    return std::fflush(file.get()) == 0 && std::ferror(file.get()) == 0;
}

}  // namespace

unsigned stored_cache_version(const std::string& run) {
    std::array<char, 32> line{};
    std::ifstream{cache_path(run)}.getline(line.data(), line.size());
    return version_in(line.data());
}

CachedRun decode_run_cache(Bytes content, PageReturn pages) {
    const std::size_t line_end = as_text(content).find('\n');
    const unsigned version = version_in(as_text(content).substr(0, line_end));
    if (line_end == std::string_view::npos || version == 0 || version > cache_version)
        throw MalformedInput{"its version is unknown"};

    Decoder decoder{content.subspan(line_end + 1)};
    CachedRun cached = version == 1 ? decode_version_1(decoder) : decoder.take<CachedRun>();
    Profile& profile = cached.profile;
    check_profile(profile);
    check_symbols(profile, cached.symbols);
    if (cached.libraries) check_libraries(*cached.libraries);
    for (const RankId rank : profile.ranks.ids()) {
        auto costs = decoder.take<RankCosts>();
        check_costs(profile, costs);
        profile.costs.put(rank, std::move(costs));
        pages.advance_to(decoder.position());
    }
    return cached;
}

std::optional<CachedRun> read_run_cache(const std::string& run) {
    try {
        const MappedFile file{cache_path(run)};
        Cursor cursor{file.bytes()};
        const Bytes content = cursor.take(cursor.remaining() - sizeof(std::uint32_t));
        if (cursor.read<std::uint32_t>() != checksum_of_mapped(as_text(content))) return std::nullopt;
        return decode_run_cache(content, PageReturn{content});
    } catch (const Error&) {
        return std::nullopt;
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

void write_run_cache(const std::string& run, const CacheOrigin& origin, const Measurements& measured,
                     const Symbols& symbols) {
    if (!may_write_into(run) || stored_cache_version(run) > cache_version) return;
    std::error_code failure;
    fs::create_directory(cache_folder(run), failure);
    std::string draft = cache_path(run).native() + ".XXXXXX";
    const int descriptor = mkstemp(draft.data());
    if (descriptor < 0) return;
    // Whoever may read the run's record may read its cache.
    const fs::perms rights = fs::status(run_record_path(run), failure).permissions();
    if (!failure) fs::permissions(draft, rights, failure);
    if (write_content(descriptor, origin, measured, symbols)) fs::rename(draft, cache_path(run), failure);
    fs::remove(draft, failure);
}

}  // namespace mpiprof

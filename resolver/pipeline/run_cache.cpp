#include "resolver/pipeline/run_cache.hpp"

#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "resolver/pipeline/cache_check.hpp"
#include "resolver/pipeline/cache_codec.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

fs::path cache_path(const std::string& run) {
    return cache_folder(run) / "resolved";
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

void add_to_fingerprint(RunFingerprint& fingerprint, const std::string& name, std::uint64_t size) {
    fingerprint.size += size;
    fingerprint.hash = extend_checksum(fingerprint.hash, name + ' ' + std::to_string(size) + '\n');
}

std::uint64_t size_or_zero(const fs::path& file) {
    std::error_code no_file;
    const std::uintmax_t size = fs::file_size(file, no_file);
    return no_file ? 0 : size;
}

RunFingerprint fingerprint_folder(const fs::path& folder) {
    std::error_code unreadable;
    std::vector<fs::path> files{fs::directory_iterator{folder, unreadable}, fs::directory_iterator{}};
    std::sort(files.begin(), files.end());
    RunFingerprint fingerprint;
    for (const fs::path& file : files) add_to_fingerprint(fingerprint, file.filename(), size_or_zero(file));
    return fingerprint;
}

/// root may write anywhere, but would leave a folder that the run's owner cannot remove.
bool may_write_into(const std::string& run) {
    struct stat status {};
    if (stat(run.c_str(), &status) != 0 || (status.st_mode & S_IWUSR) == 0) return false;
    return geteuid() != 0 || status.st_uid == 0;
}

/// Takes the descriptor. Returns whether all reached the file.
bool write_content(int descriptor, const CachedRun& content) {
    const auto close_file = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close_file)> file{fdopen(descriptor, "wb"), close_file};
    if (!file) {
        close(descriptor);
        return false;
    }
    CacheWriter writer{std::string{cache_magic}};
    std::uint32_t checksum = 0;
    const auto write = [&](const auto&... values) {
        (writer.put(values), ...);
        checksum = extend_checksum(checksum, writer.bytes);
        std::fwrite(writer.bytes.data(), 1, writer.bytes.size(), file.get());
        writer.bytes.clear();
    };
    const Profile& profile = content.resolved.profile;
    write(content.fingerprint.size, content.fingerprint.hash, content.unwinding_files, profile);
    write(content.resolved.symbols);
    for (const RankId rank : profile.ranks.ids()) write(profile.costs.get(rank));
    std::fwrite(&checksum, sizeof checksum, 1, file.get());
    return std::fflush(file.get()) == 0 && std::ferror(file.get()) == 0;
}

}  // namespace

std::vector<RunFingerprint> fingerprint_ranks(const std::string& run, std::span<const RankNumber> ranks,
                                              unsigned jobs) {
    std::vector<RunFingerprint> parts(ranks.size());
    parallel_for(ranks.size(), jobs, [&](std::size_t index) {
        parts[index] = fingerprint_folder(rank_folder(run, ranks[index]));
    });
    return parts;
}

RunFingerprint fingerprint_run(const std::string& run, std::span<const RankNumber> ranks,
                               std::span<const RunFingerprint> of_ranks) {
    RunFingerprint whole;
    add_to_fingerprint(whole, "run", size_or_zero(run_record_path(run)));
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        add_to_fingerprint(whole, std::to_string(ranks[index]) + ' ' + std::to_string(of_ranks[index].hash),
                           of_ranks[index].size);
    }
    return whole;
}

CachedRun decode_run_cache(Bytes body, PageReturn pages) {
    CacheReader reader{body};
    CachedRun cached;
    Profile& profile = cached.resolved.profile;
    reader.get(cached.fingerprint.size);
    reader.get(cached.fingerprint.hash);
    reader.get(cached.unwinding_files);
    reader.get(profile);
    reader.get(cached.resolved.symbols);
    check_tables(cached.resolved);
    for (const RankId rank : profile.ranks.ids()) {
        const auto costs = reader.take<RankCosts>();
        check_costs(profile, costs);
        profile.costs.put(rank, costs);
        pages.advance_to(reader.position());
    }
    return cached;
}

std::optional<CachedRun> read_run_cache(const std::string& run) {
    try {
        const MappedFile file{cache_path(run)};
        Cursor cursor{file.bytes()};
        const std::string_view content = as_text(cursor.take(cursor.remaining() - sizeof(std::uint32_t)));
        if (!content.starts_with(cache_magic) ||
            cursor.read<std::uint32_t>() != checksum_of_mapped(content)) {
            return std::nullopt;
        }
        const Bytes body = bytes_of(content.substr(cache_magic.size()));
        return decode_run_cache(body, PageReturn{body});
    } catch (const Error&) {
        return std::nullopt;
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

void write_run_cache(const std::string& run, const CachedRun& content) {
    if (!may_write_into(run)) return;
    std::error_code failure;
    fs::create_directory(cache_folder(run), failure);
    std::string draft = cache_path(run).native() + ".XXXXXX";
    const int descriptor = mkstemp(draft.data());
    if (descriptor < 0) return;
    // Whoever may read the run's record may read its cache.
    const fs::perms rights = fs::status(run_record_path(run), failure).permissions();
    if (!failure) fs::permissions(draft, rights, failure);
    if (write_content(descriptor, content)) fs::rename(draft, cache_path(run), failure);
    fs::remove(draft, failure);
}

}  // namespace mpiprof

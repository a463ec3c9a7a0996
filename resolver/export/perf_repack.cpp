#include "resolver/export/perf_repack.hpp"

#include <zstd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <memory>

#include "resolver/bytes/decompress.hpp"
#include "resolver/bytes/mapped_file.hpp"
#include "resolver/import/perf/record_stream.hpp"
#include "resolver/import/recording.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

/// So much always fits into one compressed record, and into perf's buffer for unpacking it.
constexpr std::size_t repacked_slice = 60'000;

/// Only a record that perf filled completely can lie inside a block.
constexpr std::size_t full_record = 65'000;

/// Behind the magic number and the header's size.
constexpr std::size_t layout_offset = 16;

void put_bytes(std::ostream& output, Bytes bytes) {
    output << as_text(bytes);
}

template <class Value>
void put_value(std::ostream& output, const Value& value) {
    put_bytes(output, std::as_bytes(std::span{&value, 1}));
}

std::uint64_t bytes_written(std::ostream& output) {
    return static_cast<std::uint64_t>(output.tellp());
}

/// Gives `visit` each record, and all the bytes that it is stored in. Throws MalformedInput.
template <class Visit>
void for_each_stored_record(Bytes records, const Visit& visit) {
    for (Cursor cursor{records}; !cursor.at_end();) {
        const std::size_t start = cursor.position();
        const std::optional<perf::Record> record = perf::take_record(cursor);
        if (!record) throw MalformedInput{"it ends within a record"};
        cursor.skip(perf::uncounted_size(*record));
        visit(*record, records.subspan(start, cursor.position() - start));
    }
}

/// Writes a new zstd stream, in which each record ends a block.
class RecordRepacker {
public:
    explicit RecordRepacker(std::ostream& output) : output_{output} {
        if (!packer_) throw std::bad_alloc{};
        ZSTD_CCtx_setParameter(packer_.get(), ZSTD_c_compressionLevel, 1);
    }

    void operator()(const perf::Record& record, Bytes stored) {
        const std::optional<Bytes> packed = perf::packed_part(record);
        if (!packed) return put_bytes(output_, stored);
        std::size_t size = 0;
        unpacker_.fill(*packed, unpacked_, size, perf::max_unpacked_record_size);
        for (std::size_t done = 0; done < size; done += repacked_slice)
            put_slice(Bytes{unpacked_}.subspan(done, std::min(repacked_slice, size - done)));
    }

private:
    void put_slice(Bytes slice) {
        ZSTD_inBuffer from{slice.data(), slice.size(), 0};
        ZSTD_outBuffer to{packed_.data(), packed_.size(), 0};
        if (ZSTD_compressStream2(packer_.get(), &to, &from, ZSTD_e_flush) != 0) throw std::bad_alloc{};
        const auto size = static_cast<std::uint16_t>(sizeof(perf::RecordHeader) + to.pos);
        put_value(output_, perf::RecordHeader{perf::RecordType::compressed, 0, size});
        put_bytes(output_, Bytes{packed_}.first(to.pos));
    }

    std::ostream& output_;
    Decompressor unpacker_{Compression::zstd};
    std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> packer_{ZSTD_createCCtx(), ZSTD_freeCCtx};
    std::vector<std::byte> unpacked_;
    std::vector<std::byte> packed_ = std::vector<std::byte>(full_record);
};

bool put_repacked_records(Bytes records, std::ostream& output) {
    RecordRepacker repacker{output};
    try {
        for_each_stored_record(records, std::ref(repacker));
        return true;
    } catch (const MalformedInput&) {
        return false;
    }
}

/// The table behind the records gives each feature's place in the file, which moves with their end.
void put_moved_features(Bytes file, const perf::FileLayout& layout, std::ostream& output) {
    const std::uint64_t old_start = layout.records.offset + layout.records.size;
    const std::uint64_t new_start = bytes_written(output);
    Cursor cursor{file};
    cursor.seek(old_start);
    for (const std::uint64_t word : layout.features) {
        for (int count = std::popcount(word); count > 0; --count) {
            const auto section = cursor.read<perf::FileSection>();
            put_value(output, perf::FileSection{section.offset - old_start + new_start, section.size});
        }
    }
    put_bytes(output, cursor.take(cursor.remaining()));
}

/// Of the features that an unfinished file lacks, perf needs only this one.
void put_compression_feature(perf::FileLayout& layout, std::ostream& output) {
    constexpr struct {
        std::uint32_t version = 0, zstd = 1, level = 1, ratio = 1, buffer_size = 2 * repacked_slice;
    } compression;
    layout.features = {std::uint64_t{1} << static_cast<unsigned>(perf::Feature::compression)};
    put_value(output,
              perf::FileSection{bytes_written(output) + sizeof(perf::FileSection), sizeof compression});
    put_value(output, compression);
}

void repack_in_place(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    const MappedFile file{path};
    if (!perf_may_refuse(file.bytes()) || !perf::read_file_header(file.bytes()).damage.empty()) return;
    const fs::path draft = path.parent_path() / "perf.draft";
    std::ofstream output{draft, std::ios::binary};
    std::error_code failure;
    fs::permissions(draft, fs::status(path, failure).permissions(), failure);
    const bool is_whole = !failure && repack_perf_data(file.bytes(), output);
    output.close();
    if (is_whole && output) {
        fs::last_write_time(draft, fs::last_write_time(path, failure), failure);  // tells when the run ended
        fs::rename(draft, path, failure);
    }
    fs::remove(draft, failure);
}

}  // namespace

bool perf_may_refuse(Bytes perf_data) {
    if (!perf_format.recognizes(perf_data)) return false;
    bool may_refuse = false;
    try {
        const perf::FileHeader header = perf::read_file_header(perf_data);
        may_refuse = !header.damage.empty();
        for_each_stored_record(header.records, [&](const perf::Record& record, Bytes stored) {
            may_refuse = may_refuse || (perf::packed_part(record) && stored.size() > full_record);
        });
    } catch (const MalformedInput&) {
        return may_refuse;  // the import tells of the damage
    }
    return may_refuse;
}

bool repack_perf_data(Bytes perf_data, std::ostream& output) {
    const perf::FileHeader header = perf::read_file_header(perf_data);
    put_bytes(output, perf_data.first(static_cast<std::size_t>(header.records.data() - perf_data.data())));
    const bool is_whole = put_repacked_records(header.records, output);
    if (header.piped) return is_whole;

    const auto old_layout = Cursor{perf_data.subspan(layout_offset)}.read<perf::FileLayout>();
    perf::FileLayout layout = old_layout;
    layout.records.size = bytes_written(output) - layout.records.offset;
    if (header.damage.empty()) {
        put_moved_features(perf_data, old_layout, output);
    } else {
        put_compression_feature(layout, output);
    }
    put_value(output.seekp(layout_offset), layout);
    return is_whole;
}

void repack_run_profiles(const std::filesystem::path& run) {
    const std::vector<RankNumber> ranks = list_ranks(run);
    parallel_for(ranks.size(), 0, [&](std::size_t index) {
        try {
            repack_in_place(rank_folder(run, ranks[index]) / "perf.data");
        } catch (const Error&) {
            return;  // it has none, or the report will say why that cannot be read
        }
    });
}

}  // namespace mpiprof

#include "resolver/bytes/decompress.hpp"

#define ZLIB_CONST
#include <libdeflate.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <new>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {

class Decompressor::Codec {
public:
    struct Step {
        std::size_t read = 0;
        std::size_t written = 0;
        bool stream_ended = false;
        bool damaged = false;
    };

    Codec() = default;
    Codec(const Codec&) = delete;
    Codec& operator=(const Codec&) = delete;
    virtual ~Codec() = default;

    virtual Step step(Bytes input, std::span<std::byte> output) = 0;
};

namespace {

class ZlibCodec final : public Decompressor::Codec {
public:
    ZlibCodec() {
        constexpr int zlib_or_gzip_header = 32;
        if (inflateInit2(&stream_, MAX_WBITS + zlib_or_gzip_header) != Z_OK) throw std::bad_alloc{};
    }
    ~ZlibCodec() override { inflateEnd(&stream_); }

    Step step(Bytes input, std::span<std::byte> output) override {
        const std::size_t offered = std::min<std::size_t>(input.size(), UINT_MAX);
        stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
        stream_.avail_in = static_cast<uInt>(offered);
        stream_.next_out = reinterpret_cast<Bytef*>(output.data());
        stream_.avail_out = static_cast<uInt>(output.size());
        const int status = inflate(&stream_, Z_NO_FLUSH);
        const Step result{offered - stream_.avail_in, output.size() - stream_.avail_out,
                          status == Z_STREAM_END,
                          status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
        if (result.stream_ended) inflateReset(&stream_);
        return result;
    }

private:
    z_stream stream_{};
};

class ZstdCodec final : public Decompressor::Codec {
public:
    ZstdCodec() {
        if (!stream_) throw std::bad_alloc{};
    }

    Step step(Bytes input, std::span<std::byte> output) override {
        ZSTD_inBuffer from{input.data(), input.size(), 0};
        ZSTD_outBuffer to{output.data(), output.size(), 0};
        const std::size_t status = ZSTD_decompressStream(stream_.get(), &to, &from);
        return {from.pos, to.pos, status == 0, ZSTD_isError(status) != 0};
    }

private:
    std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                       ZSTD_freeDStream};
};

class XzCodec final : public Decompressor::Codec {
public:
    XzCodec() { restart(); }
    ~XzCodec() override { lzma_end(&stream_); }

    Step step(Bytes input, std::span<std::byte> output) override {
        stream_.next_in = reinterpret_cast<const std::uint8_t*>(input.data());
        stream_.avail_in = input.size();
        stream_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
        stream_.avail_out = output.size();
        const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
        const Step result{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                          status == LZMA_STREAM_END,
                          status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR};
        if (result.stream_ended) restart();
        return result;
    }

private:
    void restart() {
        constexpr std::uint64_t max_dictionary_memory = std::uint64_t{256} << 20;  // xz -9 needs 65 MiB
        if (lzma_stream_decoder(&stream_, max_dictionary_memory, 0) != LZMA_OK) throw std::bad_alloc{};
    }

    lzma_stream stream_{};
};

std::unique_ptr<Decompressor::Codec> codec_for(Compression compression) {
    if (compression == Compression::zstd) return std::make_unique<ZstdCodec>();
    if (compression == Compression::xz) return std::make_unique<XzCodec>();
    return std::make_unique<ZlibCodec>();
}

/// libdeflate is three times as fast as zlib, but cannot save the start of a cut stream.
libdeflate_result inflate_at_once(Bytes packed, std::span<std::byte> output) {
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater{
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
    if (!inflater) throw std::bad_alloc{};
    return libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), output.data(),
                                      output.size(), nullptr);
}

}  // namespace

std::optional<Compression> compression_of(Bytes bytes) {
    const std::string_view text = as_text(bytes);
    if (text.starts_with("\x1f\x8b\x08")) return Compression::gzip;
    if (text.starts_with("\x28\xb5\x2f\xfd")) return Compression::zstd;
    if (text.starts_with("\3757zXZ")) return Compression::xz;
    return std::nullopt;
}

UnpackedTooLarge::UnpackedTooLarge(std::uint64_t limit)
    : MalformedInput{"it unpacks to more than the limit of " + format_size(limit)} {}

Decompressor::Decompressor(Compression compression, Content content) : codec_{codec_for(compression)} {
    if (content == Content::text) lines_.emplace();
}

Decompressor::~Decompressor() = default;

void Decompressor::fill(Bytes packed, std::vector<std::byte>& buffer, std::size_t& filled,
                        std::uint64_t limit) {
    for (bool more = !packed.empty(); more;) {
        if (buffer.size() < filled + spare_room) buffer.resize(filled + spare_room);
        const Codec::Step step = codec_->step(packed, std::span{buffer}.subspan(filled, spare_room));
        filled += step.written;
        packed = packed.subspan(step.read);
        finished_ = step.stream_ended;
        if (filled > limit) throw UnpackedTooLarge{limit};
        if (step.damaged) throw MalformedInput{"its compressed data is damaged"};
        if (lines_ && lines_->find_overlong(as_text(Bytes{buffer}.first(filled))))
            throw MalformedInput{std::string{overlong_line}};
        more = !packed.empty() || (step.written == spare_room && !finished_);
    }
}

void Decompressor::feed(Bytes packed, std::vector<std::byte>& output, std::uint64_t limit) {
    std::size_t filled = output.size();
    try {
        fill(packed, output, filled, limit);
    } catch (const MalformedInput&) {
        output.resize(filled);
        throw;
    }
    output.resize(filled);
}

Unpacked decompress(Compression compression, Bytes packed, std::uint64_t limit, Content content) {
    Unpacked result;
    Decompressor decompressor{compression, content};
    try {
        decompressor.feed(packed, result.bytes, limit);
        result.complete = decompressor.finished();
    } catch (const UnpackedTooLarge&) {
        throw;
    } catch (const MalformedInput&) {
        result.complete = false;
    }
    return result;
}

void decompress_exactly(Compression compression, Bytes packed, std::span<std::byte> output) {
    const bool filled =
        compression == Compression::zstd
            ? ZSTD_decompress(output.data(), output.size(), packed.data(), packed.size()) == output.size()
            : inflate_at_once(packed, output) == LIBDEFLATE_SUCCESS;
    if (!filled) throw MalformedInput{"its compressed data is damaged"};
}

}  // namespace mpiprof

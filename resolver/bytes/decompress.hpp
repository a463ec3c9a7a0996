// Unpacks zlib, gzip, zstd and xz data, never beyond a limit.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/bytes/lines.hpp"

namespace mpiprof {

enum class Compression { zlib, gzip, zstd, xz };

/// For one file or section: above real use, and below what a few crafted megabytes can ask for.
inline constexpr std::uint64_t max_unpacked_size = std::uint64_t{8} << 30;

/// Text is unpacked only up to a line that is too long, which then counts as damage.
enum class Content { any, text };

/// By the magic number. Bare zlib data has none, and is never the answer.
std::optional<Compression> compression_of(Bytes bytes);

/// Data unpacks to more than its reader allows.
class UnpackedTooLarge : public MalformedInput {
public:
    explicit UnpackedTooLarge(std::uint64_t limit);
};

/// Unpacks a stream that arrives in pieces. Streams that follow each other read as one.
class Decompressor {
public:
    /// By so much a buffer may grow beyond what fills it.
    static constexpr std::size_t spare_room = std::size_t{64} << 10;

    explicit Decompressor(Compression compression, Content content = Content::any);
    ~Decompressor();

    /// Appends all that `packed` yields. Throws UnpackedTooLarge where `output` would outgrow `limit`, and
    /// MalformedInput at damage; `output` then holds what came before.
    void feed(Bytes packed, std::vector<std::byte>& output, std::uint64_t limit = max_unpacked_size);

    /// The same for a buffer that is used again and again: it writes from `filled` on, raises that, and never
    /// shrinks the buffer, so that no byte is cleared twice.
    void fill(Bytes packed, std::vector<std::byte>& buffer, std::size_t& filled, std::uint64_t limit);

    /// Whether what was fed ends where a stream ends.
    bool finished() const { return finished_; }

    class Codec;

private:
    std::unique_ptr<Codec> codec_;
    std::optional<LineWatch> lines_;
    bool finished_ = false;
};

struct Unpacked {
    std::vector<std::byte> bytes;
    bool complete = false;  ///< false for cut or damaged data: `bytes` is what could be saved
};

/// Throws only UnpackedTooLarge.
Unpacked decompress(Compression compression, Bytes packed, std::uint64_t limit = max_unpacked_size,
                    Content content = Content::any);

/// The fast way for zlib and zstd data of known size. Throws MalformedInput unless it fills `output` exactly.
void decompress_exactly(Compression compression, Bytes packed, std::span<std::byte> output);

}  // namespace mpiprof

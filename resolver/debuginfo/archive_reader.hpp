// Reads the members of packages and compressed files in order. The only user of libarchive.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "resolver/bytes/cursor.hpp"

struct archive;

namespace mpiprof {

struct ArchiveMember {
    std::string path;  ///< as the archive has it: not to be trusted
    std::uint64_t size = 0;
    bool is_regular = false;
};

/// Throws MalformedInput for what libarchive cannot read.
class ArchiveReader {
public:
    enum class Content {
        members,  ///< ar, tar, cpio or rpm, under any usual compression
        stream,   ///< one nameless member: the data, unpacked where it is compressed
    };

    ArchiveReader(Bytes bytes, Content content);

    /// Reads the current member of `outer` as an archive.
    explicit ArchiveReader(ArchiveReader* outer);

    std::optional<ArchiveMember> next();

    /// The next piece of the current member, valid until the next call. Only the last is short.
    Bytes read();

private:
    void check(long status) const;

    std::unique_ptr<archive, int (*)(archive*)> handle_;
    std::unique_ptr<std::array<std::byte, 1 << 18>> buffer_;
};

}  // namespace mpiprof

#include "resolver/debuginfo/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <cerrno>

namespace mpiprof {
namespace {

/// Not "all", which would start outside programs for rarer compressions.
archive* new_reader(ArchiveReader::Content content) {
    archive* const handle = archive_read_new();
    if (handle == nullptr) throw std::bad_alloc{};
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_lzma, archive_read_support_filter_zstd, archive_read_support_filter_lz4,
          archive_read_support_filter_rpm}) {
        support(handle);
    }
    if (content == ArchiveReader::Content::stream) {
        archive_read_support_format_raw(handle);
    } else {
        archive_read_support_format_ar(handle);
        archive_read_support_format_tar(handle);
        archive_read_support_format_cpio(handle);
    }
    return handle;
}

la_ssize_t read_from_outer(archive* inner, void* outer, const void** data) {
    try {
        const Bytes piece = static_cast<ArchiveReader*>(outer)->read();
        *data = piece.data();
        return static_cast<la_ssize_t>(piece.size());
    } catch (const MalformedInput& damage) {
        archive_set_error(inner, EILSEQ, "%s", damage.what());
        return -1;
    }
}

}  // namespace

ArchiveReader::ArchiveReader(Bytes bytes, Content content) : handle_{new_reader(content), archive_read_free} {
    check(archive_read_open_memory(handle_.get(), bytes.data(), bytes.size()));
}

ArchiveReader::ArchiveReader(ArchiveReader* outer)
    : handle_{new_reader(Content::members), archive_read_free} {
    check(archive_read_open(handle_.get(), outer, nullptr, read_from_outer, nullptr));
}

/// A warning is about a name or an attribute, never about the data.
void ArchiveReader::check(long status) const {
    if (status >= 0 || status == ARCHIVE_WARN) return;
    const char* const message = archive_error_string(handle_.get());
    throw MalformedInput{message != nullptr ? message : "it is cut short or damaged"};
}

std::optional<ArchiveMember> ArchiveReader::next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    check(status);
    const char* const path = archive_entry_pathname(entry);
    return ArchiveMember{.path = path != nullptr ? path : "",
                         .size = static_cast<std::uint64_t>(archive_entry_size(entry)),
                         .is_regular = archive_entry_filetype(entry) == AE_IFREG};
}

Bytes ArchiveReader::read() {
    if (!buffer_) buffer_ = std::make_unique<decltype(buffer_)::element_type>();
    const la_ssize_t size = archive_read_data(handle_.get(), buffer_->data(), buffer_->size());
    if (size < 0) check(ARCHIVE_FATAL);
    return Bytes{*buffer_}.first(static_cast<std::size_t>(size));
}

}  // namespace mpiprof

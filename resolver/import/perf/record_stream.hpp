// Hands out a perf.data's records unpacked and in time order. perf copies one CPU's buffer after another,
// so a sample may come before the mapping that it lies in.
#pragma once

#include <functional>
#include <optional>

#include "resolver/import/perf/file_header.hpp"

namespace mpiprof::perf {

/// A compressed record holds one ring buffer's worth, by default half a megabyte.
inline constexpr std::size_t max_unpacked_record_size = std::size_t{256} << 20;

/// Beyond this, records that wait for their turn are handed out in the order known so far.
inline constexpr std::size_t max_waiting_size = std::size_t{256} << 20;

/// Calls `visit` for each record, after `header` has taken in those that belong to it. At damage it
/// hands out all that came before, and then throws MalformedInput. Returns the size of any text that
/// follows the last record: perf's own messages, where they went into the same pipe.
/// With `file_backed`, pages that have been read leave this process's memory.
std::size_t for_each_record(FileHeader& header, bool file_backed,
                            const std::function<void(const Record&)>& visit);

/// The next record as it is stored. Nothing where the rest of `cursor` is less than a record.
std::optional<Record> take_record(Cursor& cursor);

/// Two kinds of record are followed by data that their size does not count.
std::uint64_t uncounted_size(const Record& record);

/// A compressed record's piece of the file's one zstd stream; nothing for any other record.
std::optional<Bytes> packed_part(const Record& record);

}  // namespace mpiprof::perf

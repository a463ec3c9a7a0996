// The numbers of the perf.data format. They are written out here because a file may be newer than
// this machine's <linux/perf_event.h>, which also lacks the records that the perf tool adds.
#pragma once

#include <array>
#include <cstdint>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof::perf {

struct FileSection {
    std::uint64_t offset;
    std::uint64_t size;
};

/// What follows the magic number and the header's size, unless the data went through a pipe.
struct FileLayout {
    std::uint64_t attribute_size;
    FileSection attributes;
    FileSection records;
    FileSection unused;
    std::array<std::uint64_t, 4> features;  ///< a bit for each
};

enum class RecordType : std::uint32_t {
    mmap = 1,
    lost = 2,
    comm = 3,
    throttle = 5,
    fork = 7,
    sample = 9,
    mmap2 = 10,
    lost_samples = 13,
    kernel_symbol = 17,
    deferred_callchain = 22,
    beyond_kernels = 23,  ///< as of Linux 7
    attribute = 64,       ///< from here on they are the tool's, and have no time
    tracing_data = 66,
    build_id = 67,
    finished_round = 68,
    auxtrace = 71,
    stat = 76,
    event_update = 78,
    feature = 80,
    compressed = 81,
    compressed2 = 83,
    beyond_tools = 87,
    beyond_any = 256,
};

struct RecordHeader {
    RecordType type;
    std::uint16_t misc;
    std::uint16_t size;  ///< with this header
};

struct Record {
    RecordType type{};
    std::uint16_t misc = 0;
    Bytes body;
};

enum class CpuMode { unknown, kernel, user, hypervisor, guest_kernel, guest_user };

constexpr CpuMode cpu_mode(std::uint16_t misc) {
    return static_cast<CpuMode>(misc & 7);
}

/// Bits of RecordHeader::misc. Their meaning depends on the record's type.
namespace misc {
inline constexpr std::uint16_t maps_timed_out = 1 << 12;
inline constexpr std::uint16_t mmap_data = 1 << 13;
inline constexpr std::uint16_t comm_exec = 1 << 13;
inline constexpr std::uint16_t fork_exec = 1 << 13;
inline constexpr std::uint16_t mmap_build_id = 1 << 14;
inline constexpr std::uint16_t build_id_size = 1 << 15;
inline constexpr std::uint16_t lost_by_filter = 1 << 15;
}  // namespace misc

/// The fields that an event's samples hold.
enum class Field : std::uint64_t {
    ip = 1 << 0,
    tid = 1 << 1,
    time = 1 << 2,
    address = 1 << 3,
    read = 1 << 4,
    callchain = 1 << 5,
    id = 1 << 6,
    cpu = 1 << 7,
    period = 1 << 8,
    stream_id = 1 << 9,
    raw = 1 << 10,
    branch_stack = 1 << 11,
    user_registers = 1 << 12,
    user_stack = 1 << 13,
    identifier = 1 << 16,
};

/// These, and those that follow them in a sample, up to PERF_SAMPLE_WEIGHT_STRUCT.
inline constexpr std::uint64_t known_fields = (1 << 25) - 1;

/// The parts of Field::read.
namespace read_format {
inline constexpr std::uint64_t time_enabled = 1 << 0;
inline constexpr std::uint64_t time_running = 1 << 1;
inline constexpr std::uint64_t id = 1 << 2;
inline constexpr std::uint64_t group = 1 << 3;
inline constexpr std::uint64_t lost = 1 << 4;
}  // namespace read_format

/// Entries of a call chain that tell where the following ones lie.
namespace context {
inline constexpr auto kernel = static_cast<std::uint64_t>(-128);
inline constexpr auto user = static_cast<std::uint64_t>(-512);
inline constexpr auto user_deferred = static_cast<std::uint64_t>(-640);
inline constexpr auto lowest = static_cast<std::uint64_t>(-4095);
}  // namespace context

/// The sections behind a file's records.
enum class Feature : std::uint64_t {
    build_ids = 2,
    host = 3,
    kernel_release = 4,
    architecture = 6,
    command_line = 11,
    event_names = 12,
    directory_format = 24,
    compression = 27,
};

/// Text in a field that is padded with zero bytes.
inline std::string_view padded_text(Bytes bytes) {
    const std::string_view text = as_text(bytes);
    return text.substr(0, text.find('\0'));
}

}  // namespace mpiprof::perf

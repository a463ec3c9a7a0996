#include "resolver/import/perf/sample.hpp"

#include <algorithm>
#include <bit>

namespace mpiprof::perf {
namespace {

constexpr std::size_t word_size = sizeof(std::uint64_t);

std::vector<CounterValue> take_counters(Cursor& cursor, std::uint64_t format) {
    const auto skip = [&](std::uint64_t parts) {
        cursor.take(static_cast<unsigned>(std::popcount(format & parts)), word_size);
    };
    constexpr std::uint64_t times = read_format::time_enabled | read_format::time_running;
    const bool is_group = (format & read_format::group) != 0;
    std::uint64_t count = is_group ? cursor.read<std::uint64_t>() : 1;
    if (is_group) skip(times);

    std::vector<CounterValue> counters;
    for (; count > 0; --count) {
        const auto value = cursor.read<std::uint64_t>();
        if (!is_group) skip(times);
        if ((format & read_format::id) != 0) counters.push_back({cursor.read<std::uint64_t>(), value});
        skip(read_format::lost);
    }
    return counters;
}

Bytes take_branches(Cursor& cursor, const Attribute& layout) {
    constexpr std::uint64_t with_hardware_index = 1 << 17;
    constexpr std::uint64_t with_counters = 1 << 19;
    const auto count = cursor.read<std::uint64_t>();
    if ((layout.branch_fields & with_hardware_index) != 0) cursor.skip(word_size);
    const Bytes branches = cursor.take(count, sizeof(Branch));
    if ((layout.branch_fields & with_counters) != 0) cursor.take(count, word_size);
    return branches;
}

void skip_vector_registers(Cursor& cursor) {
    const auto [vectors, vector_words, masks, mask_words] = cursor.read<std::array<std::uint64_t, 4>>();
    cursor.take(vectors, vector_words * word_size);
    cursor.take(masks, mask_words * word_size);
}

void take_user_state(Cursor& cursor, const Attribute& layout, Sample& sample) {
    constexpr std::uint64_t abi_64_bit = 2;
    constexpr std::uint64_t abi_with_vectors = 4;
    if (layout.has(Field::user_registers)) {
        const auto abi = cursor.read<std::uint64_t>();
        sample.is_64_bit = (abi & abi_64_bit) != 0;
        if (abi != 0) {
            sample.user_registers =
                cursor.take(static_cast<unsigned>(std::popcount(layout.user_registers)), word_size);
        }
        if ((abi & abi_with_vectors) != 0) skip_vector_registers(cursor);
    }
    const Bytes room = cursor.take(cursor.read<std::uint64_t>());
    if (!room.empty())
        sample.user_stack = room.first(std::min<std::uint64_t>(room.size(), cursor.read<std::uint64_t>()));
}

constexpr int no_register = -1;
constexpr int program_counter = -2;

/// The DWARF number of the register that perf keeps at this bit of its mask.
int dwarf_register(Architecture architecture, unsigned bit) {
    constexpr unsigned aarch64_pc = 32;
    if (architecture == Architecture::aarch64) {
        if (bit == aarch64_pc) return program_counter;
        return bit < aarch64_pc ? static_cast<int>(bit) : no_register;
    }
    constexpr std::array<int, 9> ax_to_ip{0, 3, 2, 1, 4, 5, 6, 7, program_counter};
    constexpr unsigned r8 = 16;
    if (bit < ax_to_ip.size()) return ax_to_ip[bit];
    return bit >= r8 && bit < r8 + 8 ? static_cast<int>(bit - r8) + 8 : no_register;
}

/// perf asks each processor for a set of registers of its own.
Architecture architecture_by_registers(std::uint64_t mask) {
    constexpr std::uint64_t x86_64_set = 0xff0fff;
    constexpr std::uint64_t aarch64_set = 0x1ffffffff;
    constexpr std::uint64_t sve_length = std::uint64_t{1} << 46;
    if (mask == x86_64_set) return Architecture::x86_64;
    return (mask & ~sve_length) == aarch64_set ? Architecture::aarch64 : Architecture::unknown;
}

}  // namespace

Sample parse_sample(const Record& record, const Attribute& layout) {
    Sample sample{.mode = cpu_mode(record.misc)};
    Cursor cursor{record.body};
    cursor.skip(layout.size_of(Field::identifier));
    if (layout.has(Field::ip)) sample.instruction = cursor.read<RuntimeAddress>();
    if (layout.has(Field::tid)) {
        sample.pid = cursor.read<std::uint32_t>();
        sample.tid = cursor.read<std::uint32_t>();
    }
    if (layout.has(Field::time)) sample.time = cursor.read<std::uint64_t>();
    cursor.skip(layout.size_of(Field::address, Field::id, Field::stream_id, Field::cpu));
    if (layout.has(Field::period)) {
        sample.period = cursor.read<std::uint64_t>();
    } else if (!layout.samples_by_frequency()) {
        sample.period = layout.period_or_frequency;
    }
    if (layout.has(Field::read)) sample.counters = take_counters(cursor, layout.read_format);
    if (layout.has(Field::callchain)) sample.callchain = cursor.take(cursor.read<std::uint64_t>(), word_size);
    if (!layout.has(Field::user_stack) && !layout.has_branch_calls()) return sample;

    if (layout.has(Field::raw)) cursor.skip(cursor.read<std::uint32_t>());
    const Bytes branches = layout.has(Field::branch_stack) ? take_branches(cursor, layout) : Bytes{};
    if (layout.has_branch_calls()) sample.branch_calls = branches;
    if (layout.has(Field::user_stack)) take_user_state(cursor, layout, sample);
    return sample;
}

std::optional<StackSnapshot> snapshot_of(const Sample& sample, const Attribute& layout,
                                         Architecture architecture) {
    if (architecture == Architecture::unknown)
        architecture = architecture_by_registers(layout.user_registers);
    if (!sample.is_64_bit ||
        (architecture != Architecture::x86_64 && architecture != Architecture::aarch64)) {
        return std::nullopt;
    }
    StackSnapshot snapshot{.architecture = architecture, .stack = sample.user_stack};
    Cursor values{sample.user_registers};
    for (std::uint64_t mask = layout.user_registers; mask != 0; mask &= mask - 1) {
        const auto value = values.read<std::uint64_t>();
        const int number = dwarf_register(architecture, static_cast<unsigned>(std::countr_zero(mask)));
        if (number == program_counter) {
            snapshot.instruction = RuntimeAddress{value};
        } else if (number != no_register) {
            snapshot.registers[static_cast<std::size_t>(number)] = value;
            snapshot.known_registers |= 1U << number;
        }
    }
    return snapshot;
}

}  // namespace mpiprof::perf

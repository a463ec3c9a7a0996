// Writes small profiles in which a test decides every record, and reads them back as text.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/unit/resolver/import/import_profiles.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {

inline std::string packed_words(const std::vector<std::uint64_t>& words) {
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::uint64_t)};
}

/// A perf.data as from a pipe, with one event of period 1: cpu-clock, unless told otherwise.
class PerfPipe {
public:
    static constexpr std::uint16_t in_kernel = 1;
    static constexpr std::uint16_t in_user = 2;

    /// With `registers`, samples carry those of this mask and a copy of the stack.
    explicit PerfPipe(std::uint64_t registers = 0, std::uint64_t software_event = 0) {
        constexpr std::uint64_t ip_tid_time_callchain = 0x27;
        constexpr std::uint64_t user_state = 0x3000;
        constexpr std::uint64_t sample_id_all = 1 << 18;
        const std::uint64_t fields = ip_tid_time_callchain | (registers != 0 ? user_state : 0);
        record(64, 0,
               packed_words({pair(1, 96), software_event, 1, fields, 0, sample_id_all, 0, 0, 0, 0, registers,
                             64, event_id}));
    }

    void record(std::uint32_t type, std::uint16_t misc, const std::string& body) {
        bytes +=
            packed_words({pair(type, static_cast<std::uint32_t>(misc | (body.size() + 8) << 16))}) + body;
    }

    void map(std::uint64_t time, std::uint32_t pid, std::uint64_t begin, std::uint64_t size,
             std::uint64_t offset, const std::string& path, std::uint16_t mode = in_user) {
        record(1, mode,
               packed_words({pair(pid, pid), begin, size, offset}) + padded(path) + stamp(pid, time));
    }
    void fork(std::uint64_t time, std::uint32_t child, std::uint32_t parent) {
        record(7, 0, packed_words({pair(child, parent), pair(child, parent), time}) + stamp(child, time));
    }
    void exec(std::uint64_t time, std::uint32_t pid, const std::string& name) {
        record(3, 1 << 13, packed_words({pair(pid, pid)}) + padded(name) + stamp(pid, time));
    }
    void lose(std::uint64_t time, std::uint64_t count) {
        record(2, 0, packed_words({0, count}) + stamp(1, time));
    }
    void defer(std::uint64_t time, std::uint32_t pid, std::uint64_t cookie,
               const std::vector<std::uint64_t>& callers) {
        record(22, in_user,
               packed_words({cookie, callers.size()}) + packed_words(callers) + stamp(pid, time));
    }
    void name_kernel_code(std::uint64_t time, std::uint64_t begin, std::uint32_t size,
                          const std::string& name) {
        record(17, 0, packed_words({begin, pair(size, 1)}) + padded(name) + stamp(1, time));
    }
    void throttle(std::uint64_t time) {
        record(5, 0, packed_words({time, event_id, event_id}) + stamp(1, time));
    }

    /// Before any other record. A sample's `user_state` then begins with the fields that are added.
    void change_event(std::uint64_t more_fields, std::uint64_t branch_fields = 0) {
        const auto add_bits = [&](std::size_t word, std::uint64_t bits) {
            const std::string added = packed_words({bits});
            for (std::size_t byte = 0; byte < added.size(); ++byte) {
                char& stored = bytes[24 + 8 * word + byte];
                stored = static_cast<char>(stored | added[byte]);
            }
        };
        add_bits(3, more_fields);
        add_bits(9, branch_fields);
    }
    void name_event(const std::string& name) { record(78, 0, packed_words({2, event_id}) + padded(name)); }
    void end_round() { record(68, 0, ""); }

    void sample(std::uint64_t time, std::uint32_t pid, std::uint64_t ip,
                const std::vector<std::uint64_t>& chain = {}, std::uint16_t mode = in_user,
                const std::vector<std::uint64_t>& user_state = {}) {
        record(9, mode,
               packed_words({ip, pair(pid, pid), time, chain.size()}) + packed_words(chain) +
                   packed_words(user_state));
    }

    std::string bytes = "PERFILE2" + packed_words({16});

private:
    static constexpr std::uint64_t event_id = 5;

    static std::uint64_t pair(std::uint32_t first, std::uint32_t second) {
        return std::uint64_t{second} << 32 | first;
    }
    static std::string padded(const std::string& text) {
        return text + std::string(8 - text.size() % 8, '\0');
    }
    static std::string stamp(std::uint32_t pid, std::uint64_t time) {
        return packed_words({pair(pid, pid), time});
    }
};

/// `records` are each stack's count, depth and addresses.
inline std::string gperftools_file(const std::vector<std::uint64_t>& records, const std::string& maps) {
    return packed_words({0, 3, 0, 10000, 0}) + packed_words(records) + packed_words({0, 1, 0}) + maps;
}

inline Profile import_bytes(std::string_view content, const Unwinder* unwinder = nullptr) {
    const ScratchFolder folder;
    return import_profiles(find_inputs({folder.write("profile", content)}), unwinder);
}

/// "/lib/a.so+0x10", and behind it any label as " f:12".
inline std::string describe_location(const Profile& profile, LocationId id) {
    if (!id) return "cut";
    const Location& location = profile.locations[id];
    std::string text = profile.modules[location.module].path;
    std::visit(
        [&](auto address) {
            if constexpr (std::is_enum_v<decltype(address)>) text += '+' + format_hex(value(address));
        },
        location.position);
    if (location.label) {
        text += ' ' + profile.labels[location.label].function + ':' +
                std::to_string(profile.labels[location.label].line);
    }
    return text;
}

using StackCosts = std::map<std::string, Cost>;

/// A rank's cost in the first metric for each stack, written innermost first with " < " between frames.
inline StackCosts stack_costs(const Profile& profile, RankId rank = {0}) {
    StackCosts costs;
    for (const Stream& stream : profile.costs.get(rank)) {
        for (const StackCost& entry : stream.stacks) {
            std::string text;
            for (StackId id = entry.stack; id; id = profile.stacks[id].caller) {
                text += (text.empty() ? "" : " < ") + describe_location(profile, profile.stacks[id].location);
            }
            if (entry.metric.index == 0) costs[text] += entry.cost;
        }
    }
    return costs;
}

/// All parts of all warnings.
inline std::string warnings_of(const Profile& profile) {
    std::string text;
    for (const Problem& warning : profile.warnings)
        text += warning.what + '\n' + warning.cause + '\n' + warning.remedy + '\n';
    return text;
}

}  // namespace mpiprof

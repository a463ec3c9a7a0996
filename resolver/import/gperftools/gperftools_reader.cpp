// Reads gperftools' CPU profiles: a header, counted stacks and a trailer in the program's word size,
// and then /proc/self/maps as text.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/import/gperftools/maps_text.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

/// gperftools' own collector stops walking a stack here, and does not say so.
constexpr std::size_t deepest_gperftools_stack = 253;

/// The machine words of a profile.
class Words {
public:
    Words(Bytes bytes, std::size_t word_size) : bytes_{bytes}, word_size_{word_size} {}

    std::size_t size() const { return bytes_.size() / word_size_; }

    std::uint64_t operator[](std::size_t index) const {
        Cursor cursor{bytes_};
        cursor.skip(index * word_size_);
        return word_size_ == sizeof(std::uint32_t) ? cursor.read<std::uint32_t>()
                                                   : cursor.read<std::uint64_t>();
    }

    Words part(std::size_t first, std::size_t count) const {
        return {bytes_.subspan(first * word_size_, count * word_size_), word_size_};
    }
    Bytes bytes_from(std::size_t first) const { return bytes_.subspan(first * word_size_); }

private:
    Bytes bytes_;
    std::size_t word_size_;
};

/// The header is 0, the number of words that follow, version 0, the period, and 0.
std::optional<Words> words_of(Bytes bytes) {
    for (const std::size_t word_size : {sizeof(std::uint64_t), sizeof(std::uint32_t)}) {
        const Words words{bytes, word_size};
        if (words.size() >= 3 && words[0] == 0 && words[1] == 3 && words[2] == 0) return words;
    }
    return std::nullopt;
}

struct CountedStack {
    std::uint64_t count;
    Words addresses;  ///< the sampled instruction, then return addresses
};

struct ProfileBody {
    std::vector<CountedStack> stacks;
    std::string_view maps;
    bool marks_cuts = false;
    std::string damage;  ///< empty where the trailer was reached
};

ProfileBody split_body(const Words& words) {
    constexpr std::size_t header_words = 5;
    ProfileBody body;
    for (std::size_t next = header_words; next + 2 <= words.size();) {
        const std::uint64_t count = words[next];
        const std::uint64_t depth = words[next + 1];
        next += 2;
        if (depth > max_stack_depth || count > UINT32_MAX) {
            body.damage = fmt::format("a stack claims {} frames and {} samples; the limits are {} and {}",
                                      depth, count, max_stack_depth, UINT32_MAX);
            return body;
        }
        if (depth > words.size() - next) break;
        const Words addresses = words.part(next, depth);
        next += depth;
        if (count == 0 && depth == 1 && addresses[0] == 0) {
            body.maps = as_text(words.bytes_from(next));
            body.marks_cuts = body.maps.starts_with(marked_cuts_line);
            if (body.marks_cuts) body.maps.remove_prefix(marked_cuts_line.size());
            if (!body.maps.empty() && !body.maps.ends_with('\n'))
                body.damage = "it ends within its list of libraries";
            return body;
        }
        if (count != 0) body.stacks.push_back({count, addresses});
    }
    body.damage = "it ends within its samples, before the list of libraries";
    return body;
}

/// Some builds of gperftools leave their signal handler between the sampled instruction and its callers.
/// google-pprof drops every frame that all stacks share there, and so also the real callers of a lone
/// hot function. Here they must be the profiler's own, or the kernel's return into the C library.
std::size_t count_handler_frames(const std::vector<CountedStack>& stacks, const AddressSpace& space) {
    constexpr std::size_t most_handler_frames = 3;
    constexpr std::uint64_t trampoline_alignment = 16;
    std::size_t handler_frames = 0;
    for (std::size_t depth = 1; depth <= most_handler_frames && !stacks.empty(); ++depth) {
        const auto shares_frame = [&](const CountedStack& stack) {
            return stack.addresses.size() > depth &&
                   stack.addresses[depth] == stacks.front().addresses[depth];
        };
        const auto repeats_instruction = [&](const CountedStack& stack) {
            return stack.addresses.size() > depth && stack.addresses[depth] == stack.addresses[0];
        };
        if (std::ranges::all_of(stacks, repeats_instruction)) return depth;
        if (!std::ranges::all_of(stacks, shares_frame)) break;

        const RuntimeAddress address{stacks.front().addresses[depth]};
        const Mapping* const mapping = space.find(address);
        const std::string_view file = mapping != nullptr ? base_name(mapping->module->module().path) : "";
        const bool in_profiler = file.starts_with("libprofiler.") || file.starts_with("libtcmalloc");
        const bool in_c_library = file.starts_with("libpthread") || file.starts_with("libc.") ||
                                  file.starts_with("libc-") || file == "[vdso]";
        const bool is_trampoline = in_c_library && value(address) % trampoline_alignment == 0 &&
                                   (handler_frames != 0 || file.starts_with("libpthread"));
        if (in_profiler || is_trampoline) handler_frames = depth;
    }
    return handler_frames;
}

bool is_cut(const Words& addresses, const ProfileBody& body) {
    if (addresses.size() > 1 && addresses[addresses.size() - 1] == cut_stack_mark) return true;
    return !body.marks_cuts && addresses.size() >= deepest_gperftools_stack;
}

StackId intern_stack(StackId root, const Words& addresses, std::size_t handler_frames, AddressSpace& space,
                     Interner& tables) {
    StackId stack = root;
    for (std::size_t depth = addresses.size(); depth > handler_frames + 1; --depth) {
        const std::uint64_t address = addresses[depth - 1];
        if (address > cut_stack_mark) stack = space.push(stack, call_site(ReturnAddress{address}), tables);
    }
    return space.push(stack, RuntimeAddress{addresses.size() == 0 ? 0 : addresses[0]}, tables);
}

/// A few are usual, in the moments after an unload.
bool has_many_disputed_samples(const std::vector<CountedStack>& stacks, const AddressSpace& space) {
    constexpr std::uint64_t many = 5;
    std::uint64_t samples = 0;
    for (const auto& [count, addresses] : stacks) {
        if (addresses.size() > 0 && space.is_disputed(RuntimeAddress{addresses[0]})) samples += count;
    }
    return samples >= many;
}

bool is_gperftools_profile(Bytes start) {
    return words_of(start).has_value();
}

void read_gperftools_profile(const ProfileSource& source, Recording& recording) {
    const auto words = words_of(source.bytes);
    if (!words) throw MalformedInput{"it lacks gperftools' header"};
    const ProfileBody body = split_body(*words);
    AddressSpace space = read_maps_text(body.maps, source, recording.tables);
    const std::size_t handler_frames = body.marks_cuts ? 0 : count_handler_frames(body.stacks, space);

    // The header's period is what was asked for, not what the kernel delivered: samples stay samples.
    const MetricId metric = intern_metric(recording.metrics, {"samples", "samples", true});
    const StreamId stream = recording.costs.stream(source.pid, 0);
    recording.shape = CostShape::stacks;
    for (const auto& [count, addresses] : body.stacks) {
        const StackId root = is_cut(addresses, body) ? recording.tables.cut_stack() : StackId{};
        const StackId stack = intern_stack(root, addresses, handler_frames, space, recording.tables);
        recording.costs.add(stream, StackCost{stack, metric, static_cast<Cost>(count), count});
    }

    if (has_many_disputed_samples(body.stacks, space)) {
        recording.warnings.push_back(
            {.what =
                 "some samples are [unknown] because two libraries used the same addresses, one after the other",
             .cause =
                 "one was unloaded, as MPI's plug-ins are, and gperftools does not record the time of a sample",
             .remedy = "record it again with --tool=perf, which does"});
    }
    if (!body.damage.empty()) throw MalformedInput{body.damage};
    if (body.maps.empty() && source.images.empty() && !body.stacks.empty()) {
        recording.warnings.push_back(
            {.what = "the profile lists no libraries, so its addresses cannot be named",
             .remedy = "record it again: mpiprof --tool=pprof PROGRAM"});
    }
}

}  // namespace

constinit const FileFormat gperftools_format{.tool = "pprof",
                                             .recognizes = is_gperftools_profile,
                                             .read = read_gperftools_profile,
                                             .holds_only_costs = true};

}  // namespace mpiprof

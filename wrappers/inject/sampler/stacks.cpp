#include "wrappers/inject/sampler/stacks.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <bit>

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/loaded_objects.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"
#include "wrappers/rundir/code_hash.hpp"
#include "wrappers/rundir/code_place.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

/// Of a deeper stack, the middle is left out.
constexpr std::size_t deepest_whole_stack = 512;

constinit PathText program_file;

/// A hash table of the modules' names and build-ids, 0 where free. A module's number is its place plus 1.
constinit std::array<std::atomic<std::uint64_t>, SampleBlock::most_modules> module_keys{};

/// Some loads that mpiprof-rank knows already: the serial of each, above its module's number.
constinit std::array<std::atomic<std::uint64_t>, 512> described_loads{};

constinit std::atomic<std::uint64_t> described_changes{};
constinit thread_local std::uint64_t own_samples = 0;

/// A number, and then text that is padded with zeros to whole words.
template <std::size_t Size>
class NameEntry {
public:
    NameEntry& add(std::string_view text) {
        for (const char letter : text.substr(0, Size - 1 - length_)) {
            if (length_ % 8 == 0) words_[length_ / 8] = 0;
            reinterpret_cast<char*>(words_.data())[length_++] = letter;
        }
        return *this;
    }

    std::uint64_t hash() const {
        return extend_code_hash(code_hash_seed, reinterpret_cast<const unsigned char*>(words_.data()),
                                length_);
    }

    bool send(SampleRing& ring, SampleEntry kind, std::uint64_t number) const {
        return ring.add(kind, {&number, 1}, {words_.data(), (length_ + 7) / 8});
    }

private:
    std::array<std::uint64_t, Size / 8> words_;
    std::size_t length_ = 0;
};

/// 0 where the table is full.
std::size_t number_for_key(std::uint64_t key) {
    for (std::size_t probe = 0; probe < module_keys.size(); ++probe) {
        const std::size_t place = (key + probe) % module_keys.size();
        std::uint64_t found = 0;
        if (module_keys[place].compare_exchange_strong(found, key) || found == key) return place + 1;
    }
    return 0;
}

/// Before the first sample that lies in the object. Returns its number, or 0 for want of room.
[[gnu::noinline]] std::size_t describe_module(SampleRing& ring, const CodeObject& object) {
    NameEntry<PATH_MAX + 256> entry;
    entry.add(ElfView::of_loaded(object.headers(), object.code.bias).build_id().view()).add(" ");
    entry.add(*object.name != '\0' ? object.name : program_file.view());
    const std::size_t number = number_for_key(entry.hash() | std::uint64_t{1} << 63);
    return number != 0 && entry.send(ring, SampleEntry::module, number) ? number : 0;
}

/// Turns addresses into places. It reads the objects' headers, so it is only for guarded work.
class PlaceFinder {
public:
    explicit PlaceFinder(SampleRing& ring) : ring_{ring} {}

    /// False where a module could not be described for want of room.
    bool had_room() const { return had_room_; }

    Word place_of(Word address) {
        if (address - begin_ >= size_ && !enter_segment(address))
            return static_cast<Word>(code_place(SampleBlock::generated_code, address));
        return first_place_ + (address - begin_);
    }

private:
    bool enter_segment(Word address) {
        const std::optional<CodeObject> object = object_at(address);
        if (!object) return false;
        for (const Elf64_Phdr& header : object->headers()) {
            const Word begin = object->code.bias + header.p_vaddr;
            if (header.p_type != PT_LOAD || address - begin >= header.p_filesz) continue;
            begin_ = begin;
            size_ = header.p_filesz;
            first_place_ = static_cast<Word>(code_place(number_of(*object), header.p_offset));
            return true;
        }
        return false;
    }

    std::size_t number_of(const CodeObject& object) {
        std::atomic<std::uint64_t>& described = described_loads[object.serial % described_loads.size()];
        if (const std::uint64_t known = described; known >> 32 == object.serial) return known & UINT32_MAX;
        const std::size_t number = describe_module(ring_, object);
        if (number != 0) described = std::uint64_t{object.serial} << 32 | number;
        had_room_ = had_room_ && number != 0;
        return number;
    }

    SampleRing& ring_;
    bool had_room_ = true;
    Word begin_ = 0;  ///< of the segment that held the last address
    Word size_ = 0;
    Word first_place_ = 0;
};

/// Replaces the addresses in `room`, which has two further words for the marks.
std::span<const Word> to_places(const WalkedStack& stack, std::span<Word> room, PlaceFinder& finder) {
    std::size_t depth = stack.frames.size();
    for (std::size_t frame = 0; frame < depth; ++frame)
        room[frame] = finder.place_of(room[frame] - (frame == 0 ? 0 : 1));
    if (stack.omitted != 0) {
        for (std::size_t frame = depth++; frame > stack.omitted_at; --frame) room[frame] = room[frame - 1];
        room[stack.omitted_at] = marks::calls_left_out;
    }
    if (!stack.whole) room[depth++] = marks::lost_callers;
    return room.first(depth);
}

/// Threads mostly name themselves early, so this is asked ever more seldom.
void describe_thread(SampleRing& ring, std::uint64_t thread) {
    if (!std::has_single_bit(++own_samples)) return;
    std::array<std::uint64_t, 2> name{};
    if (system_call(SYS_prctl, PR_GET_NAME, name.data()) == 0)
        ring.add(SampleEntry::thread_name, {&thread, 1}, name);
}

/// After an unload the next library takes the free addresses. So before the first sample after each change,
/// mpiprof-rank learns what lies where.
void describe_mappings(SampleBlock& block, std::uint64_t changes) {
    if (described_changes == changes && !block.wants_mappings.exchange(false)) return;
    const RawFile maps{"/proc/thread-self/maps", O_RDONLY};  // the first thread may have ended
    RankCall call{rank_link(), RankRequest::note_mappings};
    call.add(WordTag::number, changes);
    maps.read_pieces([&call](std::string_view piece) { call.add(WordTag::text, piece); });
    if (call.finish_in_time() && maps.is_open()) described_changes = changes;
}

}  // namespace

void prepare_stacks() {
    std::array<char, PATH_MAX> path;
    const char* const program = process_start().program();
    const long size = system_call(SYS_readlinkat, AT_FDCWD, program, path.data(), path.size());
    const bool is_resolved = size > 0 && !process_start().through_loader;
    program_file.add(is_resolved ? std::string_view{path.data(), static_cast<std::size_t>(size)} : program);
}

void forget_described_code() {
    for (std::atomic<std::uint64_t>& load : described_loads) load.store(0, std::memory_order_relaxed);
    described_changes = 0;
    own_samples = 0;
}

bool add_places(SampleRing& ring, SampleHead head, const ucontext_t& context) {
    describe_thread(ring, head.thread);
    std::array<Word, deepest_whole_stack + 2> room;
    PlaceFinder finder{ring};
    std::span<const Word> places;
    const bool is_named = run_guarded_in_handler([&] {
        const WalkedStack stack = walk_interrupted(context, std::span{room}.first(deepest_whole_stack));
        head.detail = stack.function != 0 ? finder.place_of(stack.function) : 0;
        places = to_places(stack, room, finder);
    });
    if (!is_named) {
        const Word instruction = machine::instruction_pointer(context.uc_mcontext);
        room[0] = static_cast<Word>(code_place(SampleBlock::bare_address, instruction));
        room[1] = marks::lost_callers;
        places = std::span{room}.first(2);
        head.detail = 0;
    }
    return finder.had_room() && ring.add(SampleEntry::sample, std::bit_cast<SampleHeadWords>(head), places);
}

bool add_addresses(SampleBlock& block, SampleHead head, const ucontext_t& context) {
    std::array<Word, deepest_sampled_stack + 1> room;
    const WalkedStack stack = walk_interrupted(context, std::span{room}.first(deepest_sampled_stack));
    std::size_t depth = stack.omitted != 0 ? stack.omitted_at : stack.frames.size();
    if (!stack.whole || stack.omitted != 0) room[depth++] = cut_stack_mark;
    head.detail = code_changes();
    describe_mappings(block, head.detail);
    return block.ring.add(SampleEntry::sample, std::bit_cast<SampleHeadWords>(head), {room.data(), depth});
}

void describe_last_mappings(SampleBlock& block) {
    if (described_changes != 0) describe_mappings(block, described_changes);
}

}  // namespace mpiprof

#include "wrappers/inject/gperftools/part.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "wrappers/inject/crash/record_writer.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/code_hash.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t word_size = sizeof(std::uintptr_t);
constexpr std::size_t least_words = (64 << 10) / word_size;
constexpr std::size_t most_words = (16 << 20) / word_size;

// A signal stack is small, so the one thread that writes keeps its things here.
constinit CrashText<PATH_MAX + 48> part_path;
constinit std::array<char, 16 << 10> maps_block{};
constinit int part_number = 0;

template <class Words>
std::string_view bytes_of(const Words& words) {
    return {reinterpret_cast<const char*>(words.data()), words.size() * word_size};
}

/// After its first error it writes no more.
class PartFile {
public:
    explicit PartFile(const Part::Destination& destination) : room_{destination.largest_file} {
        // After an exec, the first numbers of this pid are taken.
        while (descriptor_ == -EEXIST) {
            part_path.clear();
            part_path.add(destination.folder);
            part_path.add("/cpu.prof.");
            part_path.add(getpid());
            part_path.add('.');
            part_path.add(++part_number);
            descriptor_ = system_call(SYS_openat, AT_FDCWD, part_path.c_str(),
                                      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        }
        note(descriptor_);
    }

    void write(std::string_view bytes) {
        if (bytes.size() > room_) note(-EFBIG);
        while (!bytes.empty() && error_ == 0) {
            const long written = system_call(SYS_write, descriptor_, bytes.data(), bytes.size());
            note(written);
            if (written < 0) break;
            bytes.remove_prefix(static_cast<std::size_t>(written));
            room_ -= static_cast<std::size_t>(written);
        }
    }

    void remove_if_failed() const {
        if (error_ != 0 && descriptor_ >= 0) system_call(SYS_unlinkat, AT_FDCWD, part_path.c_str(), 0);
    }

    /// Returns an errno value, or 0.
    int close() {
        if (descriptor_ >= 0) note(system_call(SYS_close, descriptor_));
        return error_;
    }

private:
    void note(long result) {
        if (result < 0 && error_ == 0) error_ = static_cast<int>(-result);
    }

    long descriptor_ = -EEXIST;
    std::uint64_t room_;
    int error_ = 0;
};

void copy_mappings(PartFile& file) {
    const RawFile maps{"/proc/thread-self/maps", O_RDONLY};  // the first thread may have ended
    for (long size = 0;
         (size = system_call(SYS_read, maps.descriptor(), maps_block.data(), maps_block.size())) > 0;)
        file.write({maps_block.data(), static_cast<std::size_t>(size)});
}

}  // namespace

bool Part::add(std::span<const std::uintptr_t> stack) {
    const auto* const bytes = reinterpret_cast<const unsigned char*>(stack.data());
    std::uint32_t& recent =
        recent_[extend_code_hash(code_hash_seed, bytes, stack.size_bytes()) % recent_.size()];
    if (recent != 0 && std::ranges::equal(stack, std::span{words_ + recent, words_[recent - 1]})) {
        ++words_[recent - 2];
        return true;
    }
    if (!make_room(2 + stack.size())) return false;
    words_[size_++] = 1;
    words_[size_++] = stack.size();
    recent = static_cast<std::uint32_t>(size_);
    for (const std::uintptr_t address : stack) words_[size_++] = address;
    return true;
}

bool Part::make_room(std::size_t words) {
    if (size_ + words <= capacity_) return true;
    if (capacity_ == most_words) return false;
    const std::size_t capacity = std::max(least_words, 2 * capacity_);
    const long memory =
        words_ == nullptr
            ? system_call(SYS_mmap, 0, capacity * word_size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            : system_call(SYS_mremap, words_, capacity_ * word_size, capacity * word_size, MREMAP_MAYMOVE);
    if (memory < 0) return false;
    words_ = reinterpret_cast<std::uintptr_t*>(memory);
    capacity_ = capacity;
    return true;
}

void Part::clear() {
    size_ = 0;
    recent_ = {};
}

int Part::save(const Destination& destination, std::int64_t period_ns, bool had_unloads) const {
    const std::array<std::uintptr_t, 5> header{0, 3, 0, static_cast<std::uintptr_t>(period_ns / 1000), 0};
    constexpr std::array<std::uintptr_t, 3> trailer{0, 1, 0};
    PartFile file{destination};
    file.write(bytes_of(header));
    file.write(bytes_of(std::span{words_, size_}));
    file.write(bytes_of(trailer));
    file.remove_if_failed();
    file.write(marked_cuts_line);
    copy_mappings(file);
    if (!had_unloads) file.write(no_unloads_line);
    return file.close();
}

}  // namespace mpiprof

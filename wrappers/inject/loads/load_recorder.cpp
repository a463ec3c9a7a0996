// Hears of each load, and records it where there is no auditor.
//
// The start-up code of every library calls __gmon_start__, if anything defines it, before the
// library's constructors. That tells of each dlopen at once, so a process that is killed later has
// a whole record; and dlopen itself, whose search depends on who calls it, is left alone.
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

#include "wrappers/inject/runtime/freestanding/load_log.hpp"
#include "wrappers/rundir/code_hash.hpp"
#include "wrappers/rundir/protocol.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's name for where the kernel put argc and argv
extern "C" void* __libc_stack_end;

/// Puts mpiprof's detours in front of an MPI among the new objects.
extern "C" [[gnu::weak, gnu::visibility("default")]] void mpiprof_objects_loaded();

namespace mpiprof {
namespace {

/// A set of hashes that forgets when it is full: an object is then noted twice, which does no harm.
class SeenObjects {
public:
    bool insert(std::uint64_t key) {
        const auto known = std::span{keys_}.first(std::min(count_, keys_.size()));
        if (std::find(known.begin(), known.end(), key) != known.end()) return false;
        keys_[count_++ % keys_.size()] = key;
        return true;
    }

private:
    std::array<std::uint64_t, 4096> keys_{};
    std::size_t count_ = 0;
};

enum class RecorderState { unopened, recording, idle };

constinit RecorderState recorder_state = RecorderState::unopened;
constinit LoadLog load_log;
constinit SeenObjects seen_objects;
constinit unsigned long long loads_seen = 0;

ElfView view_of(const dl_phdr_info& object) {
    return ElfView::of_loaded({object.dlpi_phdr, object.dlpi_phnum}, object.dlpi_addr);
}

/// Behind a script nobody knew which forced libraries the program needs. Now it shows, and none of
/// its code has run: it starts over with the one that was displaced preloaded.
int restart_if_displaced(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    if (*object->dlpi_name == '\0') return 0;
    const ForcedEntry forced = load_log.forced().for_object(view_of(*object), object->dlpi_name);
    if (!forced || forced.is(view_of(*object), object->dlpi_name)) return 0;
    if (!lists(load_log.start().variable("LD_PRELOAD"), ": ", forced.path)) {
        load_log.start().restart_with("LD_PRELOAD", forced.path);
    }
    return 0;
}

int record_if_new(dl_phdr_info* object, std::size_t /*size*/, void* is_first) {
    bool& first = *static_cast<bool*>(is_first);
    if (first && object->dlpi_adds == loads_seen) return 1;
    first = false;
    loads_seen = object->dlpi_adds;

    const ElfView view = view_of(*object);
    std::uint64_t key = code_hash_seed ^ object->dlpi_addr;
    const auto build_id = view.build_id();
    for (const std::string_view part : {std::string_view{object->dlpi_name}, build_id.view()}) {
        key = extend_code_hash(key, reinterpret_cast<const unsigned char*>(part.data()), part.size());
    }
    if (seen_objects.insert(key)) load_log.add(view, object->dlpi_name);
    return 0;
}

[[gnu::noinline]] void open_recorder() {
    const bool through_loader = getauxval(AT_BASE) == 0;
    const ProcessStart start{
        .arguments = through_loader ? &program_invocation_name : static_cast<char**>(__libc_stack_end) + 1,
        .environment = environ,
        .executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN)),
        .through_loader = through_loader};
    const bool audited = start.variable("LD_AUDIT").find(auditor_name) != std::string_view::npos;
    recorder_state =
        !audited && load_log.open(start, "recorder") ? RecorderState::recording : RecorderState::idle;
    if (recorder_state == RecorderState::recording) dl_iterate_phdr(restart_if_displaced, nullptr);
}

void record_new_objects() {
    if (recorder_state == RecorderState::unopened) open_recorder();
    if (recorder_state != RecorderState::recording) return;
    const bool starting = loads_seen == 0;
    bool first = true;
    dl_iterate_phdr(record_if_new, &first);
    if (starting) load_log.add_fact("started", 1);
    load_log.stop_if_asked();
}

/// Also a constructor and a destructor, since a program built with -pg has its own __gmon_start__.
[[gnu::constructor, gnu::destructor]] void meet_new_objects() {
    if (environ == nullptr) return;  // a library that does not need libc can be initialized before it
    record_new_objects();            // first, while they are still as their files have them
    if (mpiprof_objects_loaded != nullptr) mpiprof_objects_loaded();
}

}  // namespace
}  // namespace mpiprof

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
    mpiprof::meet_new_objects();
}

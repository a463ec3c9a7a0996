// Records the loads where there is no auditor.
#include <algorithm>

#include "wrappers/inject/loads/load_log.hpp"
#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/rundir/code_hash.hpp"
#include "wrappers/rundir/protocol.hpp"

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

constinit LoadLog load_log;
constinit SeenObjects seen_objects;
constinit unsigned long long loads_seen = 0;

ElfView view_of(const dl_phdr_info& object) {
    return ElfView::of_loaded({object.dlpi_phdr, object.dlpi_phnum}, object.dlpi_addr);
}

/// Behind a script nobody knew which forced libraries the program needs. Now it shows, and none of
/// its code has run: it starts over with the one that was displaced preloaded.
bool restart_if_displaced(const dl_phdr_info& object) {
    const char* const name = object.dlpi_name;
    const ForcedEntry forced =
        *name != '\0' ? load_log.forced().for_object(view_of(object), name) : ForcedEntry{};
    if (forced && !forced.is(view_of(object), name) &&
        !lists(process_start().variable("LD_PRELOAD"), ": ", forced.path))
        process_start().restart_with("LD_PRELOAD", forced.path);
    return true;
}

void record_if_new(const dl_phdr_info& object) {
    const ElfView view = view_of(object);
    std::uint64_t key = code_hash_seed ^ object.dlpi_addr;
    const auto build_id = view.build_id();
    for (const std::string_view part : {std::string_view{object.dlpi_name}, build_id.view()}) {
        key = extend_code_hash(key, reinterpret_cast<const unsigned char*>(part.data()), part.size());
    }
    if (seen_objects.insert(key)) load_log.add(view, object.dlpi_name);
}

void record_new_objects() {
    const unsigned long long loads_before = loads_seen;
    for_each_object([loads_before](const dl_phdr_info& object) {
        loads_seen = object.dlpi_adds;
        if (loads_seen != loads_before) record_if_new(object);
        return loads_seen != loads_before;
    });
    if (loads_before == 0) load_log.add_fact("started", 1);
    load_log.stop_if_asked();
}

}  // namespace

void start_load_recorder() {
    const bool audited = process_start().variable("LD_AUDIT").find(auditor_name) != std::string_view::npos;
    if (audited || !load_log.open(process_start(), "recorder")) return;
    for_each_object(restart_if_displaced);
    add_hooks({.objects_loaded = record_new_objects});
}

}  // namespace mpiprof

// Makes dlopen load the forced libraries where there is no auditor to do it.
#include <unistd.h>

#include <utility>

#include "wrappers/inject/loads/forced_table.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {
namespace {

constinit Interposed<void*(const char*, int)> next_dlopen{"dlopen"};
constinit bool has_started = false;
constinit ForcedTable forced_table;

/// Runs before the program has threads, or earlier still if another constructor calls dlopen.
[[gnu::constructor]] void start_redirector() {
    if (std::exchange(has_started, true)) return;
    if (environ != nullptr) forced_table = ForcedTable::read({.environment = environ});
    next_dlopen.find();
}

/// The loader does not search for a soname that is loaded already. Each library must look for its symbols
/// where it would have as a part of the plug-in, so it inherits RTLD_DEEPBIND in `binding`.
void load_forced_needs_of(const char* path, int binding, int depth) {
    constexpr int deepest = 8;  // libraries may need each other
    const RawMapping file{path};
    const ElfView object = ElfView::of_file(file.bytes());
    for (const Elf64_Dyn& entry : object.dynamic()) {
        if (entry.d_tag != DT_NEEDED || depth == deepest) continue;
        const ForcedEntry forced = forced_table.with_soname(object.text_of(&entry));
        if (!forced || next_dlopen(forced.path.data(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) continue;
        load_forced_needs_of(forced.path.data(), binding, depth + 1);
        next_dlopen(forced.path.data(), RTLD_LAZY | binding);
    }
}

[[gnu::noinline]] const char* redirected(const char* name, int flags) {
    start_redirector();
    if (name == nullptr) return name;
    if (const ForcedEntry forced = forced_table.for_request(name)) name = forced.path.data();
    if ((flags & RTLD_NOLOAD) == 0 && file_name_of(name) != name)
        load_forced_needs_of(name, flags & RTLD_DEEPBIND, 0);
    return name;
}

}  // namespace
}  // namespace mpiprof

/// glibc takes DT_RUNPATH and $ORIGIN from the object that its return address lies in.
/// So this must end in a jump, not a call; a test holds the compiler to that.
MPIPROF_INTERPOSER void* dlopen(const char* name, int flags) noexcept {
    const char* const chosen = mpiprof::redirected(name, flags);
    return mpiprof::next_dlopen(chosen, flags);
}

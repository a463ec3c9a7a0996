#include "wrappers/inject/gperftools/walker.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "wrappers/inject/runtime/loaded_objects.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr const char* walker_name = "ProfilerGetStackTrace";

/// Two copies of gperftools would share their variables, so a program that has one lends it to us.
/// Ours is loaded locally, so that its libunwind does not take over the program's exceptions.
void* open_gperftools() {
    if (dlsym(RTLD_DEFAULT, walker_name) != nullptr) return dlopen(nullptr, RTLD_NOW);
    const char* const found = std::getenv(libprofiler_variable);
    void* const library = found != nullptr ? dlopen(found, RTLD_NOW | RTLD_LOCAL) : nullptr;
    // A container may be unable to load the host's, and have its own.
    return library != nullptr ? library : dlopen(libprofiler_name, RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

void find_walker_calls() {}

void* load_walker(SampleBlock& block) {
    void* const library = open_gperftools();
    if (library == nullptr) std::snprintf(block.load_error.data(), block.load_error.size(), "%s", dlerror());
    return library;
}

std::uint64_t count_loader_changes() {
    return code_changes();
}

std::span<const std::uintptr_t> walk_interrupted_stack(ucontext_t& context, StackBuffer& buffer,
                                                       bool /*loader_is_free*/) {
    const WalkedStack stack = walk_interrupted(context, std::span{buffer}.first(deepest_sampled_stack));
    std::size_t depth = stack.omitted != 0 ? stack.omitted_at : stack.frames.size();
    if (!stack.whole || stack.omitted != 0) buffer[depth++] = cut_stack_mark;
    return {buffer.data(), depth};
}

bool is_walking() {
    return false;
}

bool has_walker_failed() {
    return false;
}

}  // namespace mpiprof

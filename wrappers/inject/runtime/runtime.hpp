// The runtime inside the profiled program. It owns what every measurement needs and only one may have: the
// start and end of the process, of threads and of libraries (this file), signals (signals.hpp), signal stacks
// (threads.hpp), the way to the next definition (interposed.hpp) and the stack walker (stack_walk.hpp).
//
// A user of the runtime is a folder beside this one, with a start function that inject/start.cpp calls:
//
//     void start_counting_threads() {
//         if (is_offered<ThreadBlock>()) block = map_shared_block<ThreadBlock>();
//         if (block != nullptr) add_hooks({.thread_begins = [] { ++block->threads; }});
//     }
//
// It counts into shared memory, and a collector in mpiprof-rank saves that. Start functions run before libc's
// own constructors, so they cannot use getenv, malloc or dlopen. A signal handler takes no lock and allocates
// nothing. Nothing here links the C++ runtime or libpthread.
#pragma once

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {

/// What a user wants to hear of. Each may be null.
struct Hooks {
    /// New objects are relocated, and their constructors have not run. The loader's lock is held.
    void (*objects_loaded)() = nullptr;

    /// In each thread but the first, once it has its signal stack.
    void (*thread_begins)() = nullptr;

    /// In each thread that ends before the process does.
    void (*thread_ends)() = nullptr;

    /// In the child of a fork, before the program's own handlers. So malloc may still be locked.
    void (*forked)() = nullptr;

    /// At exit or _exit, which may be inside a signal handler or a child of vfork.
    void (*exits)(int status) = nullptr;
};

/// Hooks are called in the order in which they were added.
void add_hooks(const Hooks& hooks);
void call_hooks(void (*Hooks::*hook)());

/// False outside a run. The interposers then only pass their calls on.
bool start_runtime(char** arguments, char** environment);

/// Only for start functions: the program may change its environment later.
const ProcessStart& process_start();

const RankLink& rank_link();

bool under_valgrind();

/// False in a forked child.
bool is_first_process();

/// True in a child of vfork, which borrows its parent's memory and must leave it alone.
bool borrows_memory();

void* map_shared_pages(const char* name, std::size_t size);

/// For start functions. `Block` is one of wrappers/rundir/shared_blocks.hpp.
template <class Block>
bool is_offered() {
    return !process_start().variable(Block::variable).empty();
}

/// Null where mpiprof-rank has none, or is out of reach.
template <class Block>
Block* map_shared_block() {
    return static_cast<Block*>(map_shared_pages(Block::variable, sizeof(Block)));
}

/// A forked child must do this with its parent's own blocks, or the parent would seem to live on in it.
template <class Block>
void unmap_shared_block(Block* block) {
    if (block != nullptr) system_call(SYS_munmap, block, sizeof *block);
}

// The users' start functions.
void start_crash_recorder();
void start_load_recorder();
void start_mpi_detours();
void start_patches();
void start_regions();
void start_sampler();

}  // namespace mpiprof

// A process's part in carrying mpiprof into a container. mpiprof-rank makes all the decisions.
#pragma once

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

/// What a run directory calls its copy of an object: the build-id, or else the hash of the code.
inline FixedText<129> saved_name(const ElfView& object) {
    FixedText<129> name = object.build_id();
    if (name.view().empty()) name.add(code_hash_prefix).add_number(object.code_hash(), 16);
    return name;
}

class ContainerLink {
public:
    /// A container runtime starts over here, without mpiprof in it and with the options that mpiprof needs.
    void open(const RankLink& rank, const ProcessStart& start, std::string_view program);

    /// Whether this process is in a container, and is still to start over with mpiprof's libraries.
    bool is_entering() const { return is_entering_; }

    bool is_inside() const { return is_inside_; }

    /// While entering: notes a forced library that the program needs.
    void note_forced(std::string_view path) { forced_.add(path).add(":"); }

    /// Starts over with what the C library in the file `libc` can load. Returns where that is impossible.
    void enter(const ProcessStart& start, std::string_view program, const char* libc) const;

    /// Inside, lets mpiprof-rank copy a loaded file that the host lacks. This waits for the copy,
    /// since an image can only be read for as long as its container runs.
    void offer(const ElfView& object, long file, std::string_view resolved_path) const;

private:
    const RankLink* rank_ = nullptr;
    PathText forced_;
    bool is_entering_ = false;
    bool is_inside_ = false;
};

}  // namespace mpiprof
